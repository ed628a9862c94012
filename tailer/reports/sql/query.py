"""Run a user's own SQL, and allow it only to read."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from tailer.errors import TailerError
from tailer.store import failures

# The servers use these limits, so that one statement cannot hold up their other work.
QUERY_SECONDS = 10.0
LONGEST_VALUE = 2**28  # Bytes that SQLite may build into one value. No stored line is longer.

# These pragmas are refused because their effect lasts after the connection is closed.
_PROCESS_WIDE_PRAGMAS = ("hard_heap_limit", "soft_heap_limit", "temp_store_directory", "data_store_directory")


def query(db: sqlite3.Connection, sql: str) -> tuple[list[str], Iterator[dict[str, object]]]:
    """Return the column names, made distinct, and an iterator that reads the rows one by one."""
    db.execute("PRAGMA query_only = ON")
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO could create other files.
    db.set_authorizer(_authorize)
    db.text_factory = lambda data: data.decode(errors="replace")
    with _reporting_sql_errors():
        cursor = db.execute(sql)
    names: list[str] = []
    for name, *_ in cursor.description or ():
        names.append(f"{name}:{len(names) + 1}" if name in names else name)
    return names, _rows(cursor, names)


def _rows(cursor: sqlite3.Cursor, names: list[str]) -> Iterator[dict[str, object]]:
    with _reporting_sql_errors():
        for row in cursor:
            yield dict(zip(names, map(plain_value, row), strict=True))


@contextmanager
def _reporting_sql_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if failures.is_interrupted(error):  # The caller set that time limit, and reports it.
            raise
        raise TailerError(f"SQL: {error}") from None


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    is_refused = action == sqlite3.SQLITE_PRAGMA and (name or "").lower() in _PROCESS_WIDE_PRAGMAS
    return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK


def plain_value(value: object) -> object:
    """Turn bytes and infinity into text, because JSON and CSV have neither."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if value in (inf, -inf) else value
