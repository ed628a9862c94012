"""Which files there are, and how far each has been read."""

import os
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tailer.sources.layout import Kind, printable, role
from tailer.sources.reader import Position
from tailer.sources.scan import Found
from tailer.transcript.fields import utc_text


class Known(NamedTuple):
    """What a sweep compares with the disk."""

    id: int
    size: int
    stamp: str | None
    source: str | None
    missing: bool


class Cursor(NamedTuple):
    """A file, and where to read on."""

    id: int
    path: str
    kind: Kind
    session_id: str | None
    agent_id: str | None
    stamp: str | None
    version_id: int
    byte_offset: int
    skipping: bool
    position: Position


_FILES = "catalog AS f JOIN versions AS v ON v.id = f.version_id"
_KNOWN = f"SELECT raw_path, f.id, size, stamp, source, missing_since IS NOT NULL FROM {_FILES}"


def all_known(db: sqlite3.Connection) -> dict[str, Known]:
    return {os.fsdecode(path): Known(*rest) for path, *rest in db.execute(_KNOWN)}


def known(db: sqlite3.Connection, path: str) -> Known | None:
    row = db.execute(f"{_KNOWN} WHERE raw_path = ?", [os.fsencode(path)]).fetchone()
    return Known(*row[1:]) if row else None


def cursor(db: sqlite3.Connection, file_id: int) -> Cursor:
    path, *middle, size, head, tail = db.execute(
        f"""SELECT raw_path, kind, session_id, agent_id, stamp, version_id, byte_offset, skipping, size, head, tail
            FROM {_FILES} WHERE f.id = ?""",
        [file_id],
    ).fetchone()
    return Cursor._make([file_id, os.fsdecode(path), *middle, Position(size, head, tail)])


def mark(name: str) -> str:
    """What `forget` remembers of a file: enough to know it again after a move."""
    named = role(printable(name))
    return (named and named.session_id) or printable(os.path.basename(name))


def is_forgotten(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten WHERE mark = ?", [mark(name)]).fetchone())


def add(db: sqlite3.Connection, found: Found) -> int:
    (file_id,) = db.execute(
        """INSERT INTO catalog (raw_path, name, path, source, kind, session_id, agent_id)
           VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id""",
        [
            os.fsencode(found.path),
            os.fsencode(found.name),
            printable(found.path),
            found.source,
            *(role(printable(found.name)) or ()),
        ],
    ).fetchone()
    start_version(db, file_id, Position())
    return int(file_id)


def start_version(db: sqlite3.Connection, file_id: int, shared: Position) -> None:
    """Begin a version that has the bytes up to `shared` in common with the last."""
    version = db.execute(
        "INSERT INTO versions (file_id, start, byte_offset, size, head, tail) VALUES (?, ?, ?, ?, ?, ?)",
        [file_id, shared.size, shared.size, *shared],
    )
    db.execute("UPDATE catalog SET version_id = ?, stamp = NULL WHERE id = ?", [version.lastrowid, file_id])


def advance(db: sqlite3.Connection, cursor: Cursor, modified: int) -> None:
    db.execute(
        "UPDATE versions SET byte_offset = ?, skipping = ?, size = ?, head = ?, tail = ? WHERE id = ?",
        [cursor.byte_offset, cursor.skipping, *cursor.position, cursor.version_id],
    )
    db.execute(
        """UPDATE catalog SET session_id = ?, stamp = ?, modified = ?, missing_since = NULL, error = NULL
           WHERE id = ?""",
        [cursor.session_id, cursor.stamp, modified, cursor.id],
    )


def set_source(db: sqlite3.Connection, file_id: int, source: str) -> None:
    db.execute("UPDATE catalog SET source = ? WHERE id = ?", [source, file_id])


def set_missing(db: sqlite3.Connection, file_id: int) -> None:
    db.execute(
        "UPDATE catalog SET missing_since = coalesce(missing_since, ?), stamp = NULL, error = NULL WHERE id = ?",
        [utc_text(time.time() * 1000), file_id],
    )


def set_error(db: sqlite3.Connection, file_id: int, error: str) -> None:
    db.execute("UPDATE catalog SET error = ?, stamp = NULL, missing_since = NULL WHERE id = ?", [error, file_id])


def obstacles(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT path, reason FROM obstacles").fetchall())


def set_obstacles(db: sqlite3.Connection, reasons: dict[str, str]) -> None:
    db.execute("DELETE FROM obstacles")
    db.executemany("INSERT INTO obstacles VALUES (?, ?)", reasons.items())


def last_roots(db: sqlite3.Connection) -> set[Path]:
    return {Path(os.fsdecode(path)) for (path,) in db.execute("SELECT raw_path FROM roots")}


def set_last_roots(db: sqlite3.Connection, paths: Iterable[Path]) -> None:
    db.execute("DELETE FROM roots")
    db.executemany("INSERT INTO roots VALUES (?)", [(bytes(path),) for path in paths])
