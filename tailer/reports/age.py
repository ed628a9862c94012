"""Find out how old the data is, and how far back it is complete. The status line uses this, so it imports little."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from tailer.store import backfill, backup_note, lock, notes
from tailer.store.backfill import Backfill as Backfill  # `display` imports nothing from `store`.
from tailer.store.format import FORMAT, format_of, open_checked


class DataAge(NamedTuple):
    has_daemon: bool  # While a daemon runs, the data is current.
    has_writer: bool  # The daemon or a command.
    caught_up_at: str | None  # When a writer last had nothing left to read.
    unread_backup_files: int  # Of other machines.


def data_age(db_path: Path) -> DataAge:
    has_daemon = lock.daemon(db_path) is not None
    has_writer = has_daemon or lock.is_held(db_path)
    return DataAge(has_daemon, has_writer, notes.caught_up_at(db_path), backup_note.read(db_path).unread_files)


class Unfinished(NamedTuple):
    backfill: Backfill | None
    imports: list[str]  # The databases whose import has not come to its end, if they are still there.


def unfinished(db: sqlite3.Connection) -> Unfinished:
    paths = db.execute("SELECT DISTINCT importing_from FROM catalog WHERE importing_from IS NOT NULL")
    return Unfinished(
        backfill.progress(db), sorted(path.decode(errors="replace") for (path,) in paths if _is_there(path))
    )


def _is_there(source: bytes) -> bool:
    from tailer.store.archive.partial_imports import may_bring_more  # Reports start faster without this.

    return may_bring_more(source)


def unfinished_in_file(db_path: Path) -> Unfinished:
    """Return what is unfinished, or nothing for another format. Call it before the report, which can only have more."""
    with open_checked(db_path) as db:
        return unfinished(db) if db and format_of(db) == FORMAT else Unfinished(backfill=None, imports=[])
