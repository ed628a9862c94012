"""Read the file's format number, and refuse a file that is not a tailer database."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.connection import open_read_only

OLDEST_SQLITE = (3, 37)  # The first with STRICT tables.
APPLICATION_ID = int.from_bytes(b"TAIL")
FORMAT = 3  # Stored as `PRAGMA user_version`.


def format_of_file(path: Path) -> int:
    """Return the format number, or 0 if the file is absent or empty. Raise if this release must not open it."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise TailerError(f"this Python has SQLite {sqlite3.sqlite_version}: use one with SQLite {needed} or later")
    if not path.exists():
        return 0
    if not path.is_file():
        raise TailerError(f"{path} is not a file")
    try:
        with closing(open_read_only(path)) as db:
            owner, version, objects = db.execute("""
                SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                FROM pragma_application_id, pragma_user_version
            """).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise TailerError(f"{path} is not a tailer database") from None
        if failures.is_damage(error):
            raise TailerError(f"{path} is cut short, or its schema is damaged: put a backup in its place") from None
        raise
    if owner != APPLICATION_ID and (owner or version or objects):
        raise TailerError(f"{path} is not a tailer database")
    if version > FORMAT:
        raise TailerError(f"{path} was written by a newer tailer: upgrade to open it")
    return int(version)


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
