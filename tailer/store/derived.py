"""Write rows to the derived tables. Writing the same rows twice changes nothing."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

from tailer.store import bulk, requests
from tailer.store.prices import PriceList
from tailer.transcript.facts import Thread
from tailer.transcript.rows import Context, Row, Rows

# A copy of a stored record is not inserted, so the rows that came with it find no record and are dropped.
_IF_NEW = "FROM (VALUES {}) WHERE column1 IN (SELECT id FROM records)"
_INSERTS = {
    # The copy in the earliest file decides a node's place, whichever was read first.
    "records": """INSERT INTO records VALUES {} ON CONFLICT DO UPDATE SET
        version_id = excluded.version_id, byte_offset = excluded.byte_offset, parent_uuid = excluded.parent_uuid,
        context_id = excluded.context_id, timestamp = excluded.timestamp, extra = excluded.extra
        WHERE excluded.version_id < version_id""",
    "tool_blocks": f"INSERT INTO tool_blocks SELECT NULL, * {_IF_NEW}",
    "boundaries": f"INSERT INTO boundaries SELECT * {_IF_NEW}",
    "errors": f"INSERT INTO errors SELECT * {_IF_NEW}",
    "damage": "INSERT OR IGNORE INTO damage VALUES {}",
    "facts": """INSERT INTO facts VALUES {} ON CONFLICT DO UPDATE SET
        rank = excluded.rank, value = excluded.value WHERE excluded.rank < rank""",
}
TABLES = (*_INSERTS, "threads", "contexts", "requests", "request_keys")


def add(db: sqlite3.Connection, batch: Sequence[Rows], prices: PriceList, ids: Iterator[int] | None = None) -> None:
    """Records take their ids from `ids`, else the next free ones."""
    ids = ids or free_ids(db)

    @cache
    def thread_id(thread: Thread) -> int:
        return _intern(db, "threads", ("session_id", "agent_id"), thread)

    @cache
    def context_ids(context: Context) -> tuple[int, int]:
        return thread_id(context.thread), _intern(db, "contexts", Context._fields[1:], context[1:])

    tables: dict[str, list[Row]] = {table: [] for table in _INSERTS}
    for rows in batch:
        records = [
            (number, *shared, *row)
            for row, shared, number in zip(rows.records, map(context_ids, rows.contexts), ids, strict=False)
        ]
        tables["records"] += records
        for table, details in (
            ("tool_blocks", rows.tool_blocks),
            ("boundaries", rows.boundaries),
            ("errors", rows.errors),
        ):
            tables[table] += [records[detail[0]][:2] + detail[1:] for detail in details]
        tables["damage"] += rows.damage
        tables["facts"] += [(thread_id(thread), name, rank, value) for thread, name, rank, value in rows.facts]
    for table, sql in _INSERTS.items():
        bulk.insert(db, sql, tables[table])
    requests.add(db, [keyed for rows in batch for keyed in rows.requests], prices, thread_id)


def free_ids(db: sqlite3.Connection) -> Iterator[int]:
    return count(db.execute("SELECT coalesce(max(id), 0) + 1 FROM records").fetchone()[0])


def _intern(db: sqlite3.Connection, table: str, columns: Sequence[str], values: Sequence[object]) -> int:
    condition = " AND ".join(f"{column} IS ?" for column in columns)
    found = db.execute(f"SELECT id FROM {table} WHERE {condition}", values).fetchone()
    insert = f"INSERT INTO {table} VALUES (NULL{', ?' * len(columns)})"
    return int(found[0] if found else db.execute(insert, values).lastrowid or 0)
