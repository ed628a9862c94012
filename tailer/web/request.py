"""Define what a page is given: one snapshot of the database, and the arguments in the address."""

import re
import sqlite3
from collections.abc import Collection

from datasette.utils import tilde_decode
from datasette.utils.asgi import Request

from tailer.config import Settings
from tailer.display.formatting import local_time
from tailer.errors import TailerError
from tailer.reports import ResultRow, sessions, threads
from tailer.reports.filters import Filters, parse_filters
from tailer.reports.names import all_projects, find_session_id
from tailer.transcript.fields import utc_text
from tailer.web.links import Links


class NotFound(TailerError):
    """The address names a session, subagent or node that does not exist."""


class PageRequest:
    def __init__(self, db: sqlite3.Connection, settings: Settings, request: Request, prefix: str) -> None:
        self.db = db
        self.settings = settings
        typed = {name: request.args[name].replace("\0", " ").strip() for name in request.args}
        query = {name: value for name, value in typed.items() if value}
        self._arguments = query | {name: tilde_decode(value) for name, value in request.url_vars.items()}
        self.links = Links(prefix, query, request.path.removeprefix(prefix))

    def text(self, name: str) -> str | None:
        return self._arguments.get(name)

    def number(self, name: str) -> int | None:
        typed = self.text(name) or ""
        return int(typed) if re.fullmatch("[0-9]{1,15}", typed) else None

    def choice(self, name: str, choices: Collection[str]) -> str:
        """Return the choice that the address names, or else the first."""
        typed = self.text(name)
        return typed if typed and typed in choices else next(iter(choices))

    def session(self) -> ResultRow:
        """Return the row of the view `sessions` that the address names."""
        try:
            session_id = find_session_id(self.db, self.text("session") or "")
        except TailerError as error:
            raise NotFound(str(error)) from None
        session = sessions.find(self.db, session_id)
        if not session:
            raise NotFound(f"Session {session_id} has no records.")
        return session

    def node(self, node_id: int | None, session_id: str | None = None) -> ResultRow:
        found = threads.node(self.db, node_id or 0)
        if not found or session_id not in (None, found["session_id"]):
            raise NotFound(f"There is no node {node_id} here.")
        return found

    def filters(self) -> tuple[Filters | None, ResultRow]:
        """Return the filters, and the values for their form. If the filters cannot be used, they are None."""
        form: ResultRow = {"projects": all_projects(self.db)}
        try:
            filters = parse_filters(
                self.db,
                since=self.text("since"),
                until=self.text("until"),
                project=self.text("project"),
                session=self.text("session"),
            )
        except TailerError as error:
            return None, form | {"filter_error": str(error)}
        last_ms = filters.stop_ms and filters.stop_ms - 1
        return filters, form | {"first_day": _day(filters.start_ms), "last_day": _day(last_ms)}


def _day(time_ms: int | None) -> str:
    return local_time(utc_text(time_ms), "%Y-%m-%d")
