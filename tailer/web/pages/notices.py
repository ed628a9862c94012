"""Tell the user if the database is empty, is still being filled, or is out of date."""

import time

from tailer.display import age, formatting
from tailer.reports import status
from tailer.reports.age import data_age, unfinished
from tailer.reports.live import states
from tailer.reports.sessions import listing
from tailer.sources.processes import signature_of_clients
from tailer.web.request import PageData, PageRequest

CLOCK_SECONDS = 10  # The overview shows how long each session has been in its state.

_EMPTY = "The database is empty: no transcript has been read. `tailer run` or `tailer sync` reads them."


def fragment(request: PageRequest) -> PageData:
    return notices(request, request.text("session"))


def notices(request: PageRequest, session_id: str | None) -> PageData:
    """Return the notices and a fingerprint of the data. When that changes, an open page fetches its fragments again.

    A page about one session gives its whole id, and gets a fingerprint of that session alone.
    """
    messages = [
        _EMPTY if status.is_empty(request.db) else None,
        _reparsing_notice(request),
        *age.notes(data_age(request.settings.db), unfinished(request.db)),
    ]
    return {
        "notices": list(filter(None, messages)),
        "notices_address": request.links.to("part/notices", session=session_id),
        "fingerprint": _fingerprint(request, session_id),
    }


def _fingerprint(request: PageRequest, session_id: str | None) -> str:
    if session_id:
        is_active = listing.is_active(request.db, session_id)
        return str((status.session_fingerprint(request.db, session_id), is_active))
    clients = signature_of_clients(states.client_folders(request.db).values())
    return str(hash((status.last_node_id(request.db), clients, time.time() // CLOCK_SECONDS)))


def _reparsing_notice(request: PageRequest) -> str | None:
    if (bytes_left := status.bytes_to_reparse(request.db)) is not None:
        return f"Stored rows are being brought up to date, with {formatting.size(bytes_left)} to go."
    return None
