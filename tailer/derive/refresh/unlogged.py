"""Refresh `unlogged_usage_rows`. Each affected session is computed again, whole. `rules/unlogged.py` decides.

A resumed session is not affected by its new lines until it exits again, because they lie beyond its horizon.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from tailer.derive.pricing.prices import PriceList
from tailer.derive.pricing.tally import Tally
from tailer.derive.refresh.unlogged_input import Sessions, nearest_timed_line
from tailer.derive.rows import LAST_LOCATION
from tailer.derive.rules import unlogged
from tailer.derive.rules.buckets import bucket_of
from tailer.derive.rules.unlogged import Snapshot
from tailer.store import bulk
from tailer.system.times import milliseconds

_AFFECTED = """
    WITH
    changed_lines AS (
        SELECT thread_id, generation_id, min(byte_offset) AS byte_offset FROM changed_nodes GROUP BY 1, 2
        UNION ALL SELECT thread_id, generation_id, byte_offset FROM changed_requests
    ),
    changed_times AS (
        SELECT main.id AS thread_id, main.session_id, min(timestamp) AS earliest
        FROM changed_requests CROSS JOIN threads AS t ON t.id = thread_id
        CROSS JOIN threads AS main ON main.session_id IS t.session_id AND main.agent_id IS NULL GROUP BY 1
    ),
    changed_sessions AS (
        SELECT thread_id FROM changed_cost_snapshots
        UNION SELECT thread_id FROM changed_attributes WHERE name = 'forked_from'
        UNION SELECT thread_id FROM changed_lines AS line LEFT JOIN unlogged_horizons AS h USING (thread_id)
        WHERE h.timestamp IS NULL OR (line.generation_id, line.byte_offset) <= (h.generation_id, h.byte_offset)
        UNION SELECT thread_id FROM changed_times LEFT JOIN unlogged_horizons AS h USING (thread_id)
        WHERE h.timestamp IS NULL OR earliest <= h.timestamp
    ),
    changed_counts AS (
        SELECT thread_id, start_ms FROM changed_sessions CROSS JOIN cost_snapshots USING (thread_id)
        UNION SELECT thread_id, start_ms FROM changed_cost_snapshots
    )
    SELECT thread_id FROM changed_counts
    UNION -- A session whose count has the same start may have inherited a part of it.
    SELECT other.thread_id FROM changed_counts CROSS JOIN cost_snapshots AS other USING (start_ms)
    UNION -- A fork may also have inherited requests.
    SELECT fork.thread_id FROM changed_times
    CROSS JOIN attributes AS fork ON fork.name = 'forked_from' AND fork.value = session_id
    WHERE earliest <= coalesce(
        (SELECT value FROM attributes WHERE thread_id = fork.thread_id AND name = 'ended_at'), '')
"""
_LOG_BUCKETS = "INSERT INTO changed_buckets SELECT thread_id, bucket FROM unlogged_usage_rows WHERE thread_id = ?"


class _Row(NamedTuple):
    """A row's first columns. Those of its `Tally` follow."""

    thread_id: int
    file_id: int
    generation_id: int
    byte_offset: int
    timestamp: str | None
    bucket: int | None
    model: str
    cost_usd: float | None


def refresh(db: sqlite3.Connection) -> None:
    sessions, prices = Sessions(db), PriceList(db)
    for (thread_id,) in db.execute(_AFFECTED).fetchall():
        db.execute(_LOG_BUCKETS, [thread_id])
        db.execute("DELETE FROM unlogged_usage_rows WHERE thread_id = ?", [thread_id])
        db.execute("DELETE FROM unlogged_horizons WHERE thread_id = ?", [thread_id])
        if snapshots := sessions.whole(thread_id).snapshots:
            rows = list(_rows(db, thread_id, sessions, prices))
            bulk.insert(db, "unlogged_usage_rows", _Row._fields + Tally._fields, rows)
            db.execute(_LOG_BUCKETS, [thread_id])
            _add_horizon(db, thread_id, snapshots[-1])


def _rows(
    db: sqlite3.Connection, thread_id: int, sessions: Sessions, prices: PriceList
) -> Iterator[tuple[object, ...]]:
    session = sessions.whole(thread_id)
    for snapshot, model, tally in unlogged.unexplained(
        session.snapshots, session.requests, sessions.inherited(thread_id)
    ):
        generation_id, offset = snapshot.location
        (file_id,) = db.execute("SELECT file_id FROM generations WHERE id = ?", [generation_id]).fetchone()
        timestamp = snapshot.time or None
        row = _Row(
            thread_id=thread_id,
            file_id=file_id,
            generation_id=generation_id,
            byte_offset=offset,
            timestamp=timestamp,
            bucket=bucket_of(milliseconds(timestamp)),
            model=model,
            cost_usd=prices.cost_of(tally, model, timestamp),
        )
        yield row + tally


def _add_horizon(db: sqlite3.Connection, thread_id: int, last: Snapshot) -> None:
    """Store the first line with a time after the last snapshot. If the clock was set back there, any line can count."""
    line = nearest_timed_line(db, thread_id, last.location, LAST_LOCATION)
    if line and not last.clock_went_back:
        db.execute("INSERT INTO unlogged_horizons VALUES (?, ?, ?, ?)", [thread_id, *line.location, line.time])
