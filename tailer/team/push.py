"""Make the server's replica rows equal to the local rows. After any failure, the next push compares them again."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import NamedTuple
from uuid import uuid4

from psycopg import errors

from tailer import database
from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.team import local, remote
from tailer.team.items import Call
from tailer.team.plan import Plan
from tailer.team.server import Server

log = logging.getLogger(__name__)

ATTEMPTS = 3


class Pushed(NamedTuple):
    has_changes: bool
    rows: int
    hours: int
    refusals: list[str]


def push(settings: Settings, server: Server) -> Pushed:
    database.upgrade_if_needed(settings.db, "push")
    for _ in range(ATTEMPTS):
        try:
            return _attempt(settings, server)
        except errors.SerializationFailure:
            continue
    raise TailerError("another push of this database is under way: try again once that is done")


def _attempt(settings: Settings, server: Server) -> Pushed:
    plan, token = Plan(settings, server), str(uuid4())
    client: remote.ClientDatabase | None = None  # It is set once anything is sent.
    saved: list[local.LocalHour] = []
    refusals = []
    with _read_ahead(plan.calls()) as calls:
        for call in calls:
            if client is None:
                # Save the token after the snapshot, so that a backup which has the token has all that is sent.
                # Save it before sending, so that the database knows the server's token even if the reply is lost.
                client, saved = plan.client, list(plan.hashed)
                _save(settings, saved, client.id, token)
            refusals += remote.send(server, client, token, call)
            client = client._replace(token=token)
    if client is None:
        remote.send_heartbeat(server)
    if unsaved := plan.hashed[len(saved) :]:
        _save(settings, unsaved, plan.client.id, token=None)
    if plan.was_copied:
        log.info("%s was restored or copied. It now pushes under a new id, and erases no newer rows", settings.db)
    return Pushed(has_changes=client is not None, rows=plan.rows - len(refusals), hours=plan.hours, refusals=refusals)


def _save(settings: Settings, hashed: list[local.LocalHour], client_id: str, token: str | None) -> None:
    with database.writing(settings.db, "push") as writer:
        local.save(writer, hashed, client_id, token)
        with writer.transaction():
            remembered.save(writer.db, settings)


@contextmanager
def _read_ahead(calls: Iterator[Call]) -> Iterator[Iterator[Call]]:
    """Read the calls in a thread, so that a slow network or a lock on the server does not keep the snapshot open."""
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
