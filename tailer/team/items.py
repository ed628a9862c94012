"""All that leaves the machine: flat JSON objects, each with a `kind`. A column travels only if it is named here.

hour         replaces what the server holds for that hour. It has a digest, and the number of rows that follow
request      a row of `token_usage`, with what the server needs to know another machine's copy of it
unlogged     a row of `unlogged_usage`
withdrawal   takes a session out of a store under whose id this file once pushed
withdrawn    the withdrawals are complete, as of this digest
"""

import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import orjson

from tailer.archive.chunks import zstd
from tailer.derive.tables import NO_HOUR, SLOT_MS, SLOTS_IN_HOUR
from tailer.reports import Record
from tailer.reports.usage import CLASS_COSTS, TOKENS
from tailer.team.exclusions import TeamExclusions
from tailer.transcript.fields import utc_text
from tailer.transcript.projects import last_part

EDITION = 1  # Raise it with any change to a row, so that every hour is hashed again.
LONGEST_TEXT = 200  # Characters. Ids and names are far shorter.

UNLOGGED_COLUMNS = (
    *("session_id", "source", "project", "timestamp", "model", *TOKENS),
    *("cache_creation_1h_input_tokens", "web_search_requests", "cost_usd"),
)
REQUEST_COLUMNS = (
    *("message_id", "request_id", *UNLOGGED_COLUMNS, *CLASS_COSTS, "agent_id", "git_branch", "context_tokens"),
    *("speed", "service_tier", "stop_reason", "purpose", "inference_geo", "skill", "mcp_server", "effort"),
)

_REQUESTS = f"""
    SELECT id, (SELECT owner FROM sightings WHERE id = q.id) != session_id AS is_borrowed, {", ".join(REQUEST_COLUMNS)}
    FROM placed_requests AS q WHERE {{when}} ORDER BY id, part
"""
_UNLOGGED = f"SELECT {', '.join(UNLOGGED_COLUMNS)} FROM unlogged_usage WHERE {{when}}"


class Hour(NamedTuple):
    number: int  # Since the epoch.
    digest: str  # Empty if it has no rows.
    rows: int
    packed: bytes  # A first push holds all of history in memory.

    def items(self) -> list[bytes]:
        heading = orjson.dumps({"kind": "hour", "hour": self.number, "digest": self.digest, "rows": self.rows})
        return [heading, *zstd.decompress(self.packed).splitlines()]


def read_hour(db: sqlite3.Connection, number: int, exclusions: TeamExclusions) -> Hour:
    rows = [*_requests(db, number), *_unlogged(db, number)]
    lines = sorted(_line(row) for row in rows if not exclusions.cover(row["session_id"]))
    text = b"\n".join(lines)
    return Hour(number, digest_of(text) if lines else "", len(lines), zstd.compress(text, 1))


def withdrawals(sessions: Iterable[tuple[str, str]], digest: str) -> list[bytes]:
    """Each session comes as a store's id and its own."""
    items = [{"kind": "withdrawal", "store": store, "session_id": session_id} for store, session_id in sessions]
    return list(map(orjson.dumps, [*items, {"kind": "withdrawn", "digest": digest}]))


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def _requests(db: sqlite3.Connection, hour: int) -> Iterator[Record]:
    when = "slot IS NULL" if hour == NO_HOUR else "slot BETWEEN :first AND :last"
    first_slot = hour * SLOTS_IN_HOUR
    rows = db.execute(_REQUESTS.format(when=when), {"first": first_slot, "last": first_slot + SLOTS_IN_HOUR - 1})
    for _, group in groupby(rows, itemgetter("id")):
        parts = [dict(zip(REQUEST_COLUMNS, row[2:], strict=True), is_borrowed=bool(row[1])) for row in group]
        own = parts[0]
        prompt_size = f"{own['input_tokens']} {own['cache_creation_input_tokens']} {own['cache_read_input_tokens']}"
        shared = {"prompt_size": prompt_size, "request_tokens": sum(map(_tokens, parts))}
        for part in parts:
            yield {"kind": "request", "hour": hour, **part, **shared}


def _unlogged(db: sqlite3.Connection, hour: int) -> Iterator[Record]:
    when = "timestamp IS NULL" if hour == NO_HOUR else "timestamp BETWEEN :first AND :last"
    hour_ms = SLOTS_IN_HOUR * SLOT_MS
    times = {"first": utc_text(hour * hour_ms), "last": utc_text((hour + 1) * hour_ms - 1)}
    for row in map(dict, db.execute(_UNLOGGED.format(when=when), times)):
        yield {"kind": "unlogged", "hour": hour, **row, "request_tokens": _tokens(row)}


def _tokens(row: Record) -> int:
    return sum(row[name] for name in TOKENS)


def _line(row: Record) -> bytes:
    """Nulls are left out, so a new column changes only the hours that use it."""
    row = row | {"project": last_part(row["project"] or "") or None}
    return orjson.dumps({name: _fit(value) for name, value in row.items() if value is not None})


def _fit(value: object) -> object:
    """PostgreSQL takes no NUL. Long texts that differ stay different."""
    if type(value) is not str:
        return value
    text = value.replace("\0", "\ufffd")
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…{digest_of(text.encode())}"
