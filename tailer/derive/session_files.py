"""Find the files that hold a session's lines. A resumed session's file can begin with the earlier session's lines."""

import sqlite3

from tailer.archive import catalog
from tailer.archive.catalog import ArchivedFile


def generations_with_lines_of(db: sqlite3.Connection, session_id: str | None) -> set[int]:
    query = "SELECT generation_id FROM threads AS t CROSS JOIN candidates ON thread_id = t.id WHERE t.session_id IS ?"
    return {generation_id for (generation_id,) in db.execute(query, [session_id])}


def sessions_with_lines_in(db: sqlite3.Connection, generation_id: int) -> set[str]:
    query = """
        SELECT session_id FROM candidates CROSS JOIN threads AS t ON t.id = thread_id
        WHERE generation_id = ? AND session_id IS NOT NULL"""
    return {session_id for (session_id,) in db.execute(query, [generation_id])}


def files_to_read(db: sqlite3.Connection, session_id: str) -> list[ArchivedFile]:
    """Return the session's own files, or else the others that hold its lines. The most complete come first."""
    own = catalog.files_of_session(db, session_id)
    return own or catalog.files_with_generations(db, generations_with_lines_of(db, session_id))
