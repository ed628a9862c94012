"""Configure Datasette. Only `tailer serve` registers these hooks, so a plain `datasette` is not changed."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from datasette import Response, hookimpl
from datasette.app import Datasette
from datasette.plugins import pm
from datasette.url_builder import Urls
from datasette.utils import PrefixedUrlString, disallawed_sql_res
from datasette.utils.asgi import Request
from jinja2 import Environment
from markupsafe import Markup

from tailer.config import Settings
from tailer.display import comparison, dialogue, diff, formatting, live, outline, text, wording
from tailer.reports.sessions.subagents import title_of
from tailer.reports.sql import views
from tailer.reports.sql.query import QUERY_SECONDS
from tailer.web import (
    charts,
    formats,
    links,
    markup,
    middleware,
    number_filters,
    passages,
    refusals,
    routes,
    table_browser,
)
from tailer.web.csv_downloads import with_csv_downloads
from tailer.web.database import DATABASE_NAME, NO_DATA, ReadOnlyDatabase

LONGEST_IN_A_LINE = 50  # Characters of a cell on the SQL pages.

_HERE = Path(__file__).parent


class _UrlsWithOnePrefix(Urls):  # type: ignore[misc]
    """Datasette builds many links from the request's path, and would put `base_url` before that a second time."""

    def path(self, path: str, format: str | None = None) -> str:
        has_prefix = path.startswith(self.ds.setting("base_url"))
        return super().path(PrefixedUrlString(path) if has_prefix else path, format)  # type: ignore[no-any-return]


class _Datasette(Datasette):  # type: ignore[misc]
    @property
    def urls(self) -> Urls:
        return _UrlsWithOnePrefix(self)


def datasette_for(settings: Settings, prefix: str) -> Datasette:
    pm.register(sys.modules[__name__])
    # If rich is installed, Datasette prints each refusal with all local variables, which can hold a transcript's text.
    pm.get_plugin("datasette.handle_exception").rich = None
    # Datasette refuses the word "pragma" anywhere, even in a text. It still takes only a SELECT, which can set none.
    disallawed_sql_res.clear()
    number_filters.install()
    described = {name: {"description": purpose} for name, purpose in views.purposes().items()}
    datasette = _Datasette(
        metadata={
            "databases": {DATABASE_NAME: {"title": "SQL", "description": views.CONVENTIONS, "tables": described}}
        },
        template_dir=str(_HERE / "templates"),
        static_mounts=[("static", str(_HERE / "static"))],
        settings={
            "base_url": prefix,
            "sql_time_limit_ms": round(1000 * QUERY_SECONDS),
            "max_csv_mb": 0,  # With a limit, Datasette would cut the file.
            "suggest_facets": False,  # Suggesting them would run a query for each column.
        },
    )
    datasette.remove_database("_memory")
    datasette.add_database(ReadOnlyDatabase(datasette, settings), name=DATABASE_NAME)
    return datasette


@hookimpl  # type: ignore[untyped-decorator]
def register_routes() -> list[tuple[str, Callable[..., Any]]]:
    return routes.all_routes()


@hookimpl  # type: ignore[untyped-decorator]
def asgi_wrapper() -> Callable[[middleware.App], middleware.App]:
    return lambda app: formats.with_requested_format(with_csv_downloads(app))


@hookimpl  # type: ignore[untyped-decorator]
def extra_template_vars(view_name: str | None, request: Request, datasette: Datasette) -> dict[str, Any]:
    """Give links to Datasette's own pages. Only those have a `view_name`."""
    return {"links": links.from_sql_page(datasette.setting("base_url"), request.args)} if view_name else {}


@hookimpl  # type: ignore[untyped-decorator]
def render_cell(value: object) -> Markup | None:
    """Put a long text in a box that scrolls, so that its row stays low."""
    if not isinstance(value, str) or len(value) <= LONGEST_IN_A_LINE:
        return None
    shown = value if len(value) <= formats.LONGEST_CELL else value[: formats.LONGEST_CELL] + "…"
    return Markup('<div class="long">{}</div>').format(shown)


@hookimpl  # type: ignore[untyped-decorator]
def handle_exception(request: Request, exception: Exception, datasette: Datasette) -> Awaitable[Response] | None:
    refusal = refusals.refusal_of(exception, request, datasette)
    return refusals.respond(refusal, request, datasette) if refusal else None


@hookimpl  # type: ignore[untyped-decorator]
def prepare_jinja2_environment(env: Environment, datasette: Datasette) -> None:
    env.globals.update(
        zip=zip,
        NO_DATA=NO_DATA,
        formatting=formatting,
        text=text,
        live=live,
        wording=wording,
        outline=outline,
        dialogue=dialogue,
        markup=markup,
        passages=passages,
        diff=diff,
        table_browser=table_browser,
        comparison=comparison,
        subagent_title=title_of,
        column_meanings=views.column_meanings,
        series_styles=charts.STYLES,
    )
    env.filters["with_marks"] = passages.with_marks
    env.trim_blocks = env.lstrip_blocks = True
    env.globals["links"] = links.Links(datasette.setting("base_url"), {})  # For a page that has no request.
