"""Find out how far the writer has come, and whether the data has changed. An open page asks this every second."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from tailer.archive import catalog
from tailer.derive import parser_settings
from tailer.store import lock

_FILES_OF_SESSION = """
    SELECT count(*), total(g.id), total(g.size), count(missing_since)
    FROM catalog JOIN generations AS g ON g.id = generation_id WHERE session_id = ?
"""


class Backfill(NamedTuple):
    files_read: int
    files: int
    is_running: bool


def backfill(db: sqlite3.Connection, db_path: Path) -> Backfill | None:
    """Return the progress of the backfill, or None if every known file has been read."""
    if unread := catalog.count_unread(db):
        files = catalog.count_readable(db)
        return Backfill(files - unread, files, lock.is_held(db_path))
    return None


def bytes_to_reparse(db: sqlite3.Connection) -> int | None:
    """Return how much of the archive has to be parsed again, or None if all rows are up to date."""
    return parser_settings.bytes_left(db) if parser_settings.any_marked(db) else None


def is_empty(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM node_rows LIMIT 1").fetchone()


def last_node_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT value FROM counters WHERE name = 'node'").fetchone()[0])


def session_fingerprint(db: sqlite3.Connection, session_id: str) -> tuple[float, ...]:
    """Return numbers that change when a file of the session appears, grows, is rewritten or goes missing."""
    return tuple(db.execute(_FILES_OF_SESSION, [session_id]).fetchone())
