"""Find sessions and projects by the names that a user types."""

import json
import os
import sqlite3
from collections.abc import Collection, Sequence

from tailer.errors import TailerError
from tailer.sources.layout import real_path
from tailer.system import fold_case
from tailer.transcript.projects import last_part, plain

NEAREST = 3  # The number of projects to suggest.

# The first query that finds a session wins.
_SESSION_LOOKUPS = (
    "SELECT session_id FROM sessions WHERE session_id = :name UNION SELECT :name FROM catalog WHERE session_id = :name",
    "SELECT session_id FROM sessions WHERE title = :name",
    "SELECT session_id FROM {ids} WHERE substr(session_id, 1, length(:name)) = :name AND :name != ''",
    "SELECT session_id FROM sessions WHERE ai_title = :name",
)
_IDS = "(SELECT session_id FROM sessions UNION SELECT session_id FROM catalog UNION SELECT value FROM json_each(:more))"


def find_session_id(db: sqlite3.Connection, name: str, more_ids: Collection[str] = ()) -> str:
    """Return the id of the one session that has this id, title or id prefix. Raise an error if none or several do."""
    if name in more_ids:
        return name
    for query in _SESSION_LOOKUPS:
        rows = db.execute(query.format(ids=_IDS), {"name": name, "more": json.dumps(list(more_ids))})
        if found := [row[0] for row in rows]:
            return only_match(name, found)
    _fail_if_erased(db, name)
    raise TailerError(f"no session has the id, id prefix or title {name!r}")


def _fail_if_erased(db: sqlite3.Connection, name: str) -> None:
    from tailer.archive import forgotten, pruned  # Reports start faster without these.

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


def find_projects(db: sqlite3.Connection, name: str, more_projects: Collection[str] = ()) -> list[str]:
    """Return the projects at this path, also through symbolic links, or else those whose path ends in this name."""
    if not name:
        return []
    projects = sorted({*all_projects(db), *more_projects})
    wanted = {_comparable(name), _comparable(os.path.realpath(name))}
    exact = [project for project in projects if _comparable(real_path(project)) in wanted]
    ending = _comparable(f"/{name}")
    return exact or [project for project in projects if _comparable(project).endswith(ending)]


def _comparable(path: str) -> str:
    return fold_case(plain(path))


def spellings_of_project(db: sqlite3.Connection, name: str, more_projects: Collection[str] = ()) -> set[str]:
    """Return every spelling of one project's path. Its folder may have files even if no session names the project."""
    projects = find_projects(db, name, more_projects)
    if len({_comparable(real_path(project)) for project in projects}) > 1:
        raise TailerError(f"{name!r} could be {' or '.join(projects)}")
    return {spelling for path in projects or [name] for spelling in (path, real_path(path))}


def no_such_project(name: str, projects: Sequence[str]) -> str:
    """Return the message for an unknown project. It suggests the projects that contain the name, then similar ones."""
    from difflib import SequenceMatcher

    wanted = last_part(name).lower()

    def similarity(project: str) -> tuple[bool, float]:
        return wanted in project.lower(), SequenceMatcher(None, wanted, last_part(project).lower()).ratio()

    nearest = ", ".join(sorted(projects, key=similarity, reverse=True)[:NEAREST])
    return f"no project matches {name!r}" + (f"; the nearest: {nearest}" if nearest else "")


def all_projects(db: sqlite3.Connection) -> list[str]:
    return sorted(row[0] for row in db.execute("SELECT DISTINCT value FROM attributes WHERE name = 'project'"))


def all_session_ids(db: sqlite3.Connection) -> set[str]:
    return {row[0] for row in db.execute("SELECT session_id FROM sessions")}
