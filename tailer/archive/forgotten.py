"""What `forget` erased, remembered just well enough never to read it again."""

import os
import sqlite3
from collections.abc import Iterable

from tailer.sources.layout import printable, role, transcript_of_sidecar


def add(db: sqlite3.Connection, session_ids: Iterable[str], file_names: Iterable[str]) -> None:
    marks = {*session_ids, *map(_mark, file_names)}
    db.executemany("INSERT OR REPLACE INTO forgotten (identifier) VALUES (?)", [(mark,) for mark in marks])


def has_session(db: sqlite3.Connection, session_id: str | None) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier = ?", [session_id]).fetchone())


def has_file(db: sqlite3.Connection, name: str) -> bool:
    marks = [_mark(name), _mark(transcript_of_sidecar(name))]
    return bool(db.execute("SELECT 1 FROM forgotten WHERE identifier IN (?, ?)", marks).fetchone())


def count(db: sqlite3.Connection) -> int:
    """It only ever grows."""
    return int(db.execute("SELECT count(*) FROM forgotten").fetchone()[0])


def needs_purge(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE NOT purged").fetchone())


def set_purged(db: sqlite3.Connection) -> None:
    db.execute("UPDATE forgotten SET purged = 1")


def _mark(name: str) -> str:
    """Enough to know a file again after a move: its session, else its name without the folders."""
    named = role(printable(name))
    return (named and named.session_id) or printable(os.path.basename(name))
