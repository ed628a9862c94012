"""Find the files that hold a session's lines. A resumed session's file can begin with the earlier session's lines."""

import sqlite3
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import printable, session_in_name, short_id_of_lead, slug_of_plan
from tailer.sources.scan import FoundFile
from tailer.store.archive import catalog, forgotten
from tailer.store.archive.catalog import ArchivedFile
from tailer.store.archive.unread import may_read_beside


class Fork(NamedTuple):
    session_id: str
    parent_id: str  # A session that its copied lines name. It need not be in the database.


def generations_with_lines_of(db: sqlite3.Connection, session_id: str | None) -> set[int]:
    query = "SELECT generation_id FROM threads AS t CROSS JOIN candidates ON thread_id = t.id WHERE t.session_id IS ?"
    return {generation_id for (generation_id,) in db.execute(query, [session_id])}


def generations_with_lines_of_any(db: sqlite3.Connection, session_ids: Iterable[str]) -> set[int]:
    return {generation_id for session_id in session_ids for generation_id in generations_with_lines_of(db, session_id)}


def sessions_with_lines_in_files(db: sqlite3.Connection, files: Iterable[ArchivedFile]) -> set[str]:
    query = """
        SELECT DISTINCT t.session_id FROM generations AS g
        CROSS JOIN candidates ON generation_id = g.id CROSS JOIN threads AS t ON t.id = thread_id
        WHERE g.file_id = ? AND t.session_id IS NOT NULL"""
    return {session_id for file in files for (session_id,) in db.execute(query, [file.id])}


def forks(db: sqlite3.Connection) -> list[Fork]:
    query = """
        SELECT DISTINCT t.session_id, c.value FROM threads AS t
        CROSS JOIN candidates AS c ON c.thread_id = t.id AND c.name = 'forked_from' WHERE t.session_id IS NOT NULL"""
    return list(map(Fork._make, db.execute(query)))


def forks_of_forgotten(db: sqlite3.Connection) -> set[str]:
    """Return the sessions that hold copies of a forgotten session's lines under their own id."""
    if not forgotten.has_any(db):
        return set()
    return {fork.session_id for fork in forks(db) if forgotten.has_session(db, fork.parent_id)}


def sessions_with_slug(db: sqlite3.Connection, slug: str | None) -> list[str]:
    """Return the sessions whose files have this slug. The one that began with it comes before forks of it."""
    query = """
        SELECT DISTINCT f.session_id FROM slug_rows AS r
        CROSS JOIN generations AS g ON g.id = r.generation_id CROSS JOIN catalog AS f ON f.id = g.file_id
        WHERE r.slug = ? AND f.session_id IS NOT NULL
        ORDER BY -- A file may have only the lines of another session, and then `sessions` has no row for it.
            (SELECT started_at FROM sessions WHERE session_id = f.session_id) NULLS LAST,
            (SELECT forked_from FROM sessions WHERE session_id = f.session_id) IS NOT NULL,
            f.id"""
    return [session_id for (session_id,) in db.execute(query, [slug])]


def owners_beside(db: sqlite3.Connection, files: Iterable[FoundFile], exclusions: Exclusions) -> dict[FoundFile, str]:
    """Return the files beside `projects/` that may be read, each with its session."""
    may_read = cache(lambda session_id: may_read_beside(db, session_id, exclusions))
    with_slug = cache(lambda slug: sessions_with_slug(db, slug))
    with_short_id = cache(lambda short_id: _sessions_with_short_id(db, short_id))
    owners = {}
    for found in files:
        if session_id := session_in_name(found.name):
            session_ids = [session_id]
        elif short_id := short_id_of_lead(found.name):
            session_ids = with_short_id(short_id)
        else:
            session_ids = with_slug(slug_of_plan(printable(found.name)))
        if owner := next(filter(may_read, session_ids), None):
            owners[found] = owner
    return owners


def _sessions_with_short_id(db: sqlite3.Connection, short_id: str) -> list[str]:
    query = "SELECT DISTINCT session_id FROM catalog WHERE session_id GLOB ? ORDER BY 1"
    return [session_id for (session_id,) in db.execute(query, [f"{short_id}*"])]


def slugs_in(db: sqlite3.Connection, file: ArchivedFile) -> set[str]:
    query = "SELECT slug FROM generations AS g CROSS JOIN slug_rows ON generation_id = g.id WHERE file_id = ?"
    return {slug for (slug,) in db.execute(query, [file.id])}


def files_to_read(db: sqlite3.Connection, session_id: str) -> list[ArchivedFile]:
    """Return the session's own files, or else the others that hold its lines."""
    own = catalog.files_of_session(db, session_id)
    return own or catalog.files_with_generations(db, generations_with_lines_of(db, session_id))
