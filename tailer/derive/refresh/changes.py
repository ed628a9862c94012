"""The change logs: temporary tables that say which keys one transaction has changed.

`write.py` logs each parsed row that it removes or inserts. A refresh step logs what a later step has to know.
"""

import sqlite3
from collections.abc import Sequence

from tailer.derive.rows import IN_BYTE_RANGE, ByteRange, Table

# For a parsed table, its log and what that keeps of each row. It also has `is_old`, which is 1 for a removed row.
_OF_PARSED_ROWS = {
    "node_rows": (
        "changed_nodes",
        """id, thread_id, generation_id, byte_offset, uuid, parent_uuid, leaf_uuid, kind, long_text_id,
        CASE WHEN :is_old THEN (SELECT text FROM searchable WHERE id = node_rows.id) END AS old_text""",
    ),
    "copy_marks": ("changed_copy_marks", "generation_id, byte_offset, alias"),
    "summaries": ("changed_summaries", "leaf_uuid"),
    "routes": ("changed_routes", "thread_id, generation_id, byte_offset"),
    "tool_blocks": (
        "changed_tool_blocks",
        "id, thread_id, generation_id, byte_offset, tool_use_id, caller, name, time_ms",
    ),
    "usage_observations": (
        "changed_usage_observations",
        "id, message_id, request_id, prompt_size, parent_uuid, estimate_uuid",
    ),
    "cost_snapshots": ("changed_cost_snapshots", "thread_id, generation_id, byte_offset, start_ms"),
    "opener_copies": ("changed_opener_copies", "thread_id, generation_id, byte_offset, uuid"),
    "continuations": ("changed_continuations", "thread_id"),
    "candidates": ("changed_candidates", "thread_id, generation_id"),
}
# The logs that steps write, with their columns.
_OF_STEPS = {
    "changed_attributes": "thread_id, name",
    "changed_places": "thread_id",  # Its stored checkouts, or `[projects]`, have changed.
    "changed_twins": "uuid",
    "changed_copies": "node_id",  # It became or is no longer a copy, or it gained or lost one.
    "changed_call_links": "call_id",
    "changed_positions": "thread_id",
    "changed_requests": "thread_id, bucket, model, generation_id, byte_offset, timestamp, has_premium",
    "changed_buckets": "thread_id, bucket",  # Any usage or cost in them has changed.
}
LOGS = {*(log for log, _ in _OF_PARSED_ROWS.values()), *_OF_STEPS}


def create(db: sqlite3.Connection) -> None:
    for table, (log, columns) in _OF_PARSED_ROWS.items():
        query = f"SELECT :is_old AS is_old, {columns} FROM {table} WHERE FALSE"
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {log} AS {query}", {"is_old": False})
    for log, columns in _OF_STEPS.items():
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {log} ({columns})")


def log_rows(db: sqlite3.Connection, tables: Sequence[Table], ranges: Sequence[ByteRange], *, is_old: bool) -> None:
    """Log the rows in the byte ranges. Call this before old rows are removed, and after new rows are inserted."""
    parameters = [byte_range._asdict() | {"is_old": is_old} for byte_range in ranges]
    for table in tables:
        if table.name in _OF_PARSED_ROWS:
            log, columns = _OF_PARSED_ROWS[table.name]
            query = f"SELECT :is_old, {columns} FROM {table.name} WHERE {IN_BYTE_RANGE}"
            db.executemany(f"INSERT OR FAIL INTO {log} {query}", parameters)


def has_rows(db: sqlite3.Connection, log: str) -> bool:
    return bool(db.execute(f"SELECT 1 FROM {log}").fetchone())


def clear(db: sqlite3.Connection) -> None:
    for log in LOGS:
        db.execute(f"DELETE FROM {log}")
