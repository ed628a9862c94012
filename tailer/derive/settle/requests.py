"""`requests`: each API request once, pieced together from all its sightings, and priced.

A response is written once for each content block, again inside `progress`, and again in each fork. Two sightings
are of the same request if they share a message id, and either a request id or the size of the prompt.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import orjson

from tailer.derive.slots import slot_of
from tailer.derive.tables import Standing
from tailer.pricing.prices import PriceList, has_premium, price_factor
from tailer.store import bulk
from tailer.transcript.fields import milliseconds
from tailer.transcript.usage import Charge


class Seen(NamedTuple):
    """A stored sighting. These sort in the order of discovery."""

    file_id: int
    version_id: int
    byte_offset: int
    id: int
    thread_id: int
    session_id: str | None
    standing: int
    message_id: str
    request_id: str | None
    prompt_size: str
    owner: str | None
    git_branch: str | None
    timestamp: str | None
    charges: str
    skill: str | None
    mcp_server: str | None
    effort: str | None


class Request(NamedTuple):
    """A row's first columns. Those of its `Charge` follow."""

    id: int
    part: int
    message_id: str
    request_id: str | None
    thread_id: int
    file_id: int
    version_id: int | None
    byte_offset: int | None
    git_branch: str | None
    skill: str | None
    mcp_server: str | None
    effort: str | None
    timestamp: str | None
    time_ms: int | None
    slot: int | None
    price_id: int | None
    cost_usd: float | None
    price_factor: float
    has_premium: bool


# Every sighting that a chain of shared keys connects with one that came or went, or whose owner did.
_RELATED = """
    WITH RECURSIVE related (message_id, prompt_size, request_id) AS (
        SELECT message_id, prompt_size, NULL FROM changed_sightings
        UNION
        SELECT message_id, prompt_size, NULL FROM sightings WHERE owner IN (SELECT session_id FROM changed_sessions)
        UNION
        SELECT message_id, NULL, request_id FROM changed_sightings WHERE request_id IS NOT NULL
        UNION
        SELECT s.message_id, NULL, s.request_id FROM related CROSS JOIN sightings AS s USING (message_id, prompt_size)
        WHERE s.request_id IS NOT NULL
        UNION
        SELECT s.message_id, s.prompt_size, NULL FROM related CROSS JOIN sightings AS s USING (message_id, request_id)
    )
    SELECT
        v.file_id, s.version_id, s.byte_offset, s.id, s.thread_id, t.session_id, s.standing,
        s.message_id, s.request_id, s.prompt_size, s.owner, s.git_branch, s.timestamp, s.charges,
        s.skill, s.mcp_server, s.effort
    FROM related
    CROSS JOIN sightings AS s USING (message_id, prompt_size)
    CROSS JOIN versions AS v ON v.id = s.version_id
    CROSS JOIN threads AS t ON t.id = s.thread_id
"""
_IS_AFFECTED = "id IN (SELECT value FROM json_each(?) UNION ALL SELECT id FROM changed_sightings WHERE is_old)"
_NOTE = f"""
    INSERT INTO changed_requests
    SELECT thread_id, slot, model, min(coalesce(timestamp, '')), max(has_premium)
    FROM requests WHERE {_IS_AFFECTED} GROUP BY 1, 2, 3
"""
_MAIN_THREAD = """
    SELECT id FROM threads CROSS JOIN facts ON thread_id = id AND name = 'version_id'
    WHERE session_id = ? AND agent_id IS NULL
"""
# A side call is a chain of lines. The last has the counts, and the first the model.
_MODEL_OF_SIDE_CALL = """
    WITH RECURSIVE chain (thread_id, parent_uuid, model) AS (
        SELECT thread_id, parent_uuid, NULL FROM threads AS t CROSS JOIN records ON thread_id = t.id
        WHERE t.session_id IS :session AND uuid = :uuid
        UNION
        SELECT r.thread_id, r.parent_uuid, json_extract(r.extra, '$.attachment.sent.model')
        FROM chain CROSS JOIN records AS r ON r.thread_id = chain.thread_id AND r.uuid = chain.parent_uuid
        WHERE chain.model IS NULL LIMIT 100
    )
    SELECT model FROM chain WHERE typeof(model) = 'text'
"""


def settle(db: sqlite3.Connection) -> None:
    sightings = sorted(map(Seen._make, db.execute(_RELATED)))
    ids = orjson.dumps([seen.id for seen in sightings]).decode()
    db.execute(_NOTE, [ids])
    db.execute(f"DELETE FROM requests WHERE {_IS_AFFECTED}", [ids])
    if sightings:
        prices = PriceList.stored(db)
        rows = [row for group in _same_requests(sightings) for row in _rows(db, group, prices)]
        bulk.insert(db, "requests", Request._fields + Charge._fields, rows)
        db.execute(_NOTE, [ids])


def _same_requests(sightings: Sequence[Seen]) -> Iterable[list[Seen]]:
    """Group by prompt, and join the groups that a request id connects. Each keeps the order given."""
    joined_to: dict[tuple[str, str], tuple[str, str]] = {}

    def group_of(seen: Seen) -> tuple[str, str]:
        group = seen.message_id, seen.prompt_size
        while group in joined_to:
            group = joined_to[group]
        return group

    first_with_id: dict[tuple[str, str], Seen] = {}
    for seen in sightings:
        if seen.request_id:
            first = first_with_id.setdefault((seen.message_id, seen.request_id), seen)
            if first.prompt_size != seen.prompt_size and group_of(first) != group_of(seen):
                joined_to[group_of(seen)] = group_of(first)
    groups = defaultdict(list)
    for seen in sightings:
        groups[group_of(seen)].append(seen)
    return groups.values()


def _rows(db: sqlite3.Connection, group: list[Seen], prices: PriceList) -> Iterator[tuple[object, ...]]:
    credited = _credited(db, group)
    fullest, charges = _fullest(group)
    if fullest.standing == Standing.SIDE_CALL:
        charges = _with_model_asked_for(db, fullest, charges)
    timestamp = min((seen.timestamp for seen in group if seen.timestamp), default=None)
    time_ms = milliseconds(timestamp)
    is_in_its_thread = credited in group and credited.standing != Standing.SIDE_CALL
    for part, charge in enumerate(charges):
        price_id, cost_usd = prices.quote(charge, timestamp)
        request = Request(
            id=group[0].id,
            part=part,
            message_id=fullest.message_id,
            request_id=fullest.request_id,
            thread_id=credited.thread_id,
            file_id=credited.file_id,
            version_id=credited.version_id if is_in_its_thread else None,
            byte_offset=credited.byte_offset if is_in_its_thread else None,
            git_branch=credited.git_branch,
            skill=_first(seen.skill for seen in group),
            mcp_server=_first(seen.mcp_server for seen in group),
            effort=_first(seen.effort for seen in group),
            timestamp=timestamp,
            time_ms=time_ms,
            slot=slot_of(time_ms),
            price_id=price_id,
            cost_usd=cost_usd,
            price_factor=price_factor(charge),
            has_premium=has_premium(charge),
        )
        yield request + charge


def _first(values: Iterable[str | None]) -> str | None:
    """A copy inside `progress` lacks some fields."""
    return next(filter(None, values), None)


def _credited(db: sqlite3.Connection, group: list[Seen]) -> Seen:
    """The best sighting in the session that the copies name, if we have it. Else in the one discovered first."""
    session_id = group[0].session_id
    copy = next((seen for seen in group if seen.owner), None)
    if copy and (found := db.execute(_MAIN_THREAD, [copy.owner]).fetchone()):
        session_id = copy.owner
        if all(seen.session_id != session_id for seen in group):  # Its file lost the line, or is not read that far yet.
            (owners_thread_id,) = found
            return copy._replace(thread_id=owners_thread_id)
    return min((seen for seen in group if seen.session_id == session_id), key=attrgetter("standing"))


def _with_model_asked_for(db: sqlite3.Connection, side_call: Seen, charges: list[Charge]) -> list[Charge]:
    found = db.execute(_MODEL_OF_SIDE_CALL, {"session": side_call.session_id, "uuid": side_call.message_id}).fetchone()
    return [charge._replace(model=charge.model or found[0]) for charge in charges] if found else charges


def _fullest(group: list[Seen]) -> tuple[Seen, list[Charge]]:
    """The one with the most tokens. Then the best standing, the earliest file, and the last line in it."""
    if len(group) == 1:
        return group[0], _decode(group[0].charges)
    decoded = {text: _decode(text) for text in {seen.charges for seen in group}}
    tokens = {text: sum(charge.tokens for charge in charges) for text, charges in decoded.items()}
    fullest = max(
        group, key=lambda seen: (tokens[seen.charges], -seen.standing, -seen.file_id, seen.version_id, seen.byte_offset)
    )
    return fullest, decoded[fullest.charges]


def _decode(charges: str) -> list[Charge]:
    return [Charge(*fields) for fields in orjson.loads(charges)]
