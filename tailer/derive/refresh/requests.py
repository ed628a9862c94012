"""Refresh `requests`: each API request once, with its cost. `rules/requests.py` decides which lines describe it."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import orjson

from tailer.derive.pricing.prices import QUOTE_COLUMNS, PriceList, has_premium
from tailer.derive.rows import Priority
from tailer.derive.rules import requests
from tailer.derive.rules.buckets import bucket_of
from tailer.derive.rules.requests import Observation
from tailer.store import bulk
from tailer.system.times import milliseconds
from tailer.transcript.usage import Charge

# Every observation that a chain of shared keys connects with a changed one, or with a session that came or went.
# A key is a message id with one more value: a prompt size, a request id, or the uuid of an estimate.
_RELATED = """
    WITH RECURSIVE related (message_id, prompt_size, request_id, uuid) AS (
        SELECT message_id, prompt_size, NULL, NULL FROM changed_usage_observations
        UNION
        SELECT message_id, prompt_size, NULL, NULL FROM usage_observations WHERE owner IN (
            SELECT session_id FROM changed_attributes CROSS JOIN threads ON id = thread_id WHERE name = 'generation_id')
        UNION
        SELECT message_id, prompt_size, NULL, NULL FROM changed_copies CROSS JOIN node_rows AS r ON r.id = node_id
        CROSS JOIN usage_observations USING (generation_id, byte_offset)
        UNION
        SELECT message_id, NULL, request_id, NULL FROM changed_usage_observations WHERE request_id IS NOT NULL
        UNION
        SELECT message_id, NULL, NULL, parent_uuid FROM changed_usage_observations WHERE is_old
        UNION
        SELECT message_id, NULL, NULL, estimate_uuid FROM changed_usage_observations WHERE is_old
        UNION
        SELECT o.message_id, NULL, o.request_id, NULL
        FROM related CROSS JOIN usage_observations AS o USING (message_id, prompt_size) WHERE o.request_id IS NOT NULL
        UNION
        SELECT o.message_id, NULL, NULL, estimate.estimate_uuid
        FROM related CROSS JOIN usage_observations AS o USING (message_id, prompt_size)
        CROSS JOIN usage_observations AS estimate ON estimate.estimate_uuid IN (o.estimate_uuid, o.parent_uuid)
        UNION
        SELECT o.message_id, o.prompt_size, NULL, NULL
        FROM related CROSS JOIN usage_observations AS o USING (message_id, request_id)
        UNION
        SELECT o.message_id, o.prompt_size, NULL, NULL
        FROM related CROSS JOIN usage_observations AS o ON o.estimate_uuid = uuid OR o.parent_uuid = uuid
        WHERE +o.message_id = related.message_id
    )
    SELECT
        g.file_id, o.generation_id, o.byte_offset, o.id, o.thread_id, t.session_id, o.priority,
        o.message_id, o.request_id, o.prompt_size, o.owner, o.git_branch, o.timestamp, o.charges,
        o.skill, o.mcp_server, o.effort, o.parent_uuid, o.estimate_uuid,
        EXISTS (
            SELECT 1 FROM node_rows AS r CROSS JOIN copies ON node_id = r.id
            WHERE r.generation_id = o.generation_id AND r.byte_offset = o.byte_offset)
    FROM related
    CROSS JOIN usage_observations AS o USING (message_id, prompt_size)
    CROSS JOIN generations AS g ON g.id = o.generation_id
    CROSS JOIN threads AS t ON t.id = o.thread_id
"""
_AFFECTED = """requests WHERE id IN (
    SELECT value FROM json_each(?) UNION ALL SELECT id FROM changed_usage_observations WHERE is_old)"""
_LOG = f"""
    INSERT INTO changed_requests
    SELECT thread_id, bucket, model, generation_id, min(byte_offset), min(coalesce(timestamp, '')), max(has_premium)
    FROM {_AFFECTED} GROUP BY 1, 2, 3, 4
"""
_MAIN_THREAD = """
    SELECT id FROM threads CROSS JOIN attributes ON thread_id = id AND name = 'generation_id'
    WHERE session_id = ? AND agent_id IS NULL
"""
# A side call is a chain of lines. The last line has the counts, and the first has the model.
_MODEL_OF_SIDE_CALL = """
    WITH RECURSIVE chain (thread_id, parent_uuid, model) AS (
        SELECT thread_id, parent_uuid, NULL FROM threads AS t CROSS JOIN node_rows ON thread_id = t.id
        WHERE t.session_id IS :session AND uuid = :uuid
        UNION
        SELECT n.thread_id, n.parent_uuid, json_extract(n.extra, '$.attachment.sent.model')
        FROM chain CROSS JOIN node_rows AS n ON n.thread_id = chain.thread_id AND n.uuid = chain.parent_uuid
        WHERE chain.model IS NULL LIMIT 100
    )
    SELECT model FROM chain WHERE typeof(model) = 'text'
"""


class _Row(NamedTuple):
    """A row's first columns. Those of its cost and its `Charge` follow."""

    id: int
    part: int
    message_id: str
    request_id: str | None
    thread_id: int
    file_id: int
    generation_id: int | None
    byte_offset: int | None
    git_branch: str | None
    skill: str | None
    mcp_server: str | None
    effort: str | None
    timestamp: str | None
    time_ms: int | None
    bucket: int | None
    has_premium: bool


def refresh(db: sqlite3.Connection) -> None:
    observations = sorted(map(Observation._make, db.execute(_RELATED)))
    ids = orjson.dumps([observation.id for observation in observations]).decode()
    db.execute(_LOG, [ids])
    db.execute(f"DELETE FROM {_AFFECTED}", [ids])
    if observations:
        prices = PriceList(db)
        rows = [row for group in requests.group_by_request(observations) for row in _rows(db, group, prices)]
        bulk.insert(db, "requests", _Row._fields + QUOTE_COLUMNS + Charge._fields, rows)
        db.execute(_LOG, [ids])
    db.execute("INSERT INTO changed_buckets SELECT thread_id, bucket FROM changed_requests")


def _rows(db: sqlite3.Connection, group: Sequence[Observation], prices: PriceList) -> Iterator[tuple[object, ...]]:
    """Yield the rows of one request: one for each model that it asked."""
    credited = requests.credited(group, partial(_main_thread_of, db))
    complete, charges = requests.most_complete(group)
    if complete.priority == Priority.SIDE_CALL:
        charges = _with_model_asked_for(db, complete, charges)
    timestamp = min((each.timestamp for each in group if each.timestamp), default=None)
    time_ms = milliseconds(timestamp)
    is_in_its_thread = credited in group and credited.priority != Priority.SIDE_CALL
    for part, charge in enumerate(charges):
        row = _Row(
            id=group[0].id,
            part=part,
            message_id=complete.message_id,
            request_id=complete.request_id,
            thread_id=credited.thread_id,
            file_id=credited.file_id,
            generation_id=credited.generation_id if is_in_its_thread else None,
            byte_offset=credited.byte_offset if is_in_its_thread else None,
            git_branch=credited.git_branch,
            skill=_first_given(each.skill for each in group),
            mcp_server=_first_given(each.mcp_server for each in group),
            effort=_first_given(each.effort for each in group),
            timestamp=timestamp,
            time_ms=time_ms,
            bucket=bucket_of(time_ms),
            has_premium=has_premium(charge),
        )
        yield row + prices.quote(charge, timestamp) + charge


def _first_given(values: Iterable[str | None]) -> str | None:
    """Return the first value that is there. A copy inside `progress` lacks some fields."""
    return next(filter(None, values), None)


def _main_thread_of(db: sqlite3.Connection, session_id: str) -> int | None:
    row = db.execute(_MAIN_THREAD, [session_id]).fetchone()
    return int(row[0]) if row else None


def _with_model_asked_for(db: sqlite3.Connection, side_call: Observation, charges: list[Charge]) -> list[Charge]:
    found = db.execute(_MODEL_OF_SIDE_CALL, {"session": side_call.session_id, "uuid": side_call.message_id}).fetchone()
    return [charge._replace(model=charge.model or found[0]) for charge in charges] if found else charges
