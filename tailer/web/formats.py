"""Choose the limits of a query on the SQL pages. They depend on the format that the request asks for."""

from contextvars import ContextVar
from typing import NamedTuple
from urllib.parse import parse_qs

from tailer.reports.sql.process import AnswerLimits
from tailer.web.middleware import App, Receive, Scope, Send

LONGEST_CELL = 2048  # Characters that are shown of a value in HTML.
LARGEST_CSV_ANSWER = 100 * 2**20
MOST_CSV_ROWS = 1_000_000  # About as many as a spreadsheet can open.


class Format(NamedTuple):
    limits: AnswerLimits = AnswerLimits()
    is_whole: bool = False  # The format cannot say that it was cut or that the query failed, so it has to be refused.
    is_plain: bool = False  # Bytes become text. Else Datasette writes a link to them, which holds the server's token.


_requested: ContextVar[Format] = ContextVar("format")


def requested_format() -> Format:
    """Return the format in which the current request wants the answer to its query."""
    return _requested.get(Format())


def with_requested_format(app: App) -> App:
    """Set what `requested_format` returns during each request. Datasette does not pass the request to a database."""

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            _requested.set(_format_of(scope))
        await app(scope, receive, send)

    return wrapper


def _format_of(scope: Scope) -> Format:
    arguments = parse_qs(scope["query_string"].decode(errors="replace"))
    if scope["path"].endswith(".csv"):  # A view is fetched 1,000 rows at a time, but a query all at once.
        return Format(AnswerLimits(largest=LARGEST_CSV_ANSWER), is_whole="sql" in arguments, is_plain=True)
    if "_format" in arguments or "." in scope["path"].rpartition("/")[2]:
        return Format()
    return Format(AnswerLimits(longest_text=2 * LONGEST_CELL))  # More than is shown, so that the cut is marked.
