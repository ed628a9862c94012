"""Remember the files that `forget --older-than` erased. They stay out for as long as their session is not resumed."""

import os
import sqlite3
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from tailer.sources.scan import FoundFile
from tailer.store.archive.catalog import ArchivedFile

if TYPE_CHECKING:
    from tailer.sources.masking import Mask


class PrunedFile(NamedTuple):
    session_id: str
    cwd: str | None
    name: str
    size: int
    modified: int


def add(db: sqlite3.Connection, session_id: str, files: Iterable[ArchivedFile]) -> None:
    """Add a session's files. Call this while the session still has its rows."""
    own = [file for file in files if not file.is_inherited]
    folders = _folders_of(db, session_id)
    db.executemany(
        "INSERT OR REPLACE INTO pruned (name, size, modified, session_id, cwd, first_cwd) VALUES (?, ?, ?, ?, ?, ?)",
        [(os.fsencode(file.name), file.size, file.modified or 0, session_id, *folders) for file in own],
    )


def remove(db: sqlite3.Connection, session_ids: Iterable[str | None]) -> None:
    """Let the sessions in again. The next rescan finds all their files."""
    db.executemany("DELETE FROM pruned WHERE session_id = ?", [(session_id,) for session_id in session_ids])


def add_usage(db: sqlite3.Connection, hour: int, session_id: str, lines: Iterable[bytes]) -> None:
    """Keep a session's rows for one hour. Call this while the session still has its rows."""
    db.execute(
        "INSERT OR REPLACE INTO pruned_usage (hour, session_id, cwd, first_cwd, lines) VALUES (?, ?, ?, ?, ?)",
        [hour, session_id, *_folders_of(db, session_id), b"\n".join(lines)],
    )


def working_folders(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each pruned session with each folder that it worked in."""
    query = " UNION ".join(
        f"SELECT session_id, {column} FROM {table} WHERE {column} IS NOT NULL"
        for table in ("pruned", "pruned_usage")
        for column in ("cwd", "first_cwd")
    )
    return [(session_id, folder) for session_id, folder in db.execute(query)]


def folders_of_usage(db: sqlite3.Connection) -> dict[str, str | None]:
    return dict(db.execute("SELECT DISTINCT session_id, cwd FROM pruned_usage").fetchall())


def usage_in(db: sqlite3.Connection, hour: int) -> list[tuple[str, bytes]]:
    """Return the rows that `push` still sends for an hour, each after its session's id."""
    rows = db.execute("SELECT session_id, lines FROM pruned_usage WHERE hour = ? ORDER BY rowid", [hour])
    return [(session_id, line) for session_id, lines in rows for line in lines.splitlines()]


def remove_usage(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    db.executemany("DELETE FROM pruned_usage WHERE session_id = ?", [(session_id,) for session_id in session_ids])


def mask_usage(db: sqlite3.Connection, mask: "Mask") -> None:
    for row_id, lines in db.execute("SELECT rowid, lines FROM pruned_usage").fetchall():
        db.execute("UPDATE pruned_usage SET lines = ? WHERE rowid = ?", [mask.over(lines), row_id])


def files(db: sqlite3.Connection) -> list[PrunedFile]:
    rows = db.execute("SELECT session_id, cwd, name, size, modified FROM pruned")
    return [
        PrunedFile(session_id, cwd, os.fsdecode(name), size, modified) for session_id, cwd, name, size, modified in rows
    ]


def sessions(db: sqlite3.Connection) -> set[str]:
    return {session_id for (session_id,) in db.execute("SELECT DISTINCT session_id FROM pruned")}


def has_any(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM pruned").fetchone())


def has_session(db: sqlite3.Connection, session_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM pruned WHERE session_id = ?", [session_id]).fetchone())


def session_of(db: sqlite3.Connection, found: FoundFile) -> str | None:
    """Return the session that this file was pruned with, or None if it was not pruned or has changed since."""
    query = "SELECT session_id FROM pruned WHERE name = ? AND size = ? AND modified = ?"
    row = db.execute(query, [os.fsencode(found.name), found.size, found.modified]).fetchone()
    return str(row[0]) if row else None


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM pruned WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE pruned SET purged = 1 WHERE NOT purged")


def _folders_of(db: sqlite3.Connection, session_id: str) -> tuple[str | None, str | None]:
    query = """
        SELECT name, value FROM threads CROSS JOIN attributes ON thread_id = id AND name IN ('cwd', 'first_cwd')
        WHERE session_id = ? AND agent_id IS NULL"""
    folders = dict(db.execute(query, [session_id]).fetchall())
    return folders.get("cwd"), folders.get("first_cwd")
