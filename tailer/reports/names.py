"""Find sessions and projects by the names that a user types."""

import json
import os
import sqlite3
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tailer.errors import TailerError
from tailer.sources.layout import real_path
from tailer.sources.projects import is_absolute, last_part, plain, project_of
from tailer.system import fold_case

if TYPE_CHECKING:
    from tailer.sources.matcher import Matcher

NEAREST = 3  # The number of projects to suggest.

# The first query that finds a session wins.
_SESSION_LOOKUPS = (
    "SELECT session_id FROM sessions WHERE session_id = :name UNION SELECT :name FROM catalog WHERE session_id = :name",
    "SELECT session_id FROM sessions WHERE title = :name",
    "SELECT session_id FROM {ids} WHERE substr(session_id, 1, length(:name)) = :name AND :name != ''",
    "SELECT session_id FROM sessions WHERE ai_title = :name",
)
_IDS = "(SELECT session_id FROM sessions UNION SELECT session_id FROM catalog UNION SELECT value FROM json_each(:more))"
# The folders that a session worked in, if they are not its project itself.
_ELSEWHERE = """
    SELECT session_id, folder.value, project.value
    FROM attributes AS project INDEXED BY attributes_projects
    CROSS JOIN attributes AS folder ON folder.thread_id = project.thread_id AND folder.name IN ('cwd', 'first_cwd')
    CROSS JOIN threads ON threads.id = project.thread_id
    WHERE project.name = 'project' AND folder.value != project.value AND session_id IS NOT NULL
"""


def find_session_id(
    db: sqlite3.Connection, name: str, more_ids: Collection[str] = (), *, among: Collection[str] | None = None
) -> str:
    """Return the id of the one session that has this id, title or id prefix. Raise an error if none or several do."""
    if name in more_ids:
        return name
    for query in _SESSION_LOOKUPS:
        rows = db.execute(query.format(ids=_IDS), {"name": name, "more": json.dumps(list(more_ids))})
        if found := [row[0] for row in rows if among is None or row[0] in among]:
            return only_match(name, found)
    if among is None:
        _fail_if_erased(db, name)
    raise TailerError(f"no session has the id, id prefix or title {name!r}")


def _fail_if_erased(db: sqlite3.Connection, name: str) -> None:
    from tailer.store.archive import forgotten, pruned  # Reports start faster without these.

    for how, session_ids in ("forgotten", forgotten.sessions(db)), ("pruned", pruned.sessions(db)):
        for session_id in sorted(session_ids):
            if name and session_id.startswith(name):
                undo = f"tailer forget --undo {session_id}"
                raise TailerError(f"session {session_id} was {how}: `{undo}` lets it in again")


def only_match(name: str, session_ids: Sequence[str]) -> str:
    if len(session_ids) > 1:
        more = ", ..." if len(session_ids) > 4 else ""
        raise TailerError(f"{name!r} matches {len(session_ids)} sessions: {', '.join(session_ids[:4])}{more}")
    return session_ids[0]


class Covered(NamedTuple):
    projects: list[str]
    more_sessions: list[str]  # These worked there too, but have moved, or `[projects]` gives them another project.

    @property
    def is_empty(self) -> bool:
        return not (self.projects or self.more_sessions)


def find_projects(db: sqlite3.Connection, name: str, among: Collection[str] | None = None) -> Covered:
    """Return what a path or a last part covers, of all sessions or of those given."""
    projects = all_projects(db, among)
    matcher = _matcher_of(db, _paths_named(name, projects))
    more = {
        session_id
        for session_id, folder, project in db.execute(_ELSEWHERE)
        if matcher.covers(folder) and not matcher.covers(project) and (among is None or session_id in among)
    }
    return Covered(list(filter(matcher.covers, projects)), sorted(more))


def find_project(db: sqlite3.Connection, name: str, more_projects: Collection[str] = ()) -> "Matcher":
    """Return the matcher for one path. Raise an error if the name is the last part of several."""
    paths = _paths_named(name, sorted({*all_projects(db), *more_projects}))
    if len({_comparable(real_path(path)) for path in paths}) > 1:
        raise TailerError(f"{name!r} could be {' or '.join(paths)}")
    return _matcher_of(db, paths, more_projects)


def _matcher_of(db: sqlite3.Connection, paths: list[str], more_projects: Collection[str] = ()) -> "Matcher":
    """Return a matcher. It leaves out a mistyped path, which would otherwise stand for the whole project around it."""
    from tailer.sources.matcher import Matcher  # Most reports name no project, and start faster without these.
    from tailer.store.archive import projects

    project_folders = projects.project_folders(db)

    def is_known(path: str) -> bool:
        if _comparable(project_of(path, project_folders)) == _comparable(path) or os.path.isdir(path):
            return True
        folders = [*more_projects, *(folder for _, folder, _ in db.execute(_ELSEWHERE))]
        folders += [entry.pattern for entry in project_folders]
        return any(f"{_comparable(folder)}/".startswith(f"{_comparable(path)}/") for folder in folders)

    return Matcher(list(filter(is_known, paths)), project_folders)


def _paths_named(name: str, projects: Sequence[str]) -> list[str]:
    """Return the paths that a user means. A name that fits nothing stays, since a folder of transcripts may have it."""
    if is_absolute(name):
        return [name]
    if not name:
        return []
    wanted = {_comparable(name), _comparable(os.path.realpath(name))}
    exact = [project for project in projects if _comparable(real_path(project)) in wanted]
    with_ending = [project for project in projects if _comparable(project).endswith(_comparable(f"/{name}"))]
    return exact or with_ending or [os.path.abspath(name) if os.path.isdir(name) else name]


def _comparable(path: str) -> str:
    return fold_case(plain(path))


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


def all_session_ids(db: sqlite3.Connection) -> set[str]:
    return {row[0] for row in db.execute("SELECT session_id FROM sessions")}
