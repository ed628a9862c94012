"""Write rows to the derived tables. Writing the same rows twice changes nothing."""

import sqlite3
from collections.abc import Sequence
from functools import cache

from tailer.store import requests
from tailer.store.prices import PriceList
from tailer.transcript.facts import Thread
from tailer.transcript.rows import Context, Rows

TABLES = (
    *("threads", "facts", "contexts", "records", "tool_blocks"),
    *("boundaries", "errors", "damage", "requests", "request_keys"),
)

# The copy in the earliest file decides a node's place, whichever was read first.
_ADD_RECORD = f"""
    INSERT INTO records VALUES ({", ".join("?" * 18)})
    ON CONFLICT DO UPDATE SET
        version_id = excluded.version_id, byte_offset = excluded.byte_offset, parent_uuid = excluded.parent_uuid,
        context_id = excluded.context_id, timestamp = excluded.timestamp, extra = excluded.extra
    WHERE excluded.version_id < version_id
"""
_ADD_FACT = """
    INSERT INTO facts VALUES (?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET rank = excluded.rank, value = excluded.value WHERE excluded.rank < rank
"""


def add(db: sqlite3.Connection, rows: Rows, prices: PriceList, ids: Sequence[int] | None = None) -> None:
    """Records get the `ids` given, else the next free ones. A copy of a stored record leaves its id unused."""
    if ids is None:
        (first,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM records").fetchone()
        ids = range(first, first + len(rows.records))

    @cache
    def thread_id(thread: Thread) -> int:
        return _intern(db, "threads", ("session_id", "agent_id"), thread)

    @cache
    def shared(context: Context) -> tuple[int, int, int]:
        return (thread_id(context.thread), _intern(db, "contexts", Context._fields[1:], context[1:]), rows.version_id)

    db.executemany(
        _ADD_RECORD,
        [(number, *shared(context), *row) for number, (context, row) in zip(ids, rows.records, strict=True)],
    )
    for table, columns, details in (
        ("tool_blocks", "NULL, id, thread_id", rows.tool_blocks),
        ("boundaries", "id, thread_id", rows.boundaries),
        ("errors", "id, thread_id", rows.errors),
    ):
        if details:
            db.executemany(
                f"INSERT INTO {table} SELECT {columns}{', ?' * (len(details[0]) - 1)} FROM records WHERE id = ?",
                [(*detail, ids[index]) for index, *detail in details],
            )
    db.executemany(_ADD_FACT, [(thread_id(thread), *fact) for thread, *fact in rows.facts])
    db.executemany(
        "INSERT OR IGNORE INTO damage VALUES (?, ?, ?, ?)",
        [(rows.version_id, offset, *damage) for offset, damage in rows.damage],
    )
    requests.add(db, rows.requests, prices, thread_id)


def _intern(db: sqlite3.Connection, table: str, columns: Sequence[str], values: Sequence[object]) -> int:
    condition = " AND ".join(f"{column} IS ?" for column in columns)
    found = db.execute(f"SELECT id FROM {table} WHERE {condition}", values).fetchone()
    insert = f"INSERT INTO {table} VALUES (NULL{', ?' * len(columns)})"
    return int(found[0] if found else db.execute(insert, values).lastrowid or 0)
