"""Build the items that leave the machine, and split them into calls. An item is a row or a change, as flat JSON.

A row comes from `token_usage` or `unlogged_usage`, with the fields that the server needs for deduplication.
A column is sent only if it is named here. A change has a `kind`:

    begin, end   drop what the server holds for an hour, and say that its new rows have all come
    withdrawal   removes a session from the rows that this database pushed under a former id
    redaction    masks a name in those rows
    withdrawn    the withdrawals and redactions are complete, as of this digest
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from itertools import groupby
from typing import NamedTuple

import orjson

from tailer.derive.rules.buckets import BUCKETS_IN_HOUR, HOUR_MS, NO_HOUR
from tailer.reports.statement import AnyRow
from tailer.reports.usage.totals import CLASS_COSTS, TOKENS
from tailer.sources.projects import last_part
from tailer.store.archive import pruned
from tailer.store.archive.chunks import zstd
from tailer.system.times import utc_text

ROW_FORMAT = 1  # Raise it with any change to a row, so that every hour is hashed again.
LONGEST_ROW = 4096  # Bytes. A real row has about 700. In a longer row, each text is cut to LONGEST_TEXT.
LONGEST_TEXT = 200  # Characters.

UNLOGGED_COLUMNS = (
    *("session_id", "source", "project", "timestamp", "model", *TOKENS),
    *("cache_creation_1h_input_tokens", "web_search_requests", "cost_usd"),
)
REQUEST_COLUMNS = (
    *("message_id", "request_id", *UNLOGGED_COLUMNS, *CLASS_COSTS, "agent_id", "git_branch", "context_tokens"),
    *("speed", "service_tier", "stop_reason", "purpose", "inference_geo", "skill", "mcp_server", "effort"),
)

_TOKENS = f"{' + '.join(TOKENS)} AS request_tokens"
_REQUESTS = f"""
    SELECT
        id, :hour AS hour, {", ".join(REQUEST_COLUMNS)}, {_TOKENS},
        (SELECT 1 FROM usage_observations WHERE id = q.id AND owner != q.session_id) AS is_borrowed
    FROM requests_with_project AS q WHERE {{when}} ORDER BY id, part
"""
_UNLOGGED = f"""
    SELECT :hour AS hour, 1 AS is_unlogged, {", ".join(UNLOGGED_COLUMNS)}, {_TOKENS} FROM unlogged_usage WHERE {{when}}
"""

ENOUGH_ITEMS = 1000  # A call is sent once it has these, so that the server starts early.
MOST_ITEMS = 5000  # This and MOST_BYTES are half of the server's limits.
MOST_BYTES = 4 * 2**20


class SessionRow(NamedTuple):
    session_id: str | None
    line: bytes


class Change(bytes):
    """An item that is not a row."""


class Hour(NamedTuple):
    number: int  # Since the epoch.
    digest: str  # Empty if it has no rows.
    rows: list[bytes]

    def items(self) -> list[bytes]:
        return [_change("begin", hour=self.number, digest=self.digest), *self.rows, _change("end", hour=self.number)]


def read_hour(db: sqlite3.Connection, number: int, excluded: Collection[str]) -> Hour:
    rows = rows_of_hour(db, number)
    rows += _rows_of_pruned_sessions(db, number, rows)
    lines = sorted(row.line for row in rows if row.session_id not in excluded)
    return Hour(number, digest_of(b"".join(lines)) if lines else "", lines)


def rows_of_hour(db: sqlite3.Connection, number: int) -> list[SessionRow]:
    return [SessionRow(row.get("session_id"), _line(row)) for row in (*_requests(db, number), *_unlogged(db, number))]


def _rows_of_pruned_sessions(db: sqlite3.Connection, number: int, stored: Sequence[SessionRow]) -> list[SessionRow]:
    """Return the kept rows, without those of a session that was read again, or of a request that a fork took over."""
    kept = pruned.usage_in(db, number)
    if not kept:
        return []
    stored_ids = {row.session_id for row in stored}
    sender_of = {_request_of(row.line): row.session_id for row in stored}
    rows: list[SessionRow] = []
    for session_id, line in kept:
        if session_id in stored_ids:
            continue
        request = _request_of(line)
        sender = sender_of.setdefault(request, session_id) if request else session_id
        if sender == session_id:
            rows.append(SessionRow(session_id, line))
    return rows


def _request_of(line: bytes) -> tuple[str, str] | None:
    row = orjson.loads(line)
    return None if row.get("is_unlogged") else (row["message_id"], row["prompt_size"])


def withdrawal(client_id: str, session_id: str) -> bytes:
    return _change("withdrawal", store=client_id, session_id=session_id)


def redaction(client_id: str, name: str, masked: str) -> bytes:
    return _change("redaction", store=client_id, digest=sha256(name.encode()).hexdigest(), masked=masked)


def withdrawn(digest: str) -> bytes:
    return _change("withdrawn", digest=digest)


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def _change(kind: str, **fields: object) -> Change:
    return Change(orjson.dumps({"kind": kind, **fields}))


def _requests(db: sqlite3.Connection, hour: int) -> Iterator[AnyRow]:
    first_bucket = hour * BUCKETS_IN_HOUR
    when = "bucket IS NULL" if hour == NO_HOUR else "bucket BETWEEN :first AND :last"
    limits = {"hour": hour, "first": first_bucket, "last": first_bucket + BUCKETS_IN_HOUR - 1}
    rows = _without_nulls(db.execute(_REQUESTS.format(when=when), limits))
    for _, group in groupby(rows, lambda row: row.pop("id")):
        parts = list(group)
        own = parts[0]
        prompt_size = f"{own['input_tokens']} {own['cache_creation_input_tokens']} {own['cache_read_input_tokens']}"
        request_tokens = sum(part["request_tokens"] for part in parts)
        for part in parts:
            part.update(prompt_size=prompt_size, request_tokens=request_tokens)
            yield part


def _unlogged(db: sqlite3.Connection, hour: int) -> Iterator[AnyRow]:
    when = "timestamp IS NULL" if hour == NO_HOUR else "timestamp BETWEEN :first AND :last"
    limits = {"hour": hour, "first": utc_text(hour * HOUR_MS), "last": utc_text((hour + 1) * HOUR_MS - 1)}
    return _without_nulls(db.execute(_UNLOGGED.format(when=when), limits))


def _without_nulls(rows: sqlite3.Cursor) -> Iterator[AnyRow]:
    """Yield each row without its NULLs, so that a new column changes only the digests of the hours that use it."""
    names = [name for name, *_ in rows.description]
    for row in rows:
        yield {name: value for name, value in zip(names, row, strict=True) if value is not None}


def _line(row: AnyRow) -> bytes:
    if "project" in row:
        row["project"] = _name_of_project(row["project"])
    line = orjson.dumps(row)
    if len(line) > LONGEST_ROW or b"\\u0000" in line:
        return orjson.dumps({name: _fit(value) if type(value) is str else value for name, value in row.items()})
    return line


@cache
def _name_of_project(path: str) -> str | None:
    return last_part(path) or None


def _fit(text: str) -> str:
    """Replace NULs, which PostgreSQL refuses, and shorten a long text. Long texts that differ stay different."""
    text = text.replace("\0", "\ufffd")
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…{digest_of(text.encode())}"


class Call(NamedTuple):
    changes: list[bytes]
    packed_rows: bytes  # Compressed, because a first push may hold the whole history in memory.

    def rows(self) -> list[bytes]:
        return zstd.decompress(self.packed_rows).splitlines()


def in_calls(groups: Iterable[Sequence[bytes]]) -> Iterator[Call]:
    """Yield calls of a size that the server accepts.

    A group is split only if it is too large for one call. So readers normally see all of an hour's old rows, or all of
    its new ones.
    """
    items: list[bytes] = []
    size = 0
    for piece in _pieces(groups):
        piece_size = sum(map(len, piece))
        if len(items) >= ENOUGH_ITEMS or not _fits(len(items) + len(piece), size + piece_size):
            yield _call(items)
            items, size = [], 0
        items += piece
        size += piece_size
    if items:
        yield _call(items)


def _pieces(groups: Iterable[Sequence[bytes]]) -> Iterator[Sequence[bytes]]:
    for group in groups:
        if _fits(len(group), sum(map(len, group))):
            yield group
        else:
            yield from ([item] for item in group)


def _fits(count: int, size: int) -> bool:
    return count <= MOST_ITEMS and size <= MOST_BYTES


def _call(items: Sequence[bytes]) -> Call:
    changes = [item for item in items if isinstance(item, Change)]
    rows = [item for item in items if not isinstance(item, Change)]
    return Call(list(changes), zstd.compress(b"\n".join(rows), 1))
