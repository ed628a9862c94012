"""What a reader has to know about the data: that there is none, that it is still coming, or that it is old."""

import time

from tailer.archive import catalog
from tailer.derive import parser_settings
from tailer.display import age, formatting
from tailer.reports import ResultRow
from tailer.store import lock
from tailer.web.request import PageRequest

_FILES_OF_SESSION = """
    SELECT count(*), total(g.id), total(g.size), count(missing_since)
    FROM catalog JOIN generations AS g ON g.id = generation_id WHERE session_id = ?
"""


def fragment(request: PageRequest) -> ResultRow:
    """When `fingerprint` changes, the open page fetches its parts again."""
    session_id = request.text("session")
    return {
        "notices": list(filter(None, [_emptiness(request), _progress(request), age.note(request.settings)])),
        "notices_address": request.links.to("part/notices", session=session_id),
        "fingerprint": _fingerprint(request, session_id),
    }


def _fingerprint(request: PageRequest, session_id: str | None) -> str:
    """It is only ever compared with the last one."""
    if session_id:
        return str(tuple(request.db.execute(_FILES_OF_SESSION, [session_id]).fetchone()))
    (last_node_id,) = request.db.execute("SELECT value FROM counters WHERE name = 'node'").fetchone()
    minute = time.time() // 60  # The open window counts its minutes down.
    return str((last_node_id, minute))


def _emptiness(request: PageRequest) -> str | None:
    if request.db.execute("SELECT 1 FROM node_rows LIMIT 1").fetchone():
        return None
    return "The database is empty: no transcript has been read. `tailer run` or `tailer sync` reads them."


def _progress(request: PageRequest) -> str | None:
    if unread := catalog.count_unread(request.db):
        known = catalog.count_readable(request.db)
        state = "is under way" if lock.is_held(request.settings.db) else "was stopped"
        return (
            f"A backfill {state}: {known - unread:,} of {formatting.counted(known, 'file')} read. Totals are not final."
        )
    if parser_settings.any_marked(request.db):
        return f"Stored rows are being brought up to date, with {formatting.size(parser_settings.bytes_left(request.db))} to go."
    return None
