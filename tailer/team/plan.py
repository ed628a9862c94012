"""Work out what a push would send. This changes nothing on either side."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from uuid import uuid4

import orjson

from tailer import database
from tailer.archive import forgotten, redactions
from tailer.config import Settings
from tailer.team import items, local, remote
from tailer.team.exclusions import TeamExclusions
from tailer.team.items import Call, in_calls
from tailer.team.remote import Store
from tailer.team.server import Server
from tailer.transcript.masking import Mask

log = logging.getLogger(__name__)


class Plan:
    """Its attributes are filled in as `calls` is read. With no server, it is that of a first push."""

    def __init__(self, settings: Settings, server: Server | None) -> None:
        self._settings, self._server = settings, server
        self.store = Store("")
        self.is_copy = False  # This file was restored or cloned, and takes a new id.
        self.hashed: list[local.MarkedHour] = []  # Worth saving for the next push.
        self.rows = self.hours = 0

    def calls(self) -> Iterator[Call]:
        return in_calls(self._groups())

    def _groups(self) -> Iterator[list[bytes]]:
        server, team = self._server, self._settings.team
        # Before the snapshot. If another push gets in between, ours is refused, and cannot put older rows over newer.
        stores = remote.stores(server) if server else []
        with database.reading(self._settings.db) as db:
            exclusions = TeamExclusions(db, team.exclude if team else ())
            rules = items.digest_of(orjson.dumps([items.EDITION, ascii(exclusions.spellings)]))
            marked = local.hours(db, rules)
            self.store, former_ids = _own_store(db, stores)
            self.is_copy = bool(former_ids) and self.store.token is None

            theirs: Mapping[int, str] = {}
            if server:
                theirs = remote.digests(
                    server, self.store, {hour.number: hour.digest for hour in marked if hour.digest}
                )
                yield _changes_to_former_ids(db, server, self.store, former_ids, exclusions, rules)
            for hour in self._hours_that_differ(db, marked, theirs, exclusions):
                self.hours += 1
                self.rows += len(hour.rows)
                yield hour.items()

    def _hours_that_differ(
        self,
        db: sqlite3.Connection,
        marked: Sequence[local.MarkedHour],
        theirs: Mapping[int, str],
        exclusions: TeamExclusions,
    ) -> Iterator[items.Hour]:
        for number in sorted(theirs.keys() - {known.number for known in marked}):
            yield items.Hour(number, digest="", rows=[])
        for known in marked:
            their_digest = theirs.get(known.number, "")
            if known.digest != their_digest:
                hour = items.read_hour(db, known.number, exclusions)
                if hour.digest != known.digest:
                    self.hashed.append(known._replace(digest=hour.digest))
                if hour.digest != their_digest:
                    yield hour


def _own_store(db: sqlite3.Connection, stores: Sequence[Store]) -> tuple[Store, set[str]]:
    """The one whose token this file knows, and the ids of those that have moved on without it."""
    known_ids = local.store_ids(db)
    ids_there = {store.id for store in stores}
    own = next((store for store in stores if store.token and local.knows_token(db, store.token)), None)
    if own is None:
        # An id that was saved is used again, in case the call that would have made its store is still on its way.
        own = Store(min(known_ids - ids_there, default=str(uuid4())))
    return own, (known_ids & ids_there) - {own.id}


def _changes_to_former_ids(
    db: sqlite3.Connection, server: Server, store: Store, former_ids: set[str], exclusions: TeamExclusions, rules: str
) -> list[bytes]:
    """The items to send. There are none if nothing was forgotten, redacted or excluded since they were last sent."""
    if not former_ids:
        return []
    mask = redactions.mask(db)
    digest = items.digest_of(orjson.dumps([rules, forgotten.count(db), len(mask.redactions), sorted(former_ids)]))
    if digest == store.withdrawn:
        return []
    withdrawals = [
        items.withdrawal(store_id, session_id)
        for store_id, session_id in remote.sessions_in(server, former_ids)
        if forgotten.has_session(db, session_id) or exclusions.cover(session_id)
    ]
    masked_names = _masked_names(server, former_ids, mask)
    if masked_names and not remote.can_mask_names(server):
        log.warning("the team store still has a redacted name: an administrator runs `tailer team init`; then push")
        return withdrawals
    return [*withdrawals, *masked_names, items.withdrawn(digest)]


def _masked_names(server: Server, former_ids: set[str], mask: Mask) -> list[bytes]:
    found = []
    for store_id, name in remote.names_in(server, former_ids) if mask.redactions else ():
        masked = mask.over(name.encode()).decode()
        if masked != name:
            found.append(items.redaction(store_id, name, masked))
    return found
