"""What is not a page. Each reads what it needs, and returns a function that writes it once the read has ended."""

from collections.abc import Callable

from datasette import Response
from datasette.utils import tilde_encode

from tailer.display.export import document
from tailer.reports import threads
from tailer.reports.conversation import whole_session
from tailer.web.visit import Visit

_MEDIA_TYPES = {"md": "text/markdown; charset=utf-8", "html": "text/html; charset=utf-8"}


def export(visit: Visit) -> Callable[[], Response]:
    session_id = visit.session()["session_id"]
    session = whole_session(visit.db, session_id)
    file_format = visit.choice("format", _MEDIA_TYPES)
    headers = {"content-disposition": f'attachment; filename="{tilde_encode(session_id)}.{file_format}"'}
    return lambda: Response(
        "".join(document(session, file_format)), headers=headers, content_type=_MEDIA_TYPES[file_format]
    )


def original_line(visit: Visit) -> Callable[[], Response]:
    line = threads.original_line(visit.db, visit.node(visit.number("node"))["id"])
    return lambda: Response(line, content_type="text/plain; charset=utf-8")
