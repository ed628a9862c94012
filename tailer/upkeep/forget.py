"""Erase whole sessions. What survives is derived again, so a fork takes over what it shared with them."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from tailer.config import Settings
from tailer.errors import TailerError
from tailer.reports.sessions import SessionFile, find_projects, find_session_id, session_files
from tailer.sources.layout import project_folder
from tailer.store import catalog
from tailer.store.writer import Writer
from tailer.transcript.fields import utc_text
from tailer.upkeep.rebuild import rebuild

# Every session, with or without nodes: an empty file, or a side file alone, belongs to one too.
_SESSIONS = """
    SELECT session_id, project, ended_at FROM sessions
    UNION ALL
    SELECT session_id, NULL, NULL FROM catalog
    WHERE session_id NOT IN (SELECT session_id FROM sessions) GROUP BY session_id
"""


def select(
    db: sqlite3.Connection, names: Iterable[str], project: str | None, before: datetime | None
) -> dict[str, list[SessionFile]]:
    """The sessions that meet every condition given, each with its files."""
    named = {find_session_id(db, name) for name in names}
    projects = find_projects(db, project) if project is not None else []
    if len(projects) > 1:
        raise TailerError(f"{project!r} could be {' or '.join(projects)}")
    folder = project_folder(projects[0]) if projects else project
    chosen = {}
    for session_id, its_project, ended_at in db.execute(_SESSIONS).fetchall():
        if named and session_id not in named:
            continue
        files = session_files(db, session_id)
        in_folder = any(file.name.partition("/")[0] == folder for file in files)
        if project is not None and not (its_project in projects if projects and its_project else in_folder):
            continue
        last_active = ended_at or utc_text(1000 * max(file.modified or 0 for file in files))
        if before is None or str(last_active) < str(utc_text(before.isoformat())):
            chosen[session_id] = files
    return chosen


def forget(writer: Writer, settings: Settings, sessions: dict[str, list[SessionFile]]) -> list[str]:
    """Erase their files, and name the sessions whose own files hold copies of some of their records."""
    db = writer.db
    files = {file for files in sessions.values() for file in files}
    marks = {*sessions, *(catalog.mark(file.name) for file in files)}
    writer.begin()
    db.executemany("INSERT OR REPLACE INTO forgotten (mark) VALUES (?)", [(mark,) for mark in marks])
    db.executemany("DELETE FROM catalog WHERE id = ?", [(file.id,) for file in files])
    orphaned = "SELECT id FROM versions WHERE file_id NOT IN (SELECT id FROM catalog)"
    db.execute(f"CREATE TEMP TABLE erased AS SELECT uuid FROM records WHERE version_id IN ({orphaned})")
    db.execute(f"DELETE FROM chunks WHERE version_id IN ({orphaned})")
    db.execute(f"DELETE FROM versions WHERE id IN ({orphaned})")
    rebuild(writer, settings)
    holders = db.execute("""
        SELECT DISTINCT coalesce(f.session_id, f.path)
        FROM records AS r JOIN versions AS v ON v.id = r.version_id JOIN catalog AS f ON f.id = v.file_id
        WHERE r.uuid IN erased ORDER BY 1
    """).fetchall()
    db.execute("DROP TABLE erased")
    return [holder for (holder,) in holders]
