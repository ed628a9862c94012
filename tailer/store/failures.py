"""Classify the errors of SQLite and the disk, and explain them to the user."""

import errno
import sqlite3
from pathlib import Path


def is_busy(error: sqlite3.Error) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


def is_full(error: sqlite3.Error) -> bool:
    return _code(error) == sqlite3.SQLITE_FULL


def is_of_whole_disk(error: OSError) -> bool:
    """Return whether writing any other file there would fail too."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def is_damage(error: sqlite3.Error) -> bool:
    """Return whether a page is damaged. Invalid text shows that too, and Python's error for it has no code."""
    return _code(error) == sqlite3.SQLITE_CORRUPT or str(error).startswith("Could not decode to UTF-8")


def is_interrupted(error: sqlite3.Error) -> bool:
    return _code(error) == sqlite3.SQLITE_INTERRUPT


def cannot_create_wal_files(error: sqlite3.Error) -> bool:
    """Return whether a read may have failed because the -wal or -shm file could not be created."""
    codes = sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_READONLY_DIRECTORY
    return _code(error) == sqlite3.SQLITE_CANTOPEN or getattr(error, "sqlite_errorcode", 0) in codes


def is_transient(error: sqlite3.Error) -> bool:
    """Return whether a retry can help: a client holds the write lock, or the disk is full or failing."""
    return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def explain(error: sqlite3.Error, path: Path) -> str:
    if _code(error) == sqlite3.SQLITE_IOERR:  # SQLite says only this when there is no room for the -shm file.
        return f"{path}: {error}; is the disk full?"
    if is_damage(error):
        return f"{path}: {error}; run `tailer rebuild`"
    return f"{path}: {error}"


def _code(error: sqlite3.Error) -> int:
    """Return the primary result code, or 0 for an error that Python's own module raised."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
