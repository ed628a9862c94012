"""Work out what a push would send. This changes nothing on either side."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple
from uuid import uuid4

import orjson

from tailer import database
from tailer.archive import forgotten
from tailer.config import Settings
from tailer.team import items, memory, remote
from tailer.team.exclusions import TeamExclusions
from tailer.team.remote import Store
from tailer.team.server import Server

CALL_ITEMS = 5000  # Half of what the server takes, as is the next.
CALL_BYTES = 4 * 2**20


class Plan(NamedTuple):
    store: Store
    is_copy: bool  # This file was restored or cloned, and takes a new id.
    withdrawals: list[bytes]
    hours: list[items.Hour]
    hashed: list[memory.MarkedHour]  # Worth saving for the next push, with the next.
    rules: str

    @property
    def rows(self) -> int:
        return sum(hour.rows for hour in self.hours)

    @property
    def has_news(self) -> bool:
        return bool(self.withdrawals or self.hours)

    def calls(self) -> Iterator[list[bytes]]:
        """An hour is split only if it fits in no call, so readers see its old rows or its new."""
        call: list[bytes] = []
        size = 0
        for group in self._groups():
            is_whole = _fits(len(group), sum(map(len, group)))
            for piece in [group] if is_whole else [[item] for item in group]:
                piece_size = sum(map(len, piece))
                if call and not _fits(len(call) + len(piece), size + piece_size):
                    yield call
                    call, size = [], 0
                call += piece
                size += piece_size
        if call:
            yield call

    def _groups(self) -> Iterator[list[bytes]]:
        yield self.withdrawals
        for hour in self.hours:
            yield hour.items()


def plan(settings: Settings, server: Server | None) -> Plan:
    """With no server, that of a first push."""
    # Before the snapshot. If another push gets in between, ours is refused, and cannot put older rows over newer.
    stores = remote.stores(server) if server else []
    with database.reading(settings.db) as db:
        exclusions = TeamExclusions(db, settings.team.exclude if settings.team else ())
        rules = items.digest_of(orjson.dumps([items.EDITION, ascii(exclusions.spellings)]))
        read_hour = cache(lambda number: items.read_hour(db, number, exclusions))

        marked = memory.hours(db, rules)
        hashed = [hour._replace(digest=read_hour(hour.number).digest) for hour in marked if hour.digest is None]
        digests = {hour.number: hour.digest for hour in [*marked, *hashed] if hour.digest}

        store, former_ids = _own_store(db, stores)
        differing = remote.hours_that_differ(server, store, digests) if server else sorted(digests)
        return Plan(
            store=store,
            is_copy=bool(former_ids) and store.token is None,
            withdrawals=_withdrawals(db, server, store, former_ids, exclusions, rules) if server else [],
            hours=list(map(read_hour, differing)),
            hashed=hashed,
            rules=rules,
        )


def _own_store(db: sqlite3.Connection, stores: Sequence[Store]) -> tuple[Store, set[str]]:
    """The one whose token this file knows, and the ids of those that have moved on without it."""
    known_ids = memory.store_ids(db)
    ids_there = {store.id for store in stores}
    own = next((store for store in stores if store.token and memory.knows_token(db, store.token)), None)
    if own is None:
        # An id that was saved is used again, in case the call that would have made its store is still on its way.
        own = Store(min(known_ids - ids_there, default=str(uuid4())))
    return own, (known_ids & ids_there) - {own.id}


def _withdrawals(
    db: sqlite3.Connection, server: Server, store: Store, former_ids: set[str], exclusions: TeamExclusions, rules: str
) -> list[bytes]:
    """Nothing else would take what is forgotten or excluded out of a store that no file pushes to any more."""
    if not former_ids:
        return []
    digest = items.digest_of(orjson.dumps([rules, forgotten.count(db), sorted(former_ids)]))
    if digest == store.withdrawn:
        return []
    unwanted = [
        (store_id, session_id)
        for store_id, session_id in remote.sessions_in(server, former_ids)
        if forgotten.has_session(db, session_id) or exclusions.cover(session_id)
    ]
    return items.withdrawals(unwanted, digest)


def _fits(count: int, size: int) -> bool:
    return count <= CALL_ITEMS and size <= CALL_BYTES
