"""Define what a page is given: one snapshot of the database, and the arguments in the address."""

import math
import re
import sqlite3
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from datasette.utils import tilde_decode
from datasette.utils.asgi import Request

from tailer.config import Settings
from tailer.errors import TailerError
from tailer.reports.filters import Days, Filters, days_named, parse_filters
from tailer.reports.names import find_session_id
from tailer.reports.projects import project_names
from tailer.reports.sessions import listing, threads
from tailer.reports.sessions.rows import FoundNode, Session
from tailer.web.links import Links

PageData = dict[str, Any]  # The variables of a template.

ON_A_PAGE = 50  # Rows of a list.


class NotFound(TailerError):
    """The address names a session, subagent or node that does not exist."""


class Sort(NamedTuple):
    name: str
    direction: str  # asc or desc
    order_by: str


class Paging(NamedTuple):
    number: int
    pages: int
    offset: int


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

    def sort(self, sorts: Mapping[str, tuple[str, str]]) -> Sort:
        """Return the sort that the address names. `sorts` has the column and the default direction of each."""
        name = self.choice("sort", sorts)
        column, default_direction = sorts[name]
        direction = self.choice("direction", [default_direction, "asc", "desc"])
        return Sort(name, direction, f"{column} {direction.upper()} NULLS LAST")

    def paging(self, rows: int) -> Paging:
        """Return the page that the address names, of a list that has this many rows."""
        pages = max(1, math.ceil(rows / ON_A_PAGE))
        number = min(self.number("page") or 1, pages)
        return Paging(number, pages, offset=(number - 1) * ON_A_PAGE)

    @cached_property
    def project_names(self) -> dict[str, str]:
        """Return a short name for each project."""
        return project_names(self.db)

    def session(self) -> Session:
        """Return the row of the view `sessions` that the address names."""
        try:
            session_id = find_session_id(self.db, self.text("session") or "")
        except TailerError as error:
            raise NotFound(str(error)) from None
        session = listing.find(self.db, session_id)
        if not session:
            raise NotFound(f"Session {session_id} has no records.")
        return session

    def node(self, node_id: int | None, session_id: str | None = None) -> FoundNode:
        found = threads.node(self.db, node_id or 0)
        if not found or session_id not in (None, found["session_id"]):
            raise NotFound(f"There is no node {node_id} here.")
        return found

    def filters(self) -> tuple[Filters | None, PageData]:
        """Return the filters, and the values for their form. If the filters cannot be used, they are None."""
        since, until = self._days("since"), self._days("until")
        form: PageData = {
            "project_names": self.project_names,
            "first_day": since.first if since else "",
            "last_day": until.last if until else "",
            "this_month": f"{date.today():%Y-%m}",
            "last_month": f"{date.today().replace(day=1) - timedelta(1):%Y-%m}",
        }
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
        return filters, form

    def _days(self, name: str) -> Days | None:
        try:
            return days_named(self.text(name) or "", date.today())
        except TailerError:
            return None
