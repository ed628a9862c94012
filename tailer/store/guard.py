"""Notice that the database was deleted, moved or replaced while we have it open.

SQLite finds a WAL by the database's name alone. Left beside another file of that name, it would corrupt that file.
Who changed the file can only be guessed, so a WAL is taken away but never destroyed: see `old_wal.py`.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.store import old_wal
from tailer.store.connection import open_without_wal, schema_version, total_bytes


class Replaced(TailerError):
    """The file at the database's path is no longer the one that we last wrote."""


class FileState(NamedTuple):
    identity: tuple[int, int]  # Device and inode, which no other file can get while we have this one open.
    size: int
    modified_ns: int


def state_of(path: Path) -> FileState | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return FileState((status.st_dev, status.st_ino), status.st_size, status.st_mtime_ns)


class Guard:
    """Remembers how the writer left the file and its WAL, to tell another program's changes from the writer's."""

    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self._path, self._real_path, self._db = path, path.resolve(), db
        self._wal, self._shm = (Path(f"{self._real_path}{suffix}") for suffix in ("-wal", "-shm"))
        self._identities = {file: _identity(file) for file in (path, self._wal, self._shm)}
        self._remember_files()

    def check(self) -> None:
        """Raise `Replaced` if another program has changed the file."""
        if self.has_moved():
            raise Replaced(f"{self._path} was deleted, moved or replaced")
        if state_of(self._path) != self._file_state:
            raise Replaced(f"{self._path} was changed by another program")

    def note_wal_write(self) -> None:
        self._wal_state = state_of(self._wal)

    def note_commit(self) -> None:
        self._sizes.add(total_bytes(self._db))
        self._schema_versions.add(schema_version(self._db))

    def note_checkpoint(self) -> None:
        self.note_wal_write()
        if state_of(self._path) != self._file_state and not self.has_moved():
            self._remember_files()

    def has_moved(self) -> bool:
        return any(_identity(file) != identity for file, identity in self._identities.items())

    def is_overwritten(self) -> bool:
        """Whether the file has changed in place, as by `cp`, in a way that no SQLite client explains."""
        state = state_of(self._path)
        if not state or state == self._file_state or state.identity != self._identities[self._path]:
            return False
        if self._is_ours(self._wal) and state_of(self._wal) != self._wal_state:
            return False  # A client wrote to the WAL or emptied it, and `cp` does neither.
        size_fits = _is_in_range(state.size, self._sizes)
        schema_fits = _is_in_range(self._schema_version_in_file(), self._schema_versions)
        return not (size_fits and schema_fits)

    def take_wal_from_overwritten_file(self) -> None:
        if self._has_wal_with_commits():
            old_wal.copy_aside_and_empty(self._wal)
        self._unlink_wal_and_shm()

    def take_wal_from_moved_file(self) -> None:
        if _identity(self._real_path) == self._identities[self._path]:
            return  # The database is still here: only a link to it, or a file beside it, went.
        if self._has_wal_with_commits():
            old_wal.move_aside(self._wal)
        self._unlink_wal_and_shm()

    def _remember_files(self) -> None:
        self._file_state = state_of(self._path)
        # The file's own size and schema version, and those of each later commit. A checkpoint stays between these.
        self._sizes = {self._file_state.size if self._file_state else 0}
        self._schema_versions = {self._schema_version_in_file()}
        self.note_wal_write()
        self.note_commit()  # The last one may still be in the WAL.

    def _has_wal_with_commits(self) -> bool:
        return self._is_ours(self._wal) and self._wal.stat().st_size > 0

    def _unlink_wal_and_shm(self) -> None:
        for file in filter(self._is_ours, (self._wal, self._shm)):
            file.unlink()

    def _is_ours(self, file: Path) -> bool:
        return self._identities[file] is not None and _identity(file) == self._identities[file]

    def _schema_version_in_file(self) -> int:
        """Read it past the WAL. It is 0, as in an empty file, if it cannot be read."""
        with suppress(sqlite3.Error), closing(open_without_wal(self._path)) as db:
            db.execute("PRAGMA writable_schema = ON")  # Else SQLite refuses a file whose checkpoint is half done.
            return schema_version(db)
        return 0


def _identity(path: Path) -> tuple[int, int] | None:
    state = state_of(path)
    return state.identity if state else None


def _is_in_range(value: int, known: set[int]) -> bool:
    return min(known) <= value <= max(known)
