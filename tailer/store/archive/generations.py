"""Record a file's generations, and how far each has been archived and parsed."""

import os
import sqlite3
from typing import NamedTuple

from tailer.sources import kinds
from tailer.sources.reader import Position


class ParserSettings(NamedTuple):
    """The settings that decide which rows the parser makes. Each generation records those that it was parsed with."""

    parser_version: int
    line_limit: int
    is_thin: bool  # Tool inputs and outputs are only in the archive, not in the rows.


class Bookmark(NamedTuple):
    """A generation of a file, and the position where reading continues."""

    file_id: int
    path: str
    kind: kinds.Kind
    session_id: str | None
    agent_id: str | None
    stat_signature: str | None
    generation_id: int
    line_limit: int
    is_thin: bool
    byte_offset: int  # Parsed up to here.
    skipping: bool  # That offset is inside a line that is over the limit.
    still_open: bytes | None  # The state of a long unfinished line: see `transcript/long_lines.py`.
    position: Position  # Archived up to here.


def begin(db: sqlite3.Connection, file_id: int, shared: Position, settings: ParserSettings) -> None:
    """Begin a generation that shares the bytes up to `shared` with the previous one."""
    db.execute(
        """UPDATE generations SET last_modified = f.modified FROM catalog AS f
           WHERE f.id = ? AND generations.id = f.generation_id""",
        [file_id],
    )
    generation = db.execute(
        """INSERT INTO generations (file_id, start, byte_offset, size, head, tail, parser_version, line_limit, is_thin)
           VALUES (:file_id, :size, :size, :size, :head, :tail, :parser_version, :line_limit, :is_thin)""",
        {"file_id": file_id, **shared._asdict(), **settings._asdict()},
    )
    db.execute(
        "UPDATE catalog SET generation_id = ?, stat_signature = NULL WHERE id = ?", [generation.lastrowid, file_id]
    )


def of_file(db: sqlite3.Connection, file_id: int) -> list[int]:
    """Return the ids of a file's generations, oldest first."""
    return [row[0] for row in db.execute("SELECT id FROM generations WHERE file_id = ? ORDER BY id", [file_id])]


def all_ids(db: sqlite3.Connection) -> list[int]:
    return [row[0] for row in db.execute("SELECT id FROM generations ORDER BY id")]


def own_start(db: sqlite3.Connection, generation_id: int) -> int:
    """Return the offset where a generation's own bytes begin. It shares the earlier bytes with the previous one."""
    return int(db.execute("SELECT start FROM generations WHERE id = ?", [generation_id]).fetchone()[0])


def size(db: sqlite3.Connection, generation_id: int) -> int:
    return int(db.execute("SELECT size FROM generations WHERE id = ?", [generation_id]).fetchone()[0])


def modified(db: sqlite3.Connection, generation_id: int) -> int:
    """Return when a generation was last written, in seconds since the epoch. Before format 4, only files had a time."""
    query = """
        SELECT coalesce(last_modified, modified, 0) FROM generations AS g JOIN catalog AS f ON f.id = file_id
        WHERE g.id = ?"""
    return int(db.execute(query, [generation_id]).fetchone()[0])


def bookmark_of_file(db: sqlite3.Connection, file_id: int) -> Bookmark:
    (current,) = db.execute("SELECT generation_id FROM catalog WHERE id = ?", [file_id]).fetchone()
    return bookmark(db, current)


def bookmark(db: sqlite3.Connection, generation_id: int) -> Bookmark:
    file_id, path, kind, *middle, size, head, tail = db.execute(
        """SELECT f.id, raw_path, kind, session_id, agent_id, stat_signature,
               g.id, line_limit, is_thin, byte_offset, skipping, still_open, size, head, tail
           FROM generations AS g JOIN catalog AS f ON f.id = g.file_id WHERE g.id = ?""",
        [generation_id],
    ).fetchone()
    return Bookmark._make([file_id, os.fsdecode(path), kinds.named(kind), *middle, Position(size, head, tail)])


def advance(db: sqlite3.Connection, to: Bookmark) -> None:
    db.execute(
        """UPDATE generations SET byte_offset = ?, skipping = ?, still_open = ?, size = ?, head = ?, tail = ?
           WHERE id = ?""",
        [to.byte_offset, to.skipping, to.still_open, *to.position, to.generation_id],
    )


def set_damaged_at(db: sqlite3.Connection, generation_id: int, byte_offset: int | None) -> None:
    db.execute("UPDATE generations SET damaged_at = ? WHERE id = ?", [byte_offset, generation_id])


def known_to_be_damaged(db: sqlite3.Connection) -> list[int]:
    return [row[0] for row in db.execute("SELECT id FROM generations WHERE damaged_at IS NOT NULL")]


def is_known_to_be_damaged(db: sqlite3.Connection, generation_id: int) -> bool:
    return bool(
        db.execute("SELECT 1 FROM generations WHERE id = ? AND damaged_at IS NOT NULL", [generation_id]).fetchone()
    )
