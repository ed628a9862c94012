"""Find the stored sessions that a matcher covers."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from tailer.sources.masking import may_be_masked
from tailer.sources.matcher import Matcher, Patterns
from tailer.sources.projects import FOLDER_NAMES, encoded
from tailer.store.archive import pruned
from tailer.store.archive.projects import project_folders

_WORKING_FOLDERS = f"""
    SELECT session_id, value FROM threads CROSS JOIN attributes ON thread_id = id AND name IN {FOLDER_NAMES}
    WHERE session_id IS NOT NULL AND agent_id IS NULL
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


def working_folders(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each stored or pruned session with each folder that it worked in, and with its project."""
    return [*db.execute(_WORKING_FOLDERS), *pruned.working_folders(db)]


def sessions_in(db: sqlite3.Connection, matcher: Matcher) -> set[str]:
    """Return the sessions that worked in a covered folder. One that has moved counts for its first and its last."""
    return {session_id for session_id, folder in working_folders(db) if matcher.covers(folder)}


def unplaced_sessions_in(db: sqlite3.Connection, node_ids: range, projects: Collection[str]) -> list[str]:
    """Return the sessions of these nodes that have named no folder yet, and belong to one of the projects.

    The other sessions in the same folder of transcripts tell that. If there are none, the folder's name does.
    """
    patterns = Patterns(projects, project_folders(db))

    def belongs(folder: str) -> bool:
        neighbours = [project for (project,) in db.execute(_PROJECTS_IN_FOLDER, {"start": os.fsencode(f"{folder}/")})]
        return not set(neighbours).isdisjoint(projects) if neighbours else patterns.may_cover_folder(folder)

    rows = db.execute(_UNPLACED, [node_ids.start, node_ids.stop]).fetchall()
    return [session_id for session_id, name in rows if belongs(os.fsdecode(name).partition("/")[0])]


def excluded_sessions(db: sqlite3.Connection, patterns: Patterns) -> set[str]:
    """Return the sessions that these patterns would have kept out."""
    if not patterns.patterns:
        return set()
    worked_in = defaultdict(list)
    for session_id, folder in working_folders(db):
        worked_in[session_id].append(folder)
    is_covered = cache(lambda folder: patterns.covers(folder) or patterns.names_folder(encoded(folder)))
    is_named, may_be_covered = cache(patterns.names_folder), cache(patterns.may_cover_folder)
    excluded = {session_id for session_id, folders in worked_in.items() if any(map(is_covered, folders))}
    for session_id, name in db.execute(_TRANSCRIPTS):
        folder = os.fsdecode(name).partition("/")[0]
        # A part of its path may have been redacted before the session was read. Its folder's name is not masked.
        is_path_unknown = not worked_in[session_id] or any(map(may_be_masked, worked_in[session_id]))
        if is_named(folder) or (is_path_unknown and may_be_covered(folder)):
            excluded.add(session_id)
    return excluded
