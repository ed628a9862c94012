"""Map each path to its page. Every page is served in the same way: read, end the read, and fill a template."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from functools import cache

from datasette import Response
from datasette.app import Datasette
from datasette.utils.asgi import Request
from jinja2 import Environment

from tailer.errors import TailerError
from tailer.reports.sql.query import QUERY_SECONDS
from tailer.store import failures
from tailer.web.database import DATABASE_NAME, NO_DATA, ReadOnlyDatabase
from tailer.web.pages import (
    calls,
    downloads,
    node,
    notices,
    outline,
    overview,
    profile,
    search,
    session,
    sessions,
    tools,
)
from tailer.web.request import NotFound, PageData, PageRequest

_Page = Callable[[PageRequest], PageData]
_Download = Callable[[PageRequest], Callable[[], Response]]
_View = Callable[[Request, Datasette], Awaitable[Response]]

_SESSION = r"/session/(?P<session>[^/]+)"
_NODE = r"/node/(?P<node>\d{1,15})"

_PAGES: dict[str, tuple[_Page, str]] = {
    "/": (overview.page, "overview.html"),
    "/profile": (profile.page, "profile.html"),
    "/sessions": (sessions.page, "sessions.html"),
    "/search": (search.page, "search.html"),
    "/tools": (tools.page, "tools.html"),
    "/calls": (calls.calls_page, "calls.html"),
    "/errors": (calls.errors_page, "errors.html"),
    _SESSION: (session.page, "session.html"),
    _NODE: (node.page, "node.html"),
}
# An open page fetches these, to fill itself in or to stay current.
_FRAGMENTS: dict[str, tuple[_Page, str]] = {
    "/part/notices": (notices.fragment, "fragments/notices.html"),
    "/part/now": (overview.now_fragment, "fragments/now.html"),
    "/part/profile": (profile.fragment, "fragments/profile.html"),
    "/part/active": (profile.active_fragment, "fragments/active.html"),
    f"{_SESSION}/head": (session.head_fragment, "fragments/head.html"),
    f"{_SESSION}/turns": (outline.fragment, "fragments/outline.html"),
    f"{_SESSION}/nodes": (session.nodes_fragment, "fragments/nodes.html"),
    f"{_NODE}/lines": (node.lines_fragment, "fragments/lines.html"),
}
_DOWNLOADS: dict[str, _Download] = {
    rf"{_SESSION}/export\.(?P<format>md|html)": downloads.export,
    rf"{_NODE}/line\.txt": downloads.original_line,
}


def all_routes() -> list[tuple[str, _View]]:
    views = {path: _rendering(_with_notices(page), template) for path, (page, template) in _PAGES.items()}
    views |= {path: _rendering(fragment, template) for path, (fragment, template) in _FRAGMENTS.items()}
    views |= {path: _downloading(download) for path, download in _DOWNLOADS.items()}
    return [(f"^{path}$", _explaining_failures(view)) for path, view in views.items()]


def _with_notices(page: _Page) -> _Page:
    def read(request: PageRequest) -> PageData:
        data = page(request)
        return data | notices.notices(request, data["session"]["session_id"] if "session" in data else None)

    return read


def _rendering(page: _Page, template: str) -> _View:
    def respond(request: Request, datasette: Datasette) -> Response:
        database: ReadOnlyDatabase = datasette.get_database(DATABASE_NAME)
        with database.reading() as db:
            page_request = PageRequest(db, database.settings, request, datasette.setting("base_url"))
            data = page(page_request)
        return Response.html(_templates(datasette).get_template(template).render(data, links=page_request.links))

    return lambda request, datasette: asyncio.to_thread(respond, request, datasette)


@cache
def _templates(datasette: Datasette) -> Environment:
    """Return Datasette's templates, compiled without `async`. Ours await nothing, and are much faster this way."""
    shared: Environment = datasette.jinja_env
    return shared.overlay(enable_async=False, auto_reload=False)


def _downloading(download: _Download) -> _View:
    def respond(request: Request, datasette: Datasette) -> Response:
        database: ReadOnlyDatabase = datasette.get_database(DATABASE_NAME)
        with database.reading() as db:
            write = download(PageRequest(db, database.settings, request, datasette.setting("base_url")))
        return write()

    return lambda request, datasette: asyncio.to_thread(respond, request, datasette)


def _explaining_failures(view: _View) -> _View:
    async def explaining(request: Request, datasette: Datasette) -> Response:
        try:
            return await view(request, datasette)
        except (TailerError, OSError, sqlite3.Error) as error:
            status, title, message = _explanation(error, datasette.get_database(DATABASE_NAME))
            data = {"title": title, "error": message}
            page = await datasette.render_template("error.html", data, request)
            return Response.html(page, status=status)

    return explaining


def _explanation(error: Exception, database: ReadOnlyDatabase) -> tuple[int, str, str]:
    if isinstance(error, NotFound):
        return 404, "Not found", str(error)
    if isinstance(error, sqlite3.Error) and failures.is_interrupted(error):
        return 503, "Too slow", f"Stopped after {QUERY_SECONDS:g} s. Ask for less, or use a command instead."
    if isinstance(error, sqlite3.Error):
        return 503, NO_DATA, failures.explain(error, database.settings.db)
    return 503, NO_DATA, str(error)
