"""Read the file that each running Claude Code keeps about itself, `sessions/<pid>.json`.

Keys lie in the same folder, so no other name is ever opened. The status line uses this module, so it imports little.
"""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from tailer.system import native
from tailer.system.times import milliseconds
from tailer.transcript.fields import Json, count, mapping, storable

FOLDER = "sessions"
LONGEST_FILE = 2**16  # Bytes.


class Client(NamedTuple):
    """One process of Claude Code. Times are in milliseconds since the epoch."""

    pid: int
    session_id: str | None  # None if the file is half written.
    status: str | None
    status_since: int
    waiting_for: str | None
    tmux: str | None
    session_since: int | None  # When this process began or resumed the session.
    prompted_at: int | None
    started_at: int | None
    start_ticks: int | None  # On Linux, the clock ticks from the boot to the start of the process.
    pid_domain: str | None  # The machine and the namespace in which the pid means something.
    is_parked: bool  # Its session was sent to the background.


def files_in(folder: str) -> dict[int, str]:
    """Return the path of each client's file, by pid."""
    files = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            stem, _, extension = name.partition(".")
            if extension == "json" and (pid := count(stem)) and pid < 2**31:
                files[pid] = os.path.join(folder, name)
    return files


def clients_in(folder: str) -> list[Client]:
    """Return the clients that have a file. A client that was killed still has one."""
    return [_read(pid, path) for pid, path in files_in(folder).items() if os.path.isfile(path)]


def _read(pid: int, path: str) -> Client:
    fields: Json = {}
    modified = round(1000 * time.time())
    with suppress(OSError, ValueError, RecursionError), open(path, "rb", opener=native.open_to_read) as file:
        modified = round(1000 * os.fstat(file.fileno()).st_mtime)
        fields = mapping(json.loads(file.read(LONGEST_FILE)))

    def text(key: str) -> str | None:
        value = storable(fields.get(key))
        return value.encode(errors="replace").decode() if value else None  # SQLite refuses half a surrogate pair.

    status_since = milliseconds(fields.get("statusUpdatedAt")) or modified
    changed_session_at = milliseconds(fields.get("sessionSince"))
    return Client(
        pid=pid,
        session_id=text("sessionId"),
        status=text("status"),
        status_since=max(status_since, changed_session_at or 0),
        waiting_for=text("waitingFor"),
        tmux=text("tmux"),
        session_since=changed_session_at or milliseconds(fields.get("startedAt")),
        prompted_at=milliseconds(fields.get("promptedAt")),
        started_at=milliseconds(fields.get("startedAt")),
        start_ticks=count(fields.get("procStart")),
        pid_domain=text("pidDomain"),
        is_parked=bool(fields.get("parkedJobId")),
    )
