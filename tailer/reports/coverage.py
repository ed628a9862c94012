"""Find the stored sessions that a matcher covers."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from tailer.sources.checkouts import Checkout
from tailer.sources.masking import may_be_masked
from tailer.sources.matcher import Matcher
from tailer.sources.patterns import Patterns
from tailer.sources.projects import encoded
from tailer.store.archive import checkouts, pruned
from tailer.store.archive.excluded import known_checkouts
from tailer.store.archive.projects import project_folders

_PLACES = f"""
    SELECT session_id, cwd.value, project.value, {checkouts.COLUMNS}
    FROM places CROSS JOIN threads ON threads.id = places.thread_id
    CROSS JOIN attributes AS cwd ON cwd.thread_id = threads.id AND cwd.name = 'cwd'
    CROSS JOIN attributes AS project ON project.thread_id = threads.id AND project.name = 'project'
    WHERE session_id IS NOT NULL
"""
_FIRST_FOLDERS = """
    SELECT session_id, value FROM places CROSS JOIN threads ON threads.id = places.thread_id
    CROSS JOIN attributes ON attributes.thread_id = threads.id AND name = 'first_cwd'
    WHERE session_id IS NOT NULL
"""
_TRANSCRIPTS = """
    SELECT session_id, name FROM catalog WHERE kind = 'transcript' AND session_id IS NOT NULL
    UNION ALL SELECT session_id, name FROM pruned WHERE CAST(name AS TEXT) LIKE '%.jsonl'
"""
_UNPLACED = """
    SELECT DISTINCT t.session_id, f.name FROM node_rows AS r CROSS JOIN threads AS t ON t.id = r.thread_id
    CROSS JOIN generations AS g ON g.id = r.generation_id CROSS JOIN catalog AS f ON f.id = g.file_id
    WHERE r.id >= ? AND r.id < ? AND EXISTS (SELECT 1 FROM sessions WHERE session_id = t.session_id AND project IS NULL)
"""
_PROJECTS_IN_FOLDER = """
    SELECT DISTINCT project FROM catalog CROSS JOIN sessions USING (session_id)
    WHERE kind = 'transcript' AND substr(name, 1, length(:start)) = :start AND project IS NOT NULL
"""


class WorkingFolder(NamedTuple):
    session_id: str
    path: str
    project: str | None  # None if the session has moved on, or was pruned.
    checkout: Checkout | None

    def is_covered_by(self, matcher: Matcher) -> bool:
        return bool(self.project and matcher.covers_project(self.project)) or matcher.covers(self.path, self.checkout)


def working_folders(db: sqlite3.Connection) -> list[WorkingFolder]:
    """Return the folders of the stored and the pruned sessions. One that has moved has its first and its last."""
    found = [
        WorkingFolder(session_id, cwd, project, checkouts.from_row(place))
        for session_id, cwd, project, *place in db.execute(_PLACES)
    ]
    for session_id, path in [*db.execute(_FIRST_FOLDERS), *pruned.working_folders(db)]:
        found.append(WorkingFolder(session_id, path, None, checkouts.of_session(db, session_id).get(path)))
    return found


def matcher_for(db: sqlite3.Connection, paths: Collection[str], named_projects: Mapping[str, Checkout] = {}) -> Matcher:
    return Matcher(paths, project_folders(db), known_checkouts(db), named_projects)


def sessions_in(db: sqlite3.Connection, matcher: Matcher) -> set[str]:
    """Return the sessions that worked in a covered folder."""
    return {folder.session_id for folder in working_folders(db) if folder.is_covered_by(matcher)}


def unplaced_sessions_in(db: sqlite3.Connection, node_ids: range, projects: Collection[str]) -> list[str]:
    """Return the sessions of these nodes that have named no folder yet, and belong to one of the projects.

    The other sessions in the same folder of transcripts tell that. If there are none, the folder's name does.
    """
    patterns = Patterns(projects, project_folders(db), known_checkouts(db))

    def belongs(folder: str) -> bool:
        neighbours = [project for (project,) in db.execute(_PROJECTS_IN_FOLDER, {"start": os.fsencode(f"{folder}/")})]
        return not set(neighbours).isdisjoint(projects) if neighbours else patterns.may_cover_folder(folder)

    rows = db.execute(_UNPLACED, [node_ids.start, node_ids.stop]).fetchall()
    return [session_id for session_id, name in rows if belongs(os.fsdecode(name).partition("/")[0])]


def excluded_sessions(db: sqlite3.Connection, patterns: Patterns) -> set[str]:
    """Return the sessions that these patterns would have kept out."""
    if not patterns.patterns:
        return set()
    is_named, may_be_covered = cache(patterns.names_folder), cache(patterns.may_cover_folder)
    worked_in, excluded = defaultdict(list), set()
    for each in working_folders(db):
        worked_in[each.session_id].append(each.path)
        if each.is_covered_by(patterns) or is_named(encoded(each.path)):
            excluded.add(each.session_id)
    for session_id, name in db.execute(_TRANSCRIPTS):
        folder = os.fsdecode(name).partition("/")[0]
        # A part of its path may have been redacted before the session was read. Its folder's name is not masked.
        is_path_unknown = not worked_in[session_id] or any(map(may_be_masked, worked_in[session_id]))
        if is_named(folder) or (is_path_unknown and may_be_covered(folder)):
            excluded.add(session_id)
    return excluded
