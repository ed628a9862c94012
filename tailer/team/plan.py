"""Compute what a push would send. This changes nothing on either side."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from uuid import uuid4

import orjson

from tailer import database
from tailer.config import Settings, remembered
from tailer.reports.coverage import excluded_sessions
from tailer.sources.masking import Mask
from tailer.sources.patterns import Patterns
from tailer.store.archive import catalog, forgotten, redactions
from tailer.store.archive.excluded import known_checkouts
from tailer.team import items, local, remote
from tailer.team.items import Call, in_calls
from tailer.team.remote import ClientDatabase
from tailer.team.server import Server


class Plan:
    """The contents of one push, or of a first push if there is no server. Reading `calls` fills in the attributes."""

    def __init__(self, settings: Settings, server: Server | None) -> None:
        self._settings, self._server = settings, server
        self.client = ClientDatabase("")
        self.was_copied = False  # The database was restored or cloned, and takes a new id.
        self.hashed: list[local.LocalHour] = []  # New digests, to be saved for the next push.
        self.rows = self.hours = 0

    def calls(self) -> Iterator[Call]:
        return in_calls(self._groups())

    def _groups(self) -> Iterator[list[bytes]]:
        server = self._server
        # Ask before the snapshot. If another push comes in between, ours is refused, so it cannot overwrite newer rows.
        clients = remote.clients(server) if server else []
        with database.reading(self._settings.db) as db:
            patterns = _exclusions(db, self._settings)
            # Each machine pushes its own sessions, under its own exclusions. A private one pushes none.
            of_others = catalog.sessions_of_other_machines(db)
            excluded = excluded_sessions(db, patterns) | of_others
            rules = _digest_of_rules(patterns)
            ours = local.hours(db, rules)
            self.client, former_ids = _own_client(db, clients)
            self.was_copied = bool(former_ids) and self.client.token is None

            theirs: Mapping[int, str] = {}
            if server:
                theirs = remote.digests(server, self.client, {hour.number: hour.digest for hour in ours if hour.digest})
                yield _changes_to_former_ids(db, server, self.client, former_ids, excluded, rules)
            for hour in self._hours_that_differ(db, ours, theirs, excluded):
                self.hours += 1
                self.rows += len(hour.rows)
                yield hour.items()

    def _hours_that_differ(
        self,
        db: sqlite3.Connection,
        ours: Sequence[local.LocalHour],
        theirs: Mapping[int, str],
        excluded: set[str],
    ) -> Iterator[items.Hour]:
        for number in sorted(theirs.keys() - {known.number for known in ours}):
            yield items.Hour(number, digest="", rows=[])
        for known in ours:
            their_digest = theirs.get(known.number, "")
            if known.digest != their_digest:
                hour = items.read_hour(db, known.number, excluded)
                if hour.digest != known.digest:
                    self.hashed.append(known._replace(digest=hour.digest))
                if hour.digest != their_digest:
                    yield hour


def _exclusions(db: sqlite3.Connection, settings: Settings) -> Patterns:
    """Return what is not sent: what `[team] exclude` covers, and what was stored before `exclude` covered it."""
    settings = remembered.completed(db, settings)
    of_team = settings.team.exclude if settings.team else None
    return Patterns([*(settings.exclude or ()), *(of_team or ())], settings.project_folders, known_checkouts(db))


def _digest_of_rules(patterns: Patterns) -> str:
    """Return a digest of all that decides which rows an hour has. `[projects]` counts only if something is excluded."""
    project_folders = patterns.project_folders if patterns.patterns else []
    covered = [*sorted(patterns.spellings), *patterns.parts]
    return items.digest_of(orjson.dumps([items.ROW_FORMAT, ascii([covered, project_folders])]))


def _own_client(db: sqlite3.Connection, clients: Sequence[ClientDatabase]) -> tuple[ClientDatabase, set[str]]:
    """Return the client database whose token this file knows, and this file's former ids."""
    known_ids = local.client_ids(db)
    ids_there = {client.id for client in clients}
    own = next((client for client in clients if client.token and local.knows_token(db, client.token)), None)
    if own is None:
        # Reuse a saved id, because the call that registers it may still be on its way to the server.
        own = ClientDatabase(min(known_ids - ids_there, default=str(uuid4())))
    return own, (known_ids & ids_there) - {own.id}


def _changes_to_former_ids(
    db: sqlite3.Connection,
    server: Server,
    client: ClientDatabase,
    former_ids: set[str],
    excluded: set[str],
    rules: str,
) -> list[bytes]:
    """Return the changes that apply `forget`, `redact` and `exclude` to the rows pushed under former ids.

    A restored database no longer pushes under those ids, so nothing else would change those rows. There are no changes
    if nothing was forgotten, redacted or excluded since they were last sent.
    """
    if not former_ids:
        return []
    mask = redactions.mask(db)
    reasons = [rules, sorted(forgotten.sessions(db).items()), len(mask.redactions), sorted(former_ids)]
    digest = items.digest_of(orjson.dumps(reasons))
    if digest == client.withdrawn:
        return []
    withdrawals = [
        items.withdrawal(client_id, session_id)
        for client_id, session_id in remote.sessions_in(server, former_ids)
        if forgotten.has_session(db, session_id) or session_id in excluded
    ]
    return [*withdrawals, *_masked_names(server, former_ids, mask), items.withdrawn(digest)]


def _masked_names(server: Server, former_ids: set[str], mask: Mask) -> Iterator[bytes]:
    for client_id, name in remote.names_in(server, former_ids) if mask.redactions else ():
        masked = mask.over(name.encode()).decode()
        if masked != name:
            yield items.redaction(client_id, name, masked)
