"""Describe the public views, using the comments in their SQL."""

import re
import sqlite3
from collections.abc import Iterator

from tailer.store import schema

_COLUMN_COMMENT = re.compile(r"(\w+),? +-- (.*)")
_TABLES = {
    "prices": "Dollars per million tokens, by model, speed, date range, hours and context tier.",
    "nodes_fts": "The FTS5 index of the nodes' text. Its rowid is nodes.id.",
}
CONVENTIONS = "Times are UTC text, such as 2026-09-01T12:00:00.000Z. Booleans are 0, 1 or NULL."


def purposes() -> dict[str, str]:
    """Return the description of each public view and table, by name."""
    return schema.public_views() | _TABLES


def column_meanings(name: str) -> dict[str, str]:
    """Return the comments on a view's columns. A column that needs no explanation has none."""
    declared = schema.declarations()[name]
    return dict(_COLUMN_COMMENT.findall(declared.sql)) if declared.type == "VIEW" else {}


def columns_of(db: sqlite3.Connection, name: str) -> list[str]:
    return [column for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", [name])]


def describe(db: sqlite3.Connection) -> Iterator[str]:
    """Yield the conventions, and then one paragraph for each public view and table."""
    yield CONVENTIONS
    for name, about in purposes().items():
        meanings = column_meanings(name)
        columns = columns_of(db, name)
        listed = ", ".join(f"{column} ({meanings[column]})" if column in meanings else column for column in columns)
        yield f"{name}: {about}\n  {listed}"
