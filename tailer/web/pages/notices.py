"""What a reader has to know about the data: that there is none, that it is still coming, or that it is old."""

import time

from tailer.archive import catalog
from tailer.derive import parser_settings
from tailer.display import age, formatting
from tailer.reports import ResultRow
from tailer.store import lock
from tailer.web.visit import Visit

_FILES_OF_SESSION = """
    SELECT count(*), total(g.id), total(g.size), count(missing_since)
    FROM catalog JOIN generations AS g ON g.id = generation_id WHERE session_id = ?
"""


def part(visit: Visit) -> ResultRow:
    """When `fingerprint` changes, the open page fetches its parts again."""
    session_id = visit.text("session")
    return {
        "notices": list(filter(None, [_emptiness(visit), _progress(visit), age.note(visit.settings)])),
        "notices_address": visit.links.to("part/notices", session=session_id),
        "fingerprint": _fingerprint(visit, session_id),
    }


def _fingerprint(visit: Visit, session_id: str | None) -> str:
    """It is only ever compared with the last one."""
    if session_id:
        return str(tuple(visit.db.execute(_FILES_OF_SESSION, [session_id]).fetchone()))
    (last_node_id,) = visit.db.execute("SELECT value FROM counters WHERE name = 'node'").fetchone()
    minute = time.time() // 60  # The open window counts its minutes down.
    return str((last_node_id, minute))


def _emptiness(visit: Visit) -> str | None:
    if visit.db.execute("SELECT 1 FROM node_rows LIMIT 1").fetchone():
        return None
    return "The database is empty: no transcript has been read. `tailer run` or `tailer sync` reads them."


def _progress(visit: Visit) -> str | None:
    if unread := catalog.count_unread(visit.db):
        known = catalog.count_readable(visit.db)
        state = "is under way" if lock.is_held(visit.settings.db) else "was stopped"
        return (
            f"A backfill {state}: {known - unread:,} of {formatting.counted(known, 'file')} read. Totals are not final."
        )
    if parser_settings.any_marked(visit.db):
        return f"Stored rows are being brought up to date, with {formatting.size(parser_settings.bytes_left(visit.db))} to go."
    return None
