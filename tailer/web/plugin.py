"""Configure Datasette. Only `tailer serve` registers these hooks, so a plain `datasette` is not changed."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datasette import hookimpl
from datasette.app import Datasette
from datasette.plugins import pm
from jinja2 import Environment

from tailer.config import Settings
from tailer.display import dialogue, formatting, live, text, wording
from tailer.reports import schema
from tailer.reports.query import QUERY_SECONDS
from tailer.reports.subagents import title_of
from tailer.transcript.projects import last_part
from tailer.web import charts, markup, middleware, routes
from tailer.web.database import DATABASE_NAME, ReadOnlyDatabase
from tailer.web.links import Links

_HERE = Path(__file__).parent


def datasette_for(settings: Settings, prefix: str) -> Datasette:
    pm.register(sys.modules[__name__])
    described = {name: {"description": purpose} for name, purpose in schema.purposes().items()}
    datasette = Datasette(
        metadata={
            "databases": {DATABASE_NAME: {"title": "SQL", "description": schema.CONVENTIONS, "tables": described}}
        },
        template_dir=str(_HERE / "templates"),
        static_mounts=[("static", str(_HERE / "static"))],
        settings={
            "base_url": prefix,
            "sql_time_limit_ms": round(1000 * QUERY_SECONDS),
            "truncate_cells_html": middleware.LONGEST_CELL,
            "max_csv_mb": middleware.LARGEST_CSV_MIB,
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
    return lambda app: middleware.with_answer_limits(middleware.with_sanitized_csv(app))


@hookimpl  # type: ignore[untyped-decorator]
def prepare_jinja2_environment(env: Environment, datasette: Datasette) -> None:
    env.globals.update(
        formatting=formatting,
        text=text,
        live=live,
        wording=wording,
        dialogue=dialogue,
        markup=markup,
        last_part=last_part,
        subagent_title=title_of,
        column_meanings=schema.column_meanings,
        series_styles=charts.STYLES,
    )
    env.trim_blocks = env.lstrip_blocks = True
    env.globals["links"] = Links(
        datasette.setting("base_url"), {}
    )  # Datasette's own pages use this. It has no filters.
