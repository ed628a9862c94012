"""Keep the settled tables in step with the owned ones.

While owned rows are removed and inserted, their keys are noted in temporary tables, `changed_records` and the
like. Each module here then reads those, and works out its own table again for just those keys.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tailer.derive.settle import (
    anchors,
    calls,
    facts,
    idle_gaps,
    long_texts,
    positions,
    prices,
    requests,
    search,
    subagents,
    tool_sums,
    unlogged,
    usage_hours,
    usage_sums,
)
from tailer.derive.tables import IN_STRETCH, TABLES, Record, Stretch, Table

SETTLED_TABLES = (
    "facts",
    "call_links",
    "subagent_links",
    "anchors",
    "verdicts",
    "positions",
    "thread_starts",
    "requests",
    "unlogged",
    "slot_usage",
    "usage_hours",
    "slot_calls",
    "idle_gaps",
)
# In this order: each may read the tables before it.
_SETTLERS = (
    facts,
    calls,
    tool_sums,
    subagents,
    anchors,
    positions,
    requests,
    idle_gaps,
    unlogged,
    usage_sums,
    usage_hours,
    prices,
    long_texts,
)

# What is noted of a row, beside `is_old`.
_NOTED = {
    "records": """id, thread_id, version_id, byte_offset, kind, long_text_id,
        CASE WHEN {is_old} THEN (SELECT text FROM searchable WHERE id = records.id) END AS old_text""",
    "tool_blocks": "id, thread_id, version_id, byte_offset, tool_use_id, caller, name",
    "sightings": "id, message_id, request_id, prompt_size",
    "totals": "thread_id, start_ms",
    "offers": "thread_id, name",
}
# What one settler notes for a later one.
_PASSED_ON = {
    "sessions": "session_id",  # Those that came or went.
    "links": "call_id",
    "long_texts": "id",  # Those of records that were left out.
    "requests": "thread_id, slot, model, earliest, has_premium",
    "unlogged": "thread_id, slot",
}


class Changes:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def note_old(self, stretches: Sequence[Stretch], tables: Sequence[Table]) -> None:
        """Call before removing these rows."""
        self._note(stretches, tables, is_old=True)

    def note_new(self, stretches: Sequence[Stretch]) -> None:
        """Call after inserting their rows."""
        self._note(stretches, TABLES, is_old=False)

    def note_left_out(self, record: Record) -> None:
        """Its long text was stored before it turned out to be a later copy."""
        if record.long_text:
            query = "INSERT INTO changed_long_texts SELECT id FROM long_texts WHERE digest = ?"
            self._db.execute(query, [record.long_text.digest])

    def _note(self, stretches: Sequence[Stretch], tables: Sequence[Table], *, is_old: bool) -> None:
        for table in tables:
            if table.name in _NOTED:
                query = f"{_select(table.name, is_old)} WHERE {IN_STRETCH}"
                self._db.executemany(f"INSERT OR FAIL INTO changed_{table.name} {query}", stretches)


@contextmanager
def changes(db: sqlite3.Connection, *, index_text: bool = True) -> Iterator[Changes]:
    """Settles what was noted when the block ends."""
    for table in _NOTED:
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS changed_{table} AS {_select(table, False)} WHERE 0")
    for table, columns in _PASSED_ON.items():
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS changed_{table} ({columns})")
    yield Changes(db)
    for settler in _SETTLERS:
        settler.settle(db)
    if index_text:
        search.settle(db)
    for table in _NOTED | _PASSED_ON:
        db.execute(f"DELETE FROM changed_{table}")


def clear(db: sqlite3.Connection) -> None:
    for table in SETTLED_TABLES:
        db.execute(f"DELETE FROM {table}")


def _select(table: str, is_old: bool) -> str:
    return f"SELECT {is_old:d} AS is_old, {_NOTED[table].format(is_old=int(is_old))} FROM {table}"
