"""Choose the sessions that `forget` erases, or that `restore` writes."""

import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tailer.reports.coverage import working_folders
from tailer.sources.layout import project_folders
from tailer.sources.matcher import Matcher
from tailer.sources.projects import may_be_folder_of
from tailer.store.archive import catalog
from tailer.store.archive.catalog import ArchivedFile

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
    project: Matcher | None = None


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
        sessions = _in_project(db, sessions, conditions.project)
    if conditions.session_ids is not None:
        sessions = [session for session in sessions if session.id in conditions.session_ids]
    return {session.id: session.files for session in sessions}


def _in_project(db: sqlite3.Connection, sessions: list[_Session], matcher: Matcher) -> list[_Session]:
    """Return the covered sessions. For one with no project, its folder decides, unless only other projects use it."""
    known = working_folders(db)
    placed = {folder.session_id for folder in known}
    covered = {folder.session_id for folder in known if folder.is_covered_by(matcher)}
    covered |= {each.id for each in sessions if each.cwd and each.id not in placed and matcher.covers(each.cwd)}
    ours = {folder for session in sessions if session.id in covered for folder in session.folders}
    taken = {folder for session in sessions if session.project for folder in session.folders}
    paths = matcher.spellings | {each.cwd for each in sessions if each.cwd and each.id in covered}

    def is_its_folder(folder: str) -> bool:
        fits = any(may_be_folder_of(path, folder) for path in paths)
        return fits and (folder in ours or folder not in taken)

    return [
        session
        for session in sessions
        if session.id in covered
        or any(map(matcher.names_folder, session.folders))
        or (not session.project and any(map(is_its_folder, session.folders)))
    ]
