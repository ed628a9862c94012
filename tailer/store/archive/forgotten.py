"""Remember which sessions were forgotten by name, so that they stay out until `forget --undo`."""

import os
import sqlite3
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tailer.sources.layout import printable, transcript_of_sidecar

_IS_SESSION = "identifier NOT LIKE 'agent-%.json%' AND identifier NOT LIKE '%.md'"  # Format 3 also listed plans.
_FORGET = """
    INSERT INTO forgotten (identifier, forgotten_ns, is_shared, purged) VALUES (?, ?, ?, TRUE)
    ON CONFLICT DO UPDATE SET forgotten_ns = excluded.forgotten_ns, is_shared = excluded.is_shared
"""


class Decision(NamedTuple):
    """The last word on a session, or on a file name. Of two, the greater one counts."""

    at_ns: int
    is_forgotten: bool
    is_shared: bool = True  # It applies to every machine that shares the backup folder.


def add(db: sqlite3.Connection, session_ids: Iterable[str], names_without_session: Iterable[str]) -> None:
    """Add sessions, and those of their files whose names do not tell the session."""
    identifiers = {*session_ids, *map(_identifier, names_without_session)}
    decide(db, dict.fromkeys(identifiers, Decision(_next_ns(db), is_forgotten=True)))
    db.executemany("UPDATE forgotten SET purged = 0 WHERE identifier = ?", [(each,) for each in identifiers])


def remove(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    """Let the sessions in again. The names of files stay while any session does: see `keeps_out`."""
    let_in = Decision(_next_ns(db), is_forgotten=False)
    decide(db, dict.fromkeys(sessions(db).keys() & session_ids, let_in))
    if not sessions(db):
        decide(db, {name: let_in for name, decision in decisions(db).items() if decision.is_forgotten})


def decide(db: sqlite3.Connection, new: Mapping[str, Decision]) -> None:
    """Store the decisions. This erases nothing."""
    for identifier, decision in new.items():
        if decision.is_forgotten:
            db.execute("DELETE FROM let_in WHERE identifier = ?", [identifier])
            db.execute(_FORGET, [identifier, decision.at_ns, decision.is_shared])
        else:
            db.execute("DELETE FROM forgotten WHERE identifier = ?", [identifier])
            db.execute("INSERT OR REPLACE INTO let_in VALUES (?, ?)", [identifier, decision.at_ns])


def decisions(db: sqlite3.Connection) -> dict[str, Decision]:
    rows = db.execute(
        """SELECT identifier, coalesce(forgotten_ns, 0), TRUE, is_shared FROM forgotten
           UNION ALL SELECT identifier, let_in_ns, FALSE, TRUE FROM let_in"""
    )
    return {name: Decision(at_ns, bool(is_forgotten), bool(is_shared)) for name, at_ns, is_forgotten, is_shared in rows}


def sessions(db: sqlite3.Connection) -> dict[str, int | None]:
    """Return when each session was forgotten, in nanoseconds since the epoch, if that is known."""
    rows = db.execute(f"SELECT identifier, forgotten_ns FROM forgotten WHERE {_IS_SESSION}")
    return dict(rows.fetchall())


def has_any(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten").fetchone())


def has_session(db: sqlite3.Connection, session_id: str | None) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier = ?", [session_id]).fetchone())


def keeps_out(db: sqlite3.Connection, name: str, session_id: str | None) -> bool:
    """Return whether a file has to stay out."""
    return has_session(db, identifier_of(name, session_id))


def identifier_of(name: str, session_id: str | None) -> str:
    """Return what decides about a file: its session, and its name only if that is unknown."""
    return session_id or _identifier(name)


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE forgotten SET purged = 1")


def _next_ns(db: sqlite3.Connection) -> int:
    """Return the time for a new decision. It comes after all known ones, even if another machine's clock is ahead."""
    return max([time.time_ns(), *(decision.at_ns + 1 for decision in decisions(db).values())])


def _identifier(name: str) -> str:
    """Return what identifies a subagent's files even after a move: its transcript's name, without the folders."""
    return printable(os.path.basename(transcript_of_sidecar(name)))
