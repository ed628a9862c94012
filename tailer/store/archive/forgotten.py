"""Remember which sessions were forgotten by name, so that they stay out until `forget --undo`."""

import os
import sqlite3
import time
from collections.abc import Iterable

from tailer.sources.layout import printable, transcript_of_sidecar

_IS_SESSION = "identifier NOT LIKE 'agent-%.json%' AND identifier NOT LIKE '%.md'"  # Format 3 also listed plans.


def add(db: sqlite3.Connection, session_ids: Iterable[str], names_without_session: Iterable[str]) -> None:
    """Add sessions, and those of their files whose names do not tell the session."""
    identifiers = {*session_ids, *map(_identifier, names_without_session)}
    insert = "INSERT OR REPLACE INTO forgotten (identifier, forgotten_ns) VALUES (?, ?)"
    db.executemany(insert, [(identifier, time.time_ns()) for identifier in identifiers])


def remove(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    """Let the sessions in again. The names of files stay while any session does: see `keeps_out`."""
    db.executemany("DELETE FROM forgotten WHERE identifier = ?", [(session_id,) for session_id in session_ids])
    if not sessions(db):
        db.execute("DELETE FROM forgotten")


def sessions(db: sqlite3.Connection) -> dict[str, int | None]:
    """Return when each session was forgotten, in nanoseconds since the epoch, if that is known."""
    rows = db.execute(f"SELECT identifier, forgotten_ns FROM forgotten WHERE {_IS_SESSION}")
    return dict(rows.fetchall())


def has_any(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten").fetchone())


def has_session(db: sqlite3.Connection, session_id: str | None) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier = ?", [session_id]).fetchone())


def keeps_out(db: sqlite3.Connection, name: str, session_id: str | None) -> bool:
    """Return whether a file has to stay out. Its session decides, and its name only if that is unknown."""
    if session_id:
        return has_session(db, session_id)
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier = ?", [_identifier(name)]).fetchone())


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE forgotten SET purged = 1")


def _identifier(name: str) -> str:
    """Return what identifies a subagent's files even after a move: its transcript's name, without the folders."""
    return printable(os.path.basename(transcript_of_sidecar(name)))
