"""Adjust the formats of the SQL pages: limit the size of each, and make CSV a safe download."""

import csv
import io
import re
import sys
from contextvars import ContextVar
from typing import NamedTuple
from urllib.parse import parse_qs

from tailer.display.text import sanitize_cell
from tailer.reports.query_process import AnswerLimits
from tailer.web.middleware import App, Message, Receive, Scope, Send, with_headers

LONGEST_CELL = 2048  # Characters that Datasette shows of a value in HTML.
LARGEST_CSV_MIB = 100
MOST_CSV_ROWS = 1_000_000  # About as many as a spreadsheet can open.

_NUMBER = re.compile(r"-[\d.]+(e[-+]\d+)?")  # Only a negative number looks like a formula.


class Format(NamedTuple):
    limits: AnswerLimits = AnswerLimits()
    is_whole: bool = False  # The format cannot say that it was cut or that the query failed, so it has to be refused.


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
        return Format(AnswerLimits(largest=LARGEST_CSV_MIB << 20), is_whole="sql" in arguments)
    if "_format" in arguments or "." in scope["path"].rpartition("/")[2]:
        return Format()
    return Format(AnswerLimits(longest_text=2 * LONGEST_CELL))  # More than is shown, so that Datasette marks the cut.


def with_csv_downloads(app: App) -> App:
    """Send Datasette's CSV as a file, and keep its cells from becoming formulas, as the commands do for theirs."""
    csv.field_size_limit(sys.maxsize)

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        is_csv = False

        async def send_as_download(message: Message) -> None:
            nonlocal is_csv
            if message["type"] == "http.response.start":
                is_csv = message["status"] == 200 and scope["path"].endswith(".csv")
                if is_csv:
                    message = with_headers(message, _download_headers(scope))
            elif is_csv and message.get("body"):  # Datasette sends each row whole.
                message = message | {"body": _sanitized_rows(message["body"].decode()).encode()}
            await send(message)

        await app(scope, receive, send_as_download if scope["type"] == "http" else send)

    return wrapper


def _download_headers(scope: Scope) -> dict[bytes, bytes]:
    name = scope["raw_path"].rpartition(b"/")[2]
    return {b"content-type": b"text/csv; charset=utf-8", b"content-disposition": b'attachment; filename="%s"' % name}


def _sanitized_rows(rows: str) -> str:
    written = io.StringIO()
    for row in csv.reader(io.StringIO(rows, newline="")):
        csv.writer(written).writerow(cell if _NUMBER.fullmatch(cell) else sanitize_cell(cell) for cell in row)
    return written.getvalue()
