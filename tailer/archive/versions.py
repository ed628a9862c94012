"""A file's versions, and how far each has been archived and parsed."""

import os
import sqlite3
from typing import NamedTuple

from tailer.sources.layout import Kind
from tailer.sources.reader import Position


class Edition(NamedTuple):
    """All that decides which rows come of the same bytes. Each version notes the edition that derived it."""

    parser_version: int
    line_limit: int
    is_thin: bool  # Its tool inputs and outputs are left to the archive.


class Bookmark(NamedTuple):
    """A version of a file, and where to read on."""

    file_id: int
    path: str
    kind: Kind
    session_id: str | None
    agent_id: str | None
    stamp: str | None
    version_id: int
    line_limit: int
    is_thin: bool
    byte_offset: int  # Parsed up to here.
    skipping: bool  # Inside a line that is over the limit.
    still_open: bytes | None  # In a long unfinished line: see `transcript/long_lines.py`.
    position: Position  # Archived up to here.


def begin(db: sqlite3.Connection, file_id: int, shared: Position, edition: Edition) -> None:
    """Begin a version that has the bytes up to `shared` in common with the last."""
    version = db.execute(
        """INSERT INTO versions (file_id, start, byte_offset, size, head, tail, parser_version, line_limit, is_thin)
           VALUES (:file_id, :size, :size, :size, :head, :tail, :parser_version, :line_limit, :is_thin)""",
        {"file_id": file_id, **shared._asdict(), **edition._asdict()},
    )
    db.execute("UPDATE catalog SET version_id = ?, stamp = NULL WHERE id = ?", [version.lastrowid, file_id])


def of_file(db: sqlite3.Connection, file_id: int) -> list[int]:
    """Oldest first."""
    return [row[0] for row in db.execute("SELECT id FROM versions WHERE file_id = ? ORDER BY id", [file_id])]


def own_start(db: sqlite3.Connection, version_id: int) -> int:
    """The bytes before this offset are those of the version before."""
    return int(db.execute("SELECT start FROM versions WHERE id = ?", [version_id]).fetchone()[0])


def size(db: sqlite3.Connection, version_id: int) -> int:
    return int(db.execute("SELECT size FROM versions WHERE id = ?", [version_id]).fetchone()[0])


def bookmark_of_file(db: sqlite3.Connection, file_id: int) -> Bookmark:
    (current,) = db.execute("SELECT version_id FROM catalog WHERE id = ?", [file_id]).fetchone()
    return bookmark(db, current)


def bookmark(db: sqlite3.Connection, version_id: int) -> Bookmark:
    file_id, path, *middle, size, head, tail = db.execute(
        """SELECT f.id, raw_path, kind, session_id, agent_id, stamp, v.id, line_limit, is_thin, byte_offset, skipping,
               still_open, size, head, tail
           FROM versions AS v JOIN catalog AS f ON f.id = v.file_id WHERE v.id = ?""",
        [version_id],
    ).fetchone()
    return Bookmark._make([file_id, os.fsdecode(path), *middle, Position(size, head, tail)])


def advance(db: sqlite3.Connection, to: Bookmark) -> None:
    db.execute(
        "UPDATE versions SET byte_offset = ?, skipping = ?, still_open = ?, size = ?, head = ?, tail = ? WHERE id = ?",
        [to.byte_offset, to.skipping, to.still_open, *to.position, to.version_id],
    )


def set_damaged_at(db: sqlite3.Connection, version_id: int, byte_offset: int | None) -> None:
    db.execute("UPDATE versions SET damaged_at = ? WHERE id = ?", [byte_offset, version_id])


def is_known_to_be_damaged(db: sqlite3.Connection, version_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM versions WHERE id = ? AND damaged_at IS NOT NULL", [version_id]).fetchone())
