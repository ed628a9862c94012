"""Explain why one of Datasette's pages refused a request."""

import sqlite3
from json import JSONDecodeError
from typing import NamedTuple

from datasette import Response
from datasette.app import Datasette
from datasette.utils.asgi import Base400, Request
from datasette.views.base import DatasetteError

from tailer.web.database import DATABASE_NAME

# Datasette converts the values in an address, and binds them to its query, without checking them first.
_FROM_A_BAD_VALUE = (ValueError, OverflowError, sqlite3.ProgrammingError)
_NOT_A_LIST = 'a list that begins with [ has to be JSON, such as `["a", "b"]`. Or write it as `a, b`'


class Refusal(NamedTuple):
    status: int
    title: str | None
    error: str


def refusal_of(exception: Exception, request: Request, datasette: Datasette) -> Refusal | None:
    """Return what to tell the user, or None if the exception is a fault of the program."""
    if isinstance(exception, DatasetteError):
        # Datasette leaves the status at 500 for some wrong requests, such as a sort by an unknown column.
        return Refusal(400 if exception.status == 500 else exception.status, exception.title, exception.message)
    if isinstance(exception, Base400):
        return Refusal(exception.status, None, str(exception))
    is_sql_page = request.path.startswith(datasette.urls.database(DATABASE_NAME))
    if is_sql_page and isinstance(exception, _FROM_A_BAD_VALUE):
        reason = _NOT_A_LIST if isinstance(exception, JSONDecodeError) else exception
        return Refusal(400, "Invalid filter", f"A value cannot be used: {reason}.")
    return None


async def respond(refusal: Refusal, request: Request, datasette: Datasette) -> Response:
    """Answer with the refusal. A query stays in the editor, beside the reason."""
    if request.path.endswith(".json"):
        return Response.json({"ok": False, **refusal._asdict()}, status=refusal.status)
    data = {
        "title": refusal.title,
        "error": refusal.error,
        "database": DATABASE_NAME,
        "named_parameter_values": [name for name in request.args if f":{name}" in request.args.get("sql", "")],
    }
    template = "query.html" if "sql" in request.args else "error.html"
    page = await datasette.render_template(template, data, request, view_name="error")
    return Response.html(page, status=refusal.status)
