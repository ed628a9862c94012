"""A person's own SQL, which may only read."""

import sqlite3
from math import inf

from tailer.errors import TailerError
from tailer.reports.sessions import Record


def query(db: sqlite3.Connection, sql: str) -> tuple[list[str], list[Record]]:
    """The column names, made distinct, and the rows."""
    db.execute("PRAGMA query_only = ON")
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO could create other files.
    db.text_factory = lambda data: data.decode(errors="replace")
    try:
        cursor = db.execute(sql)
        rows = cursor.fetchall()
    except sqlite3.Error as error:
        raise TailerError(f"SQL: {error}") from None
    names: list[str] = []
    for name, *_ in cursor.description or ():
        names.append(f"{name}:{len(names) + 1}" if name in names else name)
    return names, [dict(zip(names, map(_plain, row), strict=True)) for row in rows]


def _plain(value: object) -> object:
    """JSON has neither bytes nor infinity."""
    return value.hex() if isinstance(value, bytes) else str(value) if value in (inf, -inf) else value
