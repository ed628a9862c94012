"""How much a query on Datasette's pages may fetch. That depends on the format which the request asks for."""

from contextvars import ContextVar
from urllib.parse import parse_qs

from tailer.reports.query_process import AnswerLimits
from tailer.web.asgi import App, Receive, Scope, Send

LONGEST_CELL = 2048  # Characters that Datasette shows of a value in HTML.
LARGEST_CSV_MIB = 100  # Where Datasette ends a streamed CSV file.

_of_this_request: ContextVar[AnswerLimits] = ContextVar("answer_limits")


def current() -> AnswerLimits:
    return _of_this_request.get(AnswerLimits())


def with_answer_limits(app: App) -> App:
    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            _of_this_request.set(_limits_for(scope))
        await app(scope, receive, send)

    return wrapper


def _limits_for(scope: Scope) -> AnswerLimits:
    arguments = parse_qs(scope["query_string"].decode(errors="replace"))
    if "_stream" in arguments and "sql" not in arguments:  # A whole view, which is fetched a thousand rows at a time.
        return AnswerLimits(largest=LARGEST_CSV_MIB << 20)
    if "_format" in arguments or "." in scope["path"].rpartition("/")[2]:
        return AnswerLimits()
    return AnswerLimits(longest_text=2 * LONGEST_CELL)  # More than is shown, so that Datasette marks the cut.
