"""Serve files. Each function reads what it needs, and returns a function that responds after the read has ended."""

from collections.abc import Callable

from datasette import Response
from datasette.utils import tilde_encode

from tailer.display.export import document
from tailer.reports.sessions import archived
from tailer.reports.sessions.conversation import whole_session
from tailer.upkeep.secrets.sharing import masked
from tailer.web.request import PageRequest

_MEDIA_TYPES = {"md": "text/markdown; charset=utf-8", "html": "text/html; charset=utf-8"}


def export(request: PageRequest) -> Callable[[], Response]:
    session_id = request.session()["session_id"]
    session = whole_session(request.db, session_id)
    file_format = request.choice("format", _MEDIA_TYPES)
    headers = {"content-disposition": f'attachment; filename="{tilde_encode(session_id)}.{file_format}"'}
    return lambda: Response(
        "".join(document(*masked(session), file_format)), headers=headers, content_type=_MEDIA_TYPES[file_format]
    )


def original_line(request: PageRequest) -> Callable[[], Response]:
    line = archived.original_line(request.db, request.node(request.number("node"))["id"])
    return lambda: Response(line, content_type="text/plain; charset=utf-8")
