"""Wrap the application: check who may see it, limit the size of its answers, and sanitize its CSV."""

import csv
import io
import re
import sys
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from secrets import compare_digest
from typing import Any
from urllib.parse import parse_qs

from datasette import Response

from tailer.display.text import sanitize_cell
from tailer.reports.query_process import AnswerLimits

Message = dict[str, Any]
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

# Any port is allowed, for a tunnel. Any other name is refused: a website could point its own name at this machine.
_OWN_HOST = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": _POLICY,
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",  # The address holds the token.
    b"cache-control": b"no-store",  # What `forget` erases must not stay in the browser's cache.
}

LONGEST_CELL = 2048  # Characters that Datasette shows of a value in HTML.
LARGEST_CSV_MIB = 100  # Datasette ends a streamed CSV file at this size.

_request_limits: ContextVar[AnswerLimits] = ContextVar("answer_limits")

_NUMBER = re.compile(r"-[\d.]+(e[-+]\d+)?")  # Only a negative number looks like a formula.


def guarded(app: App, prefix: str) -> App:
    """Refuse each request that does not come from the owner of the database, and add the security headers.

    Only the owner may read the file, so only the owner may see the page. `prefix` is the secret start of every path.
    """

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                others = [(name, value) for name, value in message["headers"] if name.lower() not in _HEADERS]
                message = message | {"headers": [*others, *_HEADERS.items()]}
            await send(message)

        if scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif refusal := _refusal(scope, prefix.encode()):
            await refusal.asgi_send(send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return guard


def _refusal(scope: Scope, prefix: bytes) -> Response | None:
    if not _OWN_HOST.fullmatch(dict(scope["headers"]).get(b"host", b"")):
        return Response.text("This page answers only as 127.0.0.1 or localhost.\n", status=403)
    if compare_digest(scope["raw_path"] + b"/", prefix):
        return Response.redirect(prefix.decode())
    if not compare_digest(scope["raw_path"][: len(prefix)], prefix):
        return Response.text("Open the address that `tailer serve` printed. It is new at each start.\n", status=403)
    if scope["method"] not in ("GET", "HEAD"):
        return Response.text("This page only reads.\n", status=405, headers={"allow": "GET, HEAD"})
    return None


def answer_limits() -> AnswerLimits:
    """Return how much a query on Datasette's pages may fetch for the current request."""
    return _request_limits.get(AnswerLimits())


def with_answer_limits(app: App) -> App:
    """Choose the answer limits of each request. They depend on the format that it asks for."""

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            _request_limits.set(_limits_for(scope))
        await app(scope, receive, send)

    return wrapper


def _limits_for(scope: Scope) -> AnswerLimits:
    arguments = parse_qs(scope["query_string"].decode(errors="replace"))
    if "_stream" in arguments and "sql" not in arguments:  # A whole view is fetched 1,000 rows at a time.
        return AnswerLimits(largest=LARGEST_CSV_MIB << 20)
    if "_format" in arguments or "." in scope["path"].rpartition("/")[2]:
        return AnswerLimits()
    return AnswerLimits(longest_text=2 * LONGEST_CELL)  # Fetch more than is shown, so that Datasette marks the cut.


def with_sanitized_csv(app: App) -> App:
    """Keep the cells of Datasette's CSV from becoming formulas, as the commands do for theirs."""
    csv.field_size_limit(sys.maxsize)

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        is_csv = False

        async def send_sanitized(message: Message) -> None:
            nonlocal is_csv
            if message["type"] == "http.response.start":
                is_csv = message["status"] == 200 and scope["path"].endswith(".csv")
            elif is_csv and message.get("body"):  # Datasette sends each row whole.
                message = message | {"body": _sanitized_rows(message["body"].decode()).encode()}
            await send(message)

        await app(scope, receive, send_sanitized if scope["type"] == "http" else send)

    return wrapper


def _sanitized_rows(rows: str) -> str:
    written = io.StringIO()
    for row in csv.reader(io.StringIO(rows, newline="")):
        csv.writer(written).writerow(cell if _NUMBER.fullmatch(cell) else sanitize_cell(cell) for cell in row)
    return written.getvalue()
