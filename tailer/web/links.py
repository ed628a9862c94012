"""Build the addresses of the pages. Each keeps the dates and the project that the user chose."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlencode

from datasette.utils import tilde_encode

from tailer.reports.statement import Statement
from tailer.web.database import DATABASE_NAME

FILTERS = ("since", "until", "project")

_in_a_path = lru_cache(tilde_encode)  # A session's page has hundreds of links to that session.


class Links(NamedTuple):
    prefix: str
    arguments: dict[str, str]  # The URL parameters of the current page.
    path: str = ""  # The path of the current page, after the prefix.

    def to(self, path: str, **arguments: object) -> str:
        filters = {name: self.arguments.get(name) for name in FILTERS}
        return self._address(path, filters | arguments)

    def here(self, **changes: object) -> str:
        """Return the address of this page with some arguments changed. An argument that is set to None is dropped."""
        return self._address(self.path, self.arguments | changes)

    def session(self, session_id: str, below: str = "", /, **arguments: object) -> str:
        return self.to(f"session/{_in_a_path(session_id)}{below}", **arguments)

    def node_in_session(self, session_id: str | None, node_id: int | None, **arguments: object) -> str:
        """Return the address that opens a session at a node. If only one of the two is known, it opens that one."""
        if not session_id:
            return self.to(f"node/{node_id}") if node_id else self.to("sessions")
        if not node_id:
            return self.session(session_id)
        return f"{self.session(session_id, node=node_id, **arguments)}#n{node_id}"

    def sql(self, statement: Statement[Any]) -> str:
        return self._address(DATABASE_NAME, {"sql": statement.sql} | statement.parameters | self.carried_filters())

    def sql_page(self, view: str | None = None) -> str:
        """Return the address of the SQL editor, or of a view in the table browser."""
        return self._address(f"{DATABASE_NAME}/{view}" if view else DATABASE_NAME, self.carried_filters())

    def carried_filters(self) -> dict[str, str]:
        """Return the filters as the SQL pages carry them. Datasette passes on an argument that begins with `_`."""
        return {f"_{name}": self.arguments[name] for name in FILTERS if self.arguments.get(name)}

    def _address(self, path: str, arguments: Mapping[str, object]) -> str:
        query = urlencode({name: value for name, value in arguments.items() if value})
        return f"{self.prefix}{path}?{query}" if query else self.prefix + path


def from_sql_page(prefix: str, arguments: Mapping[str, str]) -> Links:
    """Return the links of one of Datasette's pages, with the filters that it carries."""
    return Links(prefix, {name: arguments.get(f"_{name}", "") for name in FILTERS})
