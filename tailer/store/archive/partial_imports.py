"""Record which sessions an import has not brought in whole. The mark is `importing_from` in the catalog."""

import os
import sqlite3
from collections.abc import Iterable
from functools import cache

from tailer.sources.layout import IMPORTED
from tailer.store.archive import catalog

BACKUP_FOLDER = b"the backup folder"  # In place of a path, so that no report has to look at its disk.
_NO_SOURCE = b""  # In place of a path: the session is incomplete, and no known database has the rest.
_MARKS = """
    SELECT DISTINCT session_id, importing_from FROM catalog WHERE importing_from NOT NULL AND session_id NOT NULL
"""
_OWN_TRANSCRIPT = "SELECT 1 FROM catalog WHERE session_id = ? AND kind = 'transcript' AND instr(path, ?) != 1"


def sessions(db: sqlite3.Connection) -> set[str]:
    """Return the sessions that are partly imported. Without a source, a transcript from the disk completes one."""
    return {
        session_id
        for session_id, source in db.execute(_MARKS)
        if source != _NO_SOURCE or not db.execute(_OWN_TRANSCRIPT, [session_id, IMPORTED]).fetchone()
    }


def still_to_come(db: sqlite3.Connection) -> dict[str, str]:
    """Return the sessions that an unfinished import may still add to, each with the path of the other database.

    Nothing more can come from a database that is gone.
    """
    exists = cache(may_bring_more)
    return {session_id: os.fsdecode(source) for session_id, source in db.execute(_MARKS) if exists(source)}


def may_bring_more(source: bytes) -> bool:
    return source == BACKUP_FOLDER or os.path.exists(source)


def queued(db: sqlite3.Connection, source: bytes) -> set[str]:
    """Return the paths of the files that an import from this source has begun, and not ended."""
    return {
        os.fsdecode(path) for (path,) in db.execute("SELECT raw_path FROM catalog WHERE importing_from = ?", [source])
    }


def begin(db: sqlite3.Connection, source: bytes, file_ids: Iterable[int]) -> None:
    """`source` is the other database's absolute path, or `BACKUP_FOLDER`."""
    db.executemany("UPDATE catalog SET importing_from = ? WHERE id = ?", [(source, file_id) for file_id in file_ids])


def abandon(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    """Give up these files, if a stopped import had queued them. One that was never read is removed."""
    queued = "SELECT id FROM catalog WHERE raw_path = ? AND importing_from NOT NULL"
    for path in paths:
        for (file_id,) in db.execute(queued, [os.fsencode(path)]).fetchall():
            if catalog.has_been_read(db, file_id):
                db.execute("UPDATE catalog SET importing_from = ? WHERE id = ?", [_NO_SOURCE, file_id])
            else:
                catalog.delete(db, file_id)


def end(db: sqlite3.Connection, source: bytes, paths: Iterable[str]) -> None:
    """End each earlier import of these files too, and any of a database that had the same path."""
    finish = "UPDATE catalog SET importing_from = NULL WHERE importing_from NOT NULL"
    db.execute(f"{finish} AND importing_from = ?", [source])
    db.executemany(f"{finish} AND raw_path = ?", [(os.fsencode(path),) for path in paths])


def set_complete(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    """Remove the marks that name no source. Those of an import that can be finished stay."""
    clear = "UPDATE catalog SET importing_from = NULL WHERE session_id = ? AND importing_from = ?"
    db.executemany(clear, [(session_id, _NO_SOURCE) for session_id in session_ids])


def set_incomplete(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    """Mark sessions that the other database had not fully read. The marks of an import that can be finished stay."""
    mark = "UPDATE catalog SET importing_from = ? WHERE session_id = ? AND importing_from IS NULL"
    db.executemany(mark, [(_NO_SOURCE, session_id) for session_id in session_ids])
