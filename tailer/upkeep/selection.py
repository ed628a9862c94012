"""Choose the sessions that `forget` erases, or that `restore` writes."""

import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tailer.archive import catalog
from tailer.archive.catalog import ArchivedFile
from tailer.sources.layout import project_folders
from tailer.transcript.projects import may_be_folder_of, project_of

# This includes sessions without nodes, such as one that has only an empty file or a side file.
_SESSIONS = """
    SELECT session_id, project, cwd FROM sessions
    UNION ALL
    SELECT session_id, NULL, NULL FROM catalog
    WHERE session_id IS NOT NULL AND session_id NOT IN (SELECT session_id FROM sessions) GROUP BY session_id
"""


class Conditions(NamedTuple):
    """Which sessions to choose. A session has to meet all the conditions that are given."""

    session_ids: Collection[str] | None = None
    project: Collection[str] | None = None  # Every spelling of its path, or its folder's name.


class Unarchived(NamedTuple):
    """What is known of a session from files that are not in the archive: those that are unread or were pruned."""

    project: str | None
    cwd: str | None
    names: list[str]


@dataclass
class _Session:
    db: sqlite3.Connection
    id: str
    project: str | None
    cwd: str | None
    unarchived_names: Collection[str] = ()

    def belongs_to(self, spellings: Collection[str]) -> bool:
        """Return whether its project matches, or its own folder, which `[projects]` may have put in another project."""
        return self.project in spellings or (self.cwd is not None and project_of(self.cwd) in spellings)

    @cached_property
    def files(self) -> list[ArchivedFile]:
        return catalog.files_of_session(self.db, self.id)

    @property
    def folders(self) -> set[str]:
        own = [file.name for file in self.files if not file.is_inherited]  # Those may be in another project.
        return project_folders([*own, *self.unarchived_names])


def select(
    db: sqlite3.Connection, conditions: Conditions, unarchived: Mapping[str, Unarchived] | None = None
) -> dict[str, list[ArchivedFile]]:
    """Return the sessions, each with its own files. Those exclude a file that only holds some of its lines."""
    by_id = {session_id: _Session(db, session_id, project, cwd) for session_id, project, cwd in db.execute(_SESSIONS)}
    for session_id, known in (unarchived or {}).items():
        stored = by_id.get(session_id)
        best = stored if stored and stored.cwd else known
        by_id[session_id] = _Session(db, session_id, best.project, best.cwd, known.names)
    sessions = list(by_id.values())
    if conditions.project is not None:
        sessions = _in_project(sessions, conditions.project)
    if conditions.session_ids is not None:
        sessions = [session for session in sessions if session.id in conditions.session_ids]
    return {session.id: session.files for session in sessions}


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
