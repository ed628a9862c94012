"""Make the server's copy of this file equal to it. A push keeps no place: after any failure, the next compares anew."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import NamedTuple
from uuid import uuid4

from psycopg import errors

from tailer import database
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.team import local, remote
from tailer.team.items import Call
from tailer.team.plan import Plan
from tailer.team.server import Server

log = logging.getLogger(__name__)

ATTEMPTS = 3


class Pushed(NamedTuple):
    has_news: bool
    rows: int
    hours: int
    refusals: list[str]


def push(settings: Settings, server: Server) -> Pushed:
    database.upgrade_if_older(settings.db, "push")
    for _ in range(ATTEMPTS):
        try:
            return _attempt(settings, server)
        except errors.SerializationFailure:
            continue
    raise TailerError("another push of this database is under way: try again once that is done")


def _attempt(settings: Settings, server: Server) -> Pushed:
    plan, token = Plan(settings, server), str(uuid4())
    store: remote.Store | None = None  # As the server has it, once anything is sent.
    saved: list[local.MarkedHour] = []
    refusals = []
    with _read_ahead(plan.calls()) as calls:
        for call in calls:
            if store is None:
                # After the snapshot was taken: a backup that holds this token also holds all that is sent with it.
                # And before it is sent: if the reply is lost, the file still knows the server's token.
                store, saved = plan.store, list(plan.hashed)
                _save(settings, saved, store.id, token)
            refusals += remote.send(server, store, token, call)
            store = store._replace(token=token)
    if store is None:
        remote.report_in(server)
    if unsaved := plan.hashed[len(saved) :]:
        _save(settings, unsaved, plan.store.id, token=None)
    if plan.is_copy:
        log.info("%s was restored or copied. It now pushes under a new id, and erases no newer rows", settings.db)
    return Pushed(has_news=store is not None, rows=plan.rows - len(refusals), hours=plan.hours, refusals=refusals)


def _save(settings: Settings, hashed: list[local.MarkedHour], store_id: str, token: str | None) -> None:
    with database.writing(settings.db, "push") as writer:
        local.save(writer, hashed, store_id, token)


@contextmanager
def _read_ahead(calls: Iterator[Call]) -> Iterator[Iterator[Call]]:
    """The file is read while the server works, and its snapshot is not kept open by a slow network or a lock."""
    queue: SimpleQueue[Call | None] = SimpleQueue()

    def read() -> None:
        try:
            for call in calls:
                queue.put(call)
        finally:
            queue.put(None)

    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(read)
        yield iter(queue.get, None)
        reading.result()
