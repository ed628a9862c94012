"""Notice that the database was deleted, moved or replaced while we have it open.

SQLite finds a WAL by the database's name alone. Left beside another file of that name, it would corrupt that file.
The guard can only guess who changed the file, so it never deletes a WAL that has commits: see `old_wal.py`.
"""

import mmap
import os
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tailer import system
from tailer.errors import TailerError
from tailer.store import old_wal, side_files
from tailer.system import native

HEADER_BYTES = 100  # SQLite's file header. It holds the page count and a change counter, so it tells files apart.
SHM_HEADER_BYTES = 96  # If these are zero, SQLite builds the index of the WAL again.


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

    def __init__(self, path: Path) -> None:
        self._path, self._real_path = path, path.resolve()
        self._wal, self._shm = (side_files.path_of(path, suffix) for suffix in (side_files.WAL, side_files.SHM))
        self._identities = {file: _identity(file) for file in (path, self._wal, self._shm)}
        self._file = _open_and_keep(self._real_path, self._identities[path])
        self._file_state, self._header = state_of(path), self._read_header()
        self._wal_state = state_of(self._wal)

    def check(self) -> None:
        """Raise `Replaced` if another program has deleted, moved or changed the file."""
        if self.has_moved():
            raise Replaced(f"{self._path} was deleted, moved or replaced")
        if self._has_changed():
            raise Replaced(f"{self._path} was changed by another program")

    def note_wal_write(self) -> None:
        """Remember the WAL's state. Its size shows that it was emptied later, also where file times are coarse."""
        self._wal_state = state_of(self._wal)

    def note_checkpoint(self) -> None:
        """Accept what the writer's own WAL checkpoint did to the file."""
        if not self.has_moved() and not self.is_overwritten():  # A `cp` may have begun during the WAL checkpoint.
            self._file_state, self._header = state_of(self._path), self._read_header()
        self.note_wal_write()

    def has_moved(self) -> bool:
        return any(_identity(file) != identity for file, identity in self._identities.items())

    def is_deleted(self) -> bool:
        """Return whether the file that we opened has no name left. A move to another disk deletes it too."""
        return os.fstat(self._file.fileno()).st_nlink == 0

    def is_overwritten(self) -> bool:
        """Return whether the file has changed in place, as by `cp`, in a way that no WAL checkpoint explains."""
        state = state_of(self._path)
        if not state or state == self._file_state or state.identity != self._identities[self._path]:
            return False
        header = self._read_header()
        return header != self._header and not self._may_come_from_the_wal(header)

    def take_wal_from_overwritten_file(self) -> None:
        """Keep a copy of the WAL under another name, and make sure that no client can apply it to the file."""
        if self._our_wal_size():
            old_wal.copy_aside_and_empty(self._wal)
        self._unlink_wal_and_shm()

    def take_wal_from_moved_file(self) -> None:
        """Rename the WAL, so that it is not applied to the next file that gets the database's name."""
        if _identity(self._real_path) == self._identities[self._path]:
            return  # The database is still here. Only a link to it, or a file beside it, was removed.
        if self._our_wal_size():
            old_wal.move_aside(self._wal)
        self._unlink_wal_and_shm()

    def close(self) -> None:
        """Let others delete the file on Windows. Elsewhere it has to stay open: see `_open_and_keep`."""
        if system.is_windows():
            self._file.close()
            _open_and_keep.cache_clear()

    def _has_changed(self) -> bool:
        if state_of(self._path) == self._file_state:
            return False
        # Windows may set a file's time long after the write, so there only the header can tell.
        return not system.is_windows() or self._read_header() != self._header

    def _may_come_from_the_wal(self, header: bytes) -> bool:
        """Return whether a WAL checkpoint can have written this header. It only copies pages out of the WAL."""
        if len(header) < HEADER_BYTES or not self._is_ours(self._wal):
            return False
        if not self._our_wal_size():
            return state_of(self._wal) != self._wal_state  # A WAL checkpoint can empty it, and `cp` cannot.
        with self._wal.open("rb") as wal, mmap.mmap(wal.fileno(), 0, access=mmap.ACCESS_READ) as pages:
            return pages.rfind(header) >= 0

    def _read_header(self) -> bytes:
        self._file.seek(0)
        return self._file.read(HEADER_BYTES)

    def _our_wal_size(self) -> int:
        return self._wal.stat().st_size if self._is_ours(self._wal) else 0

    def _unlink_wal_and_shm(self) -> None:
        for file in filter(self._is_ours, (self._wal, self._shm)):
            try:
                file.unlink()
            except PermissionError:  # Windows cannot delete an open file. The WAL is empty by now.
                if file == self._shm:
                    with file.open("r+b") as index:
                        index.write(bytes(SHM_HEADER_BYTES))

    def _is_ours(self, file: Path) -> bool:
        return self._identities[file] is not None and _identity(file) == self._identities[file]


def _identity(path: Path) -> tuple[int, int] | None:
    state = state_of(path)
    return state.identity if state else None


@lru_cache(maxsize=1)
def _open_and_keep(path: Path, identity: tuple[int, int] | None) -> BinaryIO:
    """Open the database as plain bytes. It stays open until this process writes to a file of another identity.

    Closing it would drop every lock that SQLite holds on the file in this process, also those of a reader.
    """
    return open(path, "rb", buffering=0, opener=native.open_to_read)
