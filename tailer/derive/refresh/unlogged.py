"""Refresh `unlogged_usage_rows` for each session that has cost snapshots. `rules/unlogged.py` decides.

A session keeps a checkpoint after its last finished run. A change before the checkpoint drops it, and the whole session
is computed again. After any other change, only the later snapshots are.
"""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from tailer.derive.pricing.prices import PriceList
from tailer.derive.pricing.tally import SUM_OF_TOKENS, Tally
from tailer.derive.refresh.unlogged_input import Sessions, nearest_timed_line, read_session
from tailer.derive.rows import FIRST_LOCATION, LAST_LOCATION, Location
from tailer.derive.rules import unlogged
from tailer.derive.rules.buckets import bucket_of
from tailer.derive.rules.unlogged import Balance, Finding, Usage
from tailer.store import bulk
from tailer.system.times import milliseconds

_CHANGED_LINES = """
    SELECT thread_id, generation_id, min(byte_offset) AS byte_offset FROM changed_nodes GROUP BY 1, 2
    UNION ALL SELECT thread_id, generation_id, byte_offset FROM changed_requests
    UNION ALL SELECT thread_id, generation_id, byte_offset FROM changed_cost_snapshots
"""
_CHANGED_TIMES = """
    SELECT main.id AS thread_id, main.session_id, min(timestamp) AS time
    FROM changed_requests CROSS JOIN threads AS t ON t.id = thread_id
    CROSS JOIN threads AS main ON main.session_id IS t.session_id AND main.agent_id IS NULL GROUP BY 1
"""
_CHANGED_PARENTS = "SELECT thread_id FROM changed_attributes WHERE name = 'forked_from'"
_DROP_OUTDATED_CHECKPOINTS = f"""
    DELETE FROM unlogged_checkpoints WHERE thread_id IN (
        SELECT thread_id FROM ({_CHANGED_LINES}) AS changed CROSS JOIN unlogged_checkpoints AS c USING (thread_id)
        WHERE (changed.generation_id, changed.byte_offset) <= (c.generation_id, c.byte_offset)
        UNION SELECT thread_id FROM ({_CHANGED_TIMES}) CROSS JOIN unlogged_checkpoints USING (thread_id)
        WHERE time < uncovered_from
        UNION {_CHANGED_PARENTS})
"""
_CHANGED_SESSIONS = f"""
    SELECT thread_id FROM ({_CHANGED_LINES}) UNION SELECT thread_id FROM ({_CHANGED_TIMES}) UNION {_CHANGED_PARENTS}
"""
# The snapshots to compute again: those after a changed session's checkpoint, and the removed ones. Another session can
# have started from one only if its own first snapshot has at least as many tokens.
# A session's first snapshot with a given start can affect any session with that start, so it counts as 0 tokens.
_PENDING = f"""
    SELECT thread_id, start_ms, iif(
        EXISTS (SELECT 1 FROM cost_snapshots INDEXED BY cost_snapshots_by_start
                WHERE start_ms = s.start_ms AND thread_id = s.thread_id
                    AND (generation_id, byte_offset) < (c.generation_id, c.byte_offset)),
        {SUM_OF_TOKENS}, 0) AS tokens
    FROM ({_CHANGED_SESSIONS}) LEFT JOIN unlogged_checkpoints AS c USING (thread_id)
    CROSS JOIN cost_snapshots AS s USING (thread_id)
    WHERE (s.generation_id, s.byte_offset) > (coalesce(c.generation_id, 0), coalesce(c.byte_offset, 0))
    GROUP BY thread_id, s.generation_id, s.byte_offset
    UNION SELECT thread_id, start_ms, 0 FROM changed_cost_snapshots WHERE is_old
"""
# The other sessions that can have inherited a changed request or a pending snapshot.
_DEPENDENT_SESSIONS = f"""
    WITH
    pending AS MATERIALIZED (SELECT thread_id, start_ms, min(tokens) AS tokens FROM ({_PENDING}) GROUP BY 1, 2),
    related AS MATERIALIZED (
        SELECT DISTINCT other.thread_id, pending.tokens FROM pending CROSS JOIN cost_snapshots AS other
        -- Two ranges in place of !=, so that the index skips the session's own snapshots.
        WHERE (other.start_ms = pending.start_ms AND other.thread_id < pending.thread_id)
            OR (other.start_ms = pending.start_ms AND other.thread_id > pending.thread_id))
    SELECT thread_id FROM related WHERE tokens <= (
        SELECT {SUM_OF_TOKENS} FROM cost_snapshots WHERE thread_id = related.thread_id
        GROUP BY generation_id, byte_offset ORDER BY generation_id, byte_offset LIMIT 1)
    UNION
    SELECT fork.thread_id FROM ({_CHANGED_TIMES})
    CROSS JOIN attributes AS fork ON fork.name = 'forked_from' AND fork.value = session_id
    WHERE time <= coalesce((SELECT value FROM attributes WHERE thread_id = fork.thread_id AND name = 'ended_at'), '')
"""
_ROWS_AFTER = "unlogged_usage_rows WHERE thread_id = ? AND (generation_id, byte_offset) > (?, ?)"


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


class _Checkpoint(NamedTuple):
    location: Location
    uncovered_from: str
    balance: Balance


def refresh(db: sqlite3.Connection) -> None:
    db.execute(_DROP_OUTDATED_CHECKPOINTS)
    dependent = db.execute(_DEPENDENT_SESSIONS).fetchall()
    db.executemany("DELETE FROM unlogged_checkpoints WHERE thread_id = ?", dependent)
    if threads := sorted({*db.execute(f"SELECT thread_id FROM ({_PENDING})"), *dependent}):
        sessions, prices = Sessions(db), PriceList(db)
        for (thread_id,) in threads:
            start, findings = _from_checkpoint(db, thread_id) or _from_beginning(db, thread_id, sessions)
            _replace_rows(db, thread_id, start, findings, prices)


def _from_checkpoint(db: sqlite3.Connection, thread_id: int) -> tuple[Location, list[Finding]] | None:
    """Compute the snapshots after the checkpoint. Return None if there is none, or the clock was set back."""
    if not (checkpoint := _load_checkpoint(db, thread_id)):
        return None
    session = read_session(db, thread_id, after=checkpoint.location, since=checkpoint.uncovered_from)
    uncovered_from = unlogged.uncovered_from(session.snapshots, checkpoint.uncovered_from)
    if uncovered_from is None or not session.snapshots:
        return None
    findings = list(unlogged.unexplained(session.snapshots, session.requests, checkpoint.balance))
    _save_checkpoint(db, thread_id, findings, uncovered_from)
    return checkpoint.location, findings


def _from_beginning(db: sqlite3.Connection, thread_id: int, sessions: Sessions) -> tuple[Location, list[Finding]]:
    db.execute("DELETE FROM unlogged_checkpoints WHERE thread_id = ?", [thread_id])
    session = sessions.whole(thread_id)
    if not session.snapshots:
        return FIRST_LOCATION, []
    balance = unlogged.opening_balance(sessions.inherited(thread_id))
    findings = list(unlogged.unexplained(session.snapshots, session.requests, balance))
    _save_checkpoint(db, thread_id, findings, unlogged.uncovered_from(session.snapshots))
    return FIRST_LOCATION, findings


def _replace_rows(
    db: sqlite3.Connection, thread_id: int, start: Location, findings: Sequence[Finding], prices: PriceList
) -> None:
    rows = []
    for snapshot, usage, balance in findings:
        generation_id, offset = snapshot.location
        (file_id,) = db.execute("SELECT file_id FROM generations WHERE id = ?", [generation_id]).fetchone()
        timestamp = snapshot.time or None
        for model, tally in usage.items():
            row = _Row(
                thread_id=thread_id,
                file_id=file_id,
                generation_id=generation_id,
                byte_offset=offset,
                timestamp=timestamp,
                bucket=bucket_of(milliseconds(timestamp)),
                model=balance.model_names[model],
                cost_usd=prices.cost_of(tally, balance.model_names[model], timestamp),
            )
            rows.append(row + tally)

    log_buckets = f"INSERT INTO changed_buckets SELECT thread_id, bucket FROM {_ROWS_AFTER}"
    db.execute(log_buckets, [thread_id, *start])
    db.execute(f"DELETE FROM {_ROWS_AFTER}", [thread_id, *start])
    bulk.insert(db, "unlogged_usage_rows", _Row._fields + Tally._fields, rows)
    db.execute(log_buckets, [thread_id, *start])


def _save_checkpoint(
    db: sqlite3.Connection, thread_id: int, findings: Sequence[Finding], uncovered_from: str | None
) -> None:
    """Put the checkpoint at the first line with a time after the last snapshot that has such a line."""
    finished = [finding for finding in findings if finding.snapshot.next_time]
    if not finished:
        return
    last = finished[-1]
    line = nearest_timed_line(db, thread_id, last.snapshot.location, LAST_LOCATION)
    if not line or last.snapshot.clock_went_back:
        return
    balance = None
    if uncovered_from:
        balance = _encode(last.balance)
    else:  # The clock was set back earlier, so there is no balance to resume from. Later changes can still be ignored.
        uncovered_from = unlogged.just_after(line.time)
    row = [thread_id, *line.location, uncovered_from, balance]
    db.execute("INSERT OR REPLACE INTO unlogged_checkpoints VALUES (?, ?, ?, ?, ?)", row)


def _encode(balance: Balance) -> str:
    counted = list(balance.counted.items())  # Its keys are not text, so it cannot be a JSON object.
    return orjson.dumps([counted, balance.spent, balance.explained, balance.model_names], default=tuple).decode()


def _load_checkpoint(db: sqlite3.Connection, thread_id: int) -> _Checkpoint | None:
    query = """
        SELECT generation_id, byte_offset, uncovered_from, balance FROM unlogged_checkpoints
        WHERE thread_id = ? AND balance IS NOT NULL"""
    if not (row := db.execute(query, [thread_id]).fetchone()):
        return None
    generation_id, offset, uncovered_from, encoded = row
    counted, spent, explained, model_names = orjson.loads(encoded)
    balance = Balance(
        counted={start_ms: _usage(usage) for start_ms, usage in counted},
        spent=_usage(spent),
        explained=_usage(explained),
        model_names=model_names,
    )
    return _Checkpoint((generation_id, offset), uncovered_from, balance)


def _usage(decoded: dict[str, list[int]]) -> Usage:
    return {model: Tally(*counts) for model, counts in decoded.items()}
