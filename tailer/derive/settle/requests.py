"""`requests`: each API request once, pieced together from all its sightings, and priced.

A response is written once for each content block, again inside `progress`, and again in each fork. Two sightings
are of the same request if they share a message id, and either a request id or the size of the prompt.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import orjson

from tailer.derive.prices import PriceList
from tailer.store import bulk
from tailer.transcript.fields import milliseconds
from tailer.transcript.usage import Charge

QUARTER_HOUR_MS = 900_000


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
    git_branch: str | None
    timestamp: str | None
    charges: str


class Request(NamedTuple):
    """A row's first columns. Those of its `Charge` follow."""

    id: int
    part: int
    message_id: str
    request_id: str | None
    thread_id: int
    file_id: int
    git_branch: str | None
    timestamp: str | None
    time_ms: int | None
    quarter_hour: int | None
    price_id: int | None
    cost_usd: float | None


# Every sighting that a chain of shared keys connects with one that came or went.
_RELATED = """
    WITH RECURSIVE related (message_id, prompt_size, request_id) AS (
        SELECT message_id, prompt_size, NULL FROM changed_sightings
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
        s.message_id, s.request_id, s.prompt_size, s.git_branch, s.timestamp, s.charges
    FROM related
    CROSS JOIN sightings AS s USING (message_id, prompt_size)
    CROSS JOIN versions AS v ON v.id = s.version_id
    CROSS JOIN threads AS t ON t.id = s.thread_id
"""


def settle(db: sqlite3.Connection) -> None:
    sightings = sorted(map(Seen._make, db.execute(_RELATED)))
    db.execute("DELETE FROM requests WHERE id IN (SELECT id FROM changed_sightings WHERE is_old)")
    if sightings:
        ids = orjson.dumps([seen.id for seen in sightings]).decode()
        db.execute("DELETE FROM requests WHERE id IN (SELECT value FROM json_each(?))", [ids])
        prices = PriceList.stored(db)
        rows = [row for group in _same_requests(sightings) for row in _rows(group, prices)]
        bulk.insert(db, "requests", Request._fields + Charge._fields, rows)


def reprice(db: sqlite3.Connection, prices: PriceList) -> None:
    """Store these prices, and apply them to all of history."""
    prices.store(db)
    history = db.execute(f"SELECT id, part, timestamp, {', '.join(Charge._fields)} FROM requests")
    db.executemany(
        "UPDATE requests SET price_id = ?, cost_usd = ? WHERE id = ? AND part = ?",
        ((*prices.quote(Charge(*charge), time), number, part) for number, part, time, *charge in history),
    )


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


def _rows(group: list[Seen], prices: PriceList) -> Iterator[tuple[object, ...]]:
    credited = _credited(group)
    fullest, charges = _fullest(group)
    timestamp = min((seen.timestamp for seen in group if seen.timestamp), default=None)
    time_ms = milliseconds(timestamp)
    for part, charge in enumerate(charges):
        price_id, cost_usd = prices.quote(charge, timestamp)
        request = Request(
            id=group[0].id,
            part=part,
            message_id=fullest.message_id,
            request_id=fullest.request_id,
            thread_id=credited.thread_id,
            file_id=credited.file_id,
            git_branch=credited.git_branch,
            timestamp=timestamp,
            time_ms=time_ms,
            quarter_hour=None if time_ms is None else time_ms // QUARTER_HOUR_MS,
            price_id=price_id,
            cost_usd=cost_usd,
        )
        yield request + charge


def _credited(group: list[Seen]) -> Seen:
    """The best sighting in the session whose file was discovered first."""
    best = group[0]
    for seen in group:
        if seen.session_id == best.session_id and seen.standing < best.standing:
            best = seen
    return best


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
