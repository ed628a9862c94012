"""Merge the requests on new lines with those already stored, and price them."""

import sqlite3
from collections.abc import Callable

import orjson

from tailer.store import bulk
from tailer.store.prices import Price, PriceList
from tailer.transcript.facts import Thread
from tailer.transcript.fields import milliseconds
from tailer.transcript.requests import Claim, Keyed, Request
from tailer.transcript.usage import Charge

QUARTER_HOUR_MS = 900_000

_CHARGE = ", ".join(Charge._fields)


def add(db: sqlite3.Connection, keyed: list[Keyed], prices: PriceList, thread_id: Callable[[Thread], int]) -> None:
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM requests").fetchone()
    owners = _owners(db, [key for keys, _ in keyed for key in keys])
    stored = set(owners)
    changed: dict[int, Request] = {}
    merged_into: dict[int, int] = {}

    def current(number: int) -> int:
        while number in merged_into:
            number = merged_into[number]
        return number

    for keys, request in keyed:
        matches = sorted({current(owners[key]) for key in keys if key in owners})
        number = matches[0] if matches else (last := last + 1)
        for match in matches:
            request.merge(changed.pop(match) if match in changed else _take(db, match))
        if len(matches) > 1:
            merged_into[matches[1]] = number
        changed[number] = request
        for key in keys:
            owners[key] = number

    db.executemany(
        "UPDATE request_keys SET request = ? WHERE request = ?", [(current(old), old) for old in merged_into]
    )
    new_keys = [(key, current(number)) for key, number in owners.items() if key not in stored]
    rows = [row for number, request in changed.items() for row in _rows(number, request, prices, thread_id)]
    bulk.insert(db, "INSERT OR FAIL INTO request_keys VALUES {}", new_keys)
    bulk.insert(db, "INSERT OR FAIL INTO requests VALUES {}", rows)


def _owners(db: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, int]:
    lookups = bulk.statements("SELECT key, request FROM request_keys WHERE key IN (VALUES {})", list(zip(keys)))
    return {key: number for sql, group in lookups for key, number in db.execute(sql, group)}


def _rows(
    number: int, request: Request, prices: PriceList, thread_id: Callable[[Thread], int]
) -> list[tuple[object, ...]]:
    credit, time = request.credit(), milliseconds(request.timestamp)
    shared = (
        request.message_id,
        request.request_id,
        thread_id((credit.session_id, credit.agent_id)),
        credit.file_id,
        credit.git_branch,
        request.timestamp,
        None if time is None else time // QUARTER_HOUR_MS,
        orjson.dumps([request.weight, *map(tuple, request.claims)]).decode(),
    )
    return [
        (number, part, *shared, *prices.quote(charge, request.timestamp), *charge)
        for part, charge in enumerate(request.charges)
    ]


def _take(db: sqlite3.Connection, number: int) -> Request:
    parts = db.execute(
        f"SELECT message_id, request_id, timestamp, evidence, {_CHARGE} FROM requests WHERE id = ? ORDER BY part",
        [number],
    ).fetchall()
    db.execute("DELETE FROM requests WHERE id = ?", [number])
    message_id, request_id, timestamp, evidence = parts[0][:4]
    weight, *claims = orjson.loads(evidence)
    charges = [Charge(*part[4:]) for part in parts]
    return Request(message_id, timestamp, list(map(Claim._make, claims)), tuple(weight), request_id, charges)


def stored_prices(db: sqlite3.Connection) -> PriceList:
    rows = db.execute(f"SELECT {', '.join(Price._fields)} FROM prices ORDER BY id")
    return PriceList(list(map(Price._make, rows)))


def reprice(db: sqlite3.Connection, prices: PriceList) -> None:
    """Store these prices, and apply them to all of history."""
    db.execute("DELETE FROM prices")
    db.executemany(
        f"INSERT INTO prices VALUES (?{', ?' * len(Price._fields)})",
        [(number, *price) for number, price in enumerate(prices.rows, 1)],
    )
    history = db.execute(f"SELECT id, part, timestamp, {_CHARGE} FROM requests")
    db.executemany(
        "UPDATE requests SET price_id = ?, cost_usd = ? WHERE id = ? AND part = ?",
        ((*prices.quote(Charge(*charge), time), number, part) for number, part, time, *charge in history),
    )
