"""Find projects by the names that a user types, and give them short names."""

import json
import os
import sqlite3
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tailer.errors import TailerError
from tailer.sources.projects import comparable, inner_path, is_absolute, last_part, short_names

if TYPE_CHECKING:  # Most reports name no project, and start faster without the matcher.
    from tailer.reports.coverage import WorkingFolder
    from tailer.sources.matcher import Matcher

NEAREST = 3  # The number of projects to suggest.
MOST_CHOICES = 20

_NAMES_OF_IDENTITIES = """
    SELECT DISTINCT value FROM places CROSS JOIN attributes USING (thread_id)
    WHERE identity IN (SELECT value FROM json_each(?)) AND name = 'project'
"""


class Covered(NamedTuple):
    projects: list[str]
    more_sessions: list[str]  # These worked there too, but other sessions of their projects did not.

    @property
    def is_empty(self) -> bool:
        return not (self.projects or self.more_sessions)

    def has(self, session_id: str, project: str | None) -> bool:
        return project in self.projects or session_id in self.more_sessions


def find_projects(db: sqlite3.Connection, name: str, among: Collection[str] | None = None) -> Covered:
    """Return what a path or a last part covers, of all sessions or of those given."""
    from tailer.reports.coverage import working_folders

    folders = [each for each in working_folders(db) if among is None or each.session_id in among]
    matcher = _matcher_of(db, name, folders)
    covered = {each.session_id for each in folders if each.is_covered_by(matcher)}
    project_of = {each.session_id: each.project for each in folders if each.project}
    partly = {project for session_id, project in project_of.items() if session_id not in covered}
    return Covered(
        projects=sorted(set(project_of.values()) - partly),
        more_sessions=sorted(session_id for session_id in covered if project_of.get(session_id) in partly),
    )


def find_projects_to_follow(db: sqlite3.Connection, name: str) -> Covered:
    """Return what a name covers. Raise an error if that is nothing, unless it is a folder that may get a session."""
    from tailer.sources.folders import is_folder

    covered = find_projects(db, name)
    if covered.is_empty and not is_folder(os.path.abspath(name)):
        raise TailerError(no_such_project(name, all_projects(db)))
    return covered


def find_project(db: sqlite3.Connection, name: str, more_projects: Collection[str] = ()) -> "Matcher":
    """Return the matcher for a path or a last part. `more_projects` are those of sessions that are not stored."""
    from tailer.reports.coverage import working_folders

    return _matcher_of(db, name, working_folders(db), more_projects)


def larger_projects(db: sqlite3.Connection, matcher: "Matcher") -> set[str]:
    """Return the projects of which the matcher's path is only one folder."""
    from tailer.sources.folders import real_path

    identities = [part.checkout.identity for part in matcher.parts if not part.listed_project]
    projects = {name for (name,) in db.execute(_NAMES_OF_IDENTITIES, [json.dumps(identities)])} or matcher.spellings
    named = {comparable(real_path(pattern)) for pattern in matcher.patterns}
    return {project for project in projects if comparable(real_path(project)) not in named}


def _matcher_of(
    db: sqlite3.Connection, name: str, folders: Sequence["WorkingFolder"], more_projects: Collection[str] = ()
) -> "Matcher":
    """Return a matcher. It leaves out a mistyped path, which would otherwise stand for the whole project around it."""
    from tailer.reports.coverage import matcher_for
    from tailer.sources.checkouts import listed_project
    from tailer.sources.folders import is_folder
    from tailer.store.archive.projects import project_folders

    paths, entries = _paths_named(name, folders, more_projects), project_folders(db)
    wanted = set(map(comparable, paths))
    named_projects = {
        each.project: each.checkout._replace(top=each.project, main=each.project)
        for each in folders
        if each.project and each.checkout and comparable(each.project) in wanted
        if not listed_project(each.path, each.checkout, entries)
    }
    matcher = matcher_for(db, paths, named_projects)
    known = {*more_projects, *(each.path for each in folders), *(entry.pattern for entry in entries)}

    def is_meant(path: str) -> bool:
        if comparable(matcher.project_of(path)) == comparable(path) or is_folder(path):
            return True
        return any(inner_path(folder, path) is not None for folder in known)

    return matcher if all(map(is_meant, matcher.patterns)) else matcher_for(db, [])


def _paths_named(name: str, folders: Sequence["WorkingFolder"], more_projects: Collection[str]) -> list[str]:
    """Return the paths of the one project that a user means.

    A name that fits nothing stays, since a folder of transcripts may have it.
    """
    from tailer.sources.folders import is_folder, real_path

    if is_absolute(name) or not name:
        return [name] if name else []
    projects = sorted({*more_projects, *(each.project for each in folders if each.project)})
    wanted, ending = {comparable(name), comparable(real_path(os.path.abspath(name)))}, comparable(f"/{name}")
    # A project is named after one of its clones, and which one can change.
    clones = {(each.checkout.main, each.project) for each in folders if each.checkout and each.project}
    paths = (
        [project for project in projects if comparable(real_path(project)) in wanted]
        or [project for project in projects if comparable(project).endswith(ending)]
        or list({project: main for main, project in sorted(clones) if comparable(main).endswith(ending)}.values())
    )
    if len({comparable(real_path(path)) for path in paths}) > 1:
        more = ", ..." if paths[MOST_CHOICES:] else ""
        choices = ", ".join(paths[:MOST_CHOICES]) + more
        raise TailerError(f"{name!r} matches {len(paths)} projects, so give more of its path: {choices}")
    return paths or [os.path.abspath(name) if is_folder(os.path.abspath(name)) else name]


def no_such_project(name: str, projects: Sequence[str]) -> str:
    """Return the message for an unknown project. It suggests the projects that contain the name, then similar ones."""
    from difflib import SequenceMatcher

    wanted = last_part(name).lower()

    def similarity(project: str) -> tuple[bool, float]:
        return wanted in project.lower(), SequenceMatcher(None, wanted, last_part(project).lower()).ratio()

    nearest = ", ".join(sorted(projects, key=similarity, reverse=True)[:NEAREST])
    return f"no project matches {name!r}" + (f"; the nearest: {nearest}" if nearest else "")


def all_projects(db: sqlite3.Connection, among: Collection[str] | None = None) -> list[str]:
    """Return the projects of all sessions, or of those given."""
    if among is None:
        return sorted(row[0] for row in db.execute("SELECT DISTINCT value FROM attributes WHERE name = 'project'"))
    rows = db.execute("SELECT session_id, project FROM sessions WHERE project IS NOT NULL")
    return sorted({project for session_id, project in rows if session_id in among})


def project_names(db: sqlite3.Connection) -> dict[str, str]:
    """Return each project's shortest name that `--project` would take."""
    return short_names(all_projects(db))
