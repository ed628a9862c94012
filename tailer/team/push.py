"""Make the server's copy of this file equal to it. A push keeps no place: after any failure, the next compares anew."""

import logging
from typing import NamedTuple
from uuid import uuid4

from psycopg import errors

from tailer import database
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.team import memory, remote
from tailer.team.plan import Plan, plan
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
            return _carry_out(plan(settings, server), settings, server)
        except errors.SerializationFailure:
            continue
    raise TailerError("another push of this database is under way: try again once that is done")


def _carry_out(planned: Plan, settings: Settings, server: Server) -> Pushed:
    store = planned.store
    token = str(uuid4()) if planned.has_news else None
    if token or planned.hashed:
        # After the rows were read: a backup that holds this token also holds all that is sent with it.
        # And before it is sent: if the reply is lost, the file still knows the server's token.
        with database.writing(settings.db, "push") as writer:
            memory.save(writer, planned.hashed, planned.rules, store.id, token)

    refusals = []
    if token:
        for call in planned.calls():
            refusals += remote.send(server, store, token, call)
            store = store._replace(token=token)
    else:
        remote.report_in(server)
    if planned.is_copy:
        log.info("%s was restored or copied. It now pushes under a new id, and erases no newer rows", settings.db)
    return Pushed(planned.has_news, planned.rows - len(refusals), len(planned.hours), refusals)
