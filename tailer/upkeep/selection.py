"""Choose the sessions that `forget` erases, or that `restore` writes."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from tailer.archive import catalog
from tailer.archive.catalog import ArchivedFile
from tailer.sources.layout import project_folders
from tailer.transcript.fields import utc_text
from tailer.transcript.projects import may_be_folder_of, project_of

# This includes sessions without nodes, such as one that has only an empty file or a side file.
_SESSIONS = """
    SELECT session_id, project, cwd, ended_at FROM sessions
    UNION ALL
    SELECT session_id, NULL, NULL, NULL FROM catalog
    WHERE session_id IS NOT NULL AND session_id NOT IN (SELECT session_id FROM sessions) GROUP BY session_id
"""
_LAST_TIME_IN_FILES = """
    SELECT max(c.value) FROM catalog AS f
    CROSS JOIN generations AS g ON g.file_id = f.id CROSS JOIN candidates AS c ON c.generation_id = g.id
    WHERE f.session_id = ? AND c.name = 'ended_at'
"""


class Conditions(NamedTuple):
    """Which sessions to choose. A session has to meet all the conditions that are given."""

    session_ids: Collection[str] | None = None
    project: Collection[str] | None = None  # Every spelling of its path, or its folder's name.
    idle_since: datetime | None = None


@dataclass
class _Session:
    db: sqlite3.Connection
    id: str
    project: str | None
    cwd: str | None
    ended_at: str | None

    def belongs_to(self, spellings: Collection[str]) -> bool:
        """Return whether its project matches, or its own folder, which `[projects]` may have put in another project."""
        return self.project in spellings or (self.cwd is not None and project_of(self.cwd) in spellings)

    @cached_property
    def files(self) -> list[ArchivedFile]:
        return catalog.files_of_session(self.db, self.id)

    @property
    def folders(self) -> set[str]:
        return project_folders(file.name for file in self.files)


def select(db: sqlite3.Connection, conditions: Conditions) -> dict[str, list[ArchivedFile]]:
    """Return the sessions, each with its own files. Those exclude a file that only holds some of its lines."""
    since = conditions.idle_since and utc_text(conditions.idle_since.isoformat())
    sessions = [_Session(db, *row) for row in db.execute(_SESSIONS)]
    if conditions.project is not None:
        sessions = _in_project(sessions, conditions.project)
    if conditions.session_ids is not None:
        sessions = [session for session in sessions if session.id in conditions.session_ids]
    return {session.id: session.files for session in sessions if not since or _last_active(db, session) < since}


def _in_project(sessions: list[_Session], spellings: Collection[str]) -> list[_Session]:
    """Return the project's sessions. For one with no project, its folder decides, unless only other projects use it."""
    ours = {folder for session in sessions if session.belongs_to(spellings) for folder in session.folders}
    taken = {folder for session in sessions if session.project for folder in session.folders}

    def is_its_folder(folder: str) -> bool:
        fits = any(may_be_folder_of(path, folder) for path in spellings)
        return fits and (folder in ours or folder not in taken)

    return [
        session
        for session in sessions
        if session.belongs_to(spellings)
        or not session.folders.isdisjoint(spellings)
        or (not session.project and any(map(is_its_folder, session.folders)))
    ]


def _last_active(db: sqlite3.Connection, session: _Session) -> str:
    """Return the time of the last line in the session's files. Other sessions' lines count, as they are erased too."""
    (in_files,) = db.execute(_LAST_TIME_IN_FILES, [session.id]).fetchone()
    modified = max((file.modified or 0 for file in session.files), default=0)
    return max(session.ended_at or str(utc_text(1000 * modified)), in_files or "")
