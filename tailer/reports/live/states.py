"""Report whether each session is working, waiting, idle or ended. This is read from the clients' files, and not stored.

A session that is not in the database is never reported, since it may be excluded or forgotten.
"""

import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tailer import config
from tailer.reports.live import State
from tailer.reports.sessions.context import MAIN_THREAD
from tailer.sources import clients, processes
from tailer.sources.clients import Client
from tailer.sources.layout import Root
from tailer.system.times import milliseconds

BY_URGENCY = ("waiting", "working", "idle", None, "ended")

# With `shell`, the turn is over and a background command still runs. That may be a server, which never ends.
_STATE_OF_STATUS: dict[str | None, State] = {"waiting": "waiting", "busy": "working", "idle": "idle", "shell": "idle"}
_FIRST_VERSION_WITH_A_FILE = (2, 1, 90)  # From this one on, each kind of client has a file that names its session.
_END_OF_TURN_MS = 5000  # A client writes its status within this time of its turn's last line.

_STEPS = ("prompt", "command", "reply", "tool_call", "notification")
_IN_A_TURN = ("prompt", "thinking", "tool_call", "tool_result")
_LAST_STEP = f"""
    SELECT r.timestamp, c.version, json_extract(r.extra, '$.pendingBackgroundAgentCount') AS pending_agents
    FROM positions AS p
    CROSS JOIN node_rows AS r USING (generation_id, byte_offset) CROSS JOIN contexts AS c ON c.id = r.context_id
    WHERE p.thread_id = {MAIN_THREAD} AND (r.subtype = 'turn_duration' OR r.kind IN {_STEPS})
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1
"""
# A client writes a cost snapshot when it exits.
_LAST_SIGN_OF_LIFE = f"""
    SELECT
        r.kind, r.timestamp, r.type = 'cost-state' AS has_exited,
        json_extract(r.extra, '$.teamName') NOT NULL AND json_extract(r.extra, '$.agentName') NOT NULL AS is_teammate
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE p.thread_id = {MAIN_THREAD} AND r.type IN ('user', 'assistant', 'cost-state')
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1
"""


class SessionState(NamedTuple):
    state: State | None  # None if the client does not say.
    client: Client | None = None  # It is set only while the process is running.


def session_states(db: sqlite3.Connection, also: Collection[str] = ()) -> dict[str, SessionState]:
    """Return the state of each session that has a running client, and of the sessions in `also`."""
    states: dict[str, SessionState] = {}
    for root, folder in client_folders(db).items():
        for session_id, found in _in_folder(db, root, folder, also):
            states[session_id] = min(states.get(session_id, found), found, key=_urgency)
    return dict.fromkeys(also, SessionState(None)) | states


def waiting_projects(db: sqlite3.Connection, except_session: str) -> tuple[str | None, ...]:
    """Return the project of each session that waits. This is for the status line, so it checks no other process."""
    projects: dict[str, str | None] = {}
    for folder in client_folders(db).values():
        for client in clients.clients_in(folder):
            if client.status == "waiting" and client.session_id != except_session and processes.is_running(client):
                query = "SELECT session_id, project FROM sessions WHERE session_id = ?"
                projects.update(db.execute(query, [client.session_id]))
    return tuple(projects.values())


def client_folders(db: sqlite3.Connection) -> dict[Root, str]:
    """Return the folder of the clients' files for each root that the database was last filled from."""
    roots = [Root(Path(os.fsdecode(path))) for (path,) in db.execute("SELECT raw_path FROM roots")]
    return {root: os.path.join(folder, clients.FOLDER) for root in roots if (folder := root.claude_folder())}


def _in_folder(
    db: sqlite3.Connection, root: Root, folder: str, also: Collection[str]
) -> Iterator[tuple[str, SessionState]]:
    """Yield what one folder says about each session. Two terminals can have the same session open."""
    maybe_running = []
    for client in clients.clients_in(folder):
        is_running = processes.is_running(client)
        if is_running is not False:
            maybe_running.append(client)
        if not client.session_id or not _is_stored(db, client.session_id):
            continue
        if is_running:
            yield client.session_id, SessionState(_state_of(db, client), client)
        elif client.session_id in also:
            names_no_machine = client.pid_domain in (None, "darwin")
            is_unknown = is_running is None or (names_no_machine and _is_mirrored(db, root, client.session_id))
            yield client.session_id, SessionState(None if is_unknown else "ended")
    is_any_half_written = any(client.session_id is None for client in maybe_running)  # It could name any session.
    if os.path.isdir(folder) and not is_any_half_written:
        for session_id in set(also) - {client.session_id for client in maybe_running}:
            if _would_have_a_file(db, root, session_id) and not _may_run_without_a_file(db, folder, session_id):
                yield session_id, SessionState("ended")


def _urgency(found: SessionState) -> tuple[int, bool]:
    return BY_URGENCY.index(found.state), found.client is None


def _state_of(db: sqlite3.Connection, client: Client) -> State | None:
    state = _STATE_OF_STATUS.get(client.status)
    if state == "working" and client.is_parked:  # It can stay busy for ever. Another client has the work.
        return None
    return "working" if state == "idle" and _left_an_agent_running(db, client) else state


def _left_an_agent_running(db: sqlite3.Connection, client: Client) -> bool:
    """Return whether the turn after which the client became idle left an agent running, which has not reported yet."""
    last = db.execute(_LAST_STEP, {"session": client.session_id}).fetchone()
    if not last or not last["pending_agents"]:
        return False
    return (milliseconds(last["timestamp"]) or 0) >= client.status_since - _END_OF_TURN_MS


def _would_have_a_file(db: sqlite3.Connection, root: Root, session_id: str) -> bool:
    """Return whether a running client of this session would have its file beside this root."""
    from tailer.store.archive import catalog  # The status line starts faster without this.

    transcripts = catalog.main_transcripts(db, session_id)
    projects = root.folder()
    is_here = any(os.path.exists(os.path.join(projects, each.name)) for each in transcripts)
    last = db.execute(_LAST_STEP, {"session": session_id}).fetchone()
    version = tuple(map(int, re.findall(r"\d{1,9}", last["version"] or ""))) if last else ()
    is_older_client = bool(version) and version < _FIRST_VERSION_WITH_A_FILE
    return is_here and not is_older_client and not _is_mirrored(db, root, session_id)


def _may_run_without_a_file(db: sqlite3.Connection, folder: str, session_id: str) -> bool:
    """Return whether the session may still run. A teammate never has a file, and a cleanup can remove anyone's."""
    last = db.execute(_LAST_SIGN_OF_LIFE, {"session": session_id}).fetchone()
    if not last or last["has_exited"]:
        return False
    with suppress(OSError):
        if (milliseconds(last["timestamp"]) or 0) > 1000 * os.path.getmtime(folder) + _END_OF_TURN_MS:
            return True  # It has written since the last file was removed.
    return bool(last["is_teammate"]) or last["kind"] in _IN_A_TURN


def _is_mirrored(db: sqlite3.Connection, root: Root, session_id: str) -> bool:
    """Return whether the session is from a root that has a label, and is not one of Claude Code's own folders."""
    has_label = db.execute("SELECT 1 FROM sessions WHERE session_id = ? AND source IS NOT NULL", [session_id])
    return bool(has_label.fetchone()) and root.folder() not in map(Root.folder, config.defaults().roots)


def _is_stored(db: sqlite3.Connection, session_id: str | None) -> bool:
    return bool(db.execute("SELECT 1 FROM sessions WHERE session_id = ?", [session_id]).fetchone())
