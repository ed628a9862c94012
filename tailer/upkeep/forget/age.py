"""Decide which sessions are old enough to be pruned. What is not read has no age."""

import sqlite3
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from tailer.derive.session_files import generations_with_lines_of, sessions_with_lines_in_files
from tailer.store.archive import generations
from tailer.store.archive.catalog import ArchivedFile
from tailer.store.archive.unread import UnreadFile
from tailer.system.times import utc_text
from tailer.upkeep.forget.disk import Disk


class Judgement(NamedTuple):
    old: dict[str, list[ArchivedFile]]
    of_unknown_age: dict[str, str]  # Each with the reason.
    with_lines_of_others: list[str]  # These are old, but their files have lines of a session that stays.


def judge(
    db: sqlite3.Connection, sessions: Mapping[str, list[ArchivedFile]], idle_since: datetime, disk: Disk
) -> Judgement:
    since = str(utc_text(idle_since.isoformat()))
    old, of_unknown_age = {}, {}
    for session_id, files in sessions.items():
        last_active = _last_active(db, session_id, files)
        was_resumed = any(_has_grown_since(file, idle_since) for file in disk.unread.get(session_id, ()))
        if was_resumed or (last_active and last_active >= since):
            continue
        if reason := disk.what_is_unread_of(session_id):
            of_unknown_age[session_id] = reason
        elif last_active:
            old[session_id] = files
    free = _without_those_tied_to_others(db, old)
    tied = [session_id for session_id, files in old.items() if files and session_id not in free]
    return Judgement(free, of_unknown_age, tied)


def _last_active(db: sqlite3.Connection, session_id: str, files: list[ArchivedFile]) -> str | None:
    """Return the time of the session's last line, or else that of its latest file. Return None if nothing is read."""
    (ended_at,) = db.execute("SELECT max(ended_at) FROM sessions WHERE session_id = ?", [session_id]).fetchone()
    if ended_at:
        return str(ended_at)
    times = [file.modified for file in files if file.modified is not None]
    return utc_text(1000 * max(times)) if times else None


def _has_grown_since(file: UnreadFile, since: datetime) -> bool:
    """Return whether the file was once read to its end, and has got more since that time."""
    if not file.known or not file.known.stat_signature:
        return False
    return file.found.size > file.known.size and file.found.modified >= since.timestamp()


def _without_those_tied_to_others(
    db: sqlite3.Connection, old: dict[str, list[ArchivedFile]]
) -> dict[str, list[ArchivedFile]]:
    """Leave out each session whose files have lines of one that stays, or whose only lines are in a file that stays."""
    in_its_files = {session_id: sessions_with_lines_in_files(db, files) for session_id, files in old.items()}
    hosts = {
        session_id: {generations.bookmark(db, each).session_id for each in generations_with_lines_of(db, session_id)}
        for session_id, files in old.items()
        if not files
    }
    tied_to = in_its_files | hosts
    while spared := {session_id for session_id in old if not tied_to[session_id] <= old.keys()}:
        old = {session_id: files for session_id, files in old.items() if session_id not in spared}
    return old
