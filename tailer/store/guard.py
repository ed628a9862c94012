"""Notice that the database was deleted, moved or replaced while we have it open.

SQLite finds a WAL by the database's name alone. Left beside another file of that name, it would corrupt that file.
"""

import logging
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.store.connection import open_without_wal

log = logging.getLogger(__name__)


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
    def __init__(self, path: Path) -> None:
        self._path, self._real_path = path, path.resolve()
        self._wal, self._shm = (Path(f"{self._real_path}{suffix}") for suffix in ("-wal", "-shm"))
        self._identities = {file: _identity(file) for file in (path, self._wal, self._shm)}
        self._state = state_of(path)
        self._schema_version = self._read_schema_version()

    def check(self) -> None:
        if self.has_moved():
            raise Replaced(f"{self._path} was deleted, moved or replaced")
        if state_of(self._path) != self._state:
            raise Replaced(f"{self._path} was changed by another program")

    def accept_our_write(self) -> None:
        state = state_of(self._path)
        if state != self._state and not self.has_moved():
            self._state, self._schema_version = state, self._read_schema_version()

    def has_moved(self) -> bool:
        return any(_identity(file) != identity for file, identity in self._identities.items())

    def is_overwritten(self) -> bool:
        """As by `cp`. A client's checkpoint changes the file too, but keeps its schema and does not shrink it."""
        state = state_of(self._path)
        if not state or not self._state or state == self._state or state.identity != self._state.identity:
            return False
        return state.size < self._state.size or self._read_schema_version() != self._schema_version

    def discard_wal(self) -> None:
        """Emptied first, so that SQLite has nothing to write into the file as it closes."""
        if self._is_ours(self._wal):
            os.truncate(self._wal, 0)
        for file in filter(self._is_ours, (self._wal, self._shm)):
            file.unlink()

    def take_wal_away(self) -> None:
        """From beside whatever has the database's name now."""
        if _identity(self._real_path) == self._identities[self._path]:
            return  # The database is still here: only a link to it, or a file beside it, went.
        if self._is_ours(self._wal) and self._wal.stat().st_size:
            kept = self._wal.rename(f"{self._wal}.old")
            log.warning("the last commits are in %s: if the file was moved, put that beside it as its -wal", kept)
        self.discard_wal()

    def _is_ours(self, file: Path) -> bool:
        return self._identities[file] is not None and _identity(file) == self._identities[file]

    def _read_schema_version(self) -> int | None:
        with suppress(sqlite3.Error), closing(open_without_wal(self._path)) as db:
            return int(db.execute("PRAGMA schema_version").fetchone()[0])
        return None


def _identity(path: Path) -> tuple[int, int] | None:
    state = state_of(path)
    return state.identity if state else None
