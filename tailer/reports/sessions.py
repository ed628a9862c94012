"""Find sessions and projects by what a person would type, and list them."""

import json
import os
import sqlite3
from collections.abc import Sequence
from typing import Any

from tailer.errors import TailerError
from tailer.sources.layout import real_path
from tailer.transcript.projects import with_capital_drive

Record = dict[str, Any]

_WAYS_TO_NAME = (
    "SELECT session_id FROM {ids} WHERE session_id = :name",
    "SELECT session_id FROM sessions WHERE title = :name",
    "SELECT session_id FROM {ids} WHERE substr(session_id, 1, length(:name)) = :name AND :name != ''",
    "SELECT session_id FROM sessions WHERE ai_title = :name",
)
_IDS = "(SELECT session_id FROM sessions UNION SELECT session_id FROM catalog)"


def find_session_id(db: sqlite3.Connection, name: str) -> str:
    """The one session with this id, title or start of an id."""
    for query in _WAYS_TO_NAME:
        found = [row[0] for row in db.execute(query.format(ids=_IDS), {"name": name})]
        if len(found) > 1:
            more = ", ..." if len(found) > 4 else ""
            raise TailerError(f"{name!r} matches {len(found)} sessions: {', '.join(found[:4])}{more}")
        if found:
            return str(found[0])
    raise TailerError(f"no session has the id, id prefix or title {name!r}")


def find_projects(db: sqlite3.Connection, name: str) -> list[str]:
    """The project at this path, in each spelling that links give it. Else those whose path ends in this name."""
    if not name:
        return []
    projects = sorted(row[0] for row in db.execute("SELECT DISTINCT value FROM facts WHERE name = 'project'"))
    wanted = {with_capital_drive(name), os.path.realpath(name)}
    exact = [project for project in projects if real_path(project) in wanted]
    return exact or [project for project in projects if project.replace("\\", "/").endswith(f"/{name}")]


def list_sessions(
    db: sqlite3.Connection, *, title: str | None = None, projects: Sequence[str] | None = None, orphaned: bool = False
) -> list[Record]:
    """Most recent first. An `orphaned` session's project folder is gone from this machine."""
    rows = db.execute(
        """SELECT * FROM session_usage
           WHERE (:title IS NULL OR session_id IN (SELECT session_id FROM sessions WHERE custom_title = :title))
               AND (:projects IS NULL OR project IN (SELECT value FROM json_each(:projects)))
           ORDER BY ended_at DESC, session_id""",
        {"title": title, "projects": None if projects is None else json.dumps(projects)},
    )
    return [dict(row) for row in rows if not orphaned or (row["project"] and not os.path.exists(row["project"]))]
