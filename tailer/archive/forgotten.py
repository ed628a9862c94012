"""Remember the identifiers of what `forget` erased, so that it is never read again."""

import os
import sqlite3
from collections.abc import Iterable

from tailer.sources.layout import printable, role, transcript_of_sidecar


def add(db: sqlite3.Connection, session_ids: Iterable[str], file_names: Iterable[str]) -> None:
    identifiers = {*session_ids, *map(_identifier, file_names)}
    db.executemany("INSERT OR REPLACE INTO forgotten (identifier) VALUES (?)", [(each,) for each in identifiers])


def adopt(db: sqlite3.Connection, identifiers: set[str]) -> None:
    """Keep out what another database has forgotten. What this one holds stays, so there is nothing to purge."""
    held = {_identifier(os.fsdecode(name)) for (name,) in db.execute("SELECT name FROM catalog")}
    held |= {row[0] for row in db.execute("SELECT session_id FROM catalog UNION SELECT session_id FROM threads")}
    insert = "INSERT OR IGNORE INTO forgotten (identifier, purged) VALUES (?, 1)"
    db.executemany(insert, [(identifier,) for identifier in identifiers - held])


def has_session(db: sqlite3.Connection, session_id: str | None) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier = ?", [session_id]).fetchone())


def has_file(db: sqlite3.Connection, name: str) -> bool:
    identifiers = [_identifier(name), _identifier(transcript_of_sidecar(name))]
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier IN (?, ?)", identifiers).fetchone())


def count(db: sqlite3.Connection) -> int:
    """Count the identifiers. None is ever removed, so the count shows whether more were forgotten."""
    return int(db.execute("SELECT count(*) FROM forgotten").fetchone()[0])


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE forgotten SET purged = 1")


def _identifier(name: str) -> str:
    """Return what identifies a file even after a move: its session id, or else its name without the folders."""
    named = role(printable(name))
    return (named and named.session_id) or printable(os.path.basename(name))
