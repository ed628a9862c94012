"""Record how far the backfill has come. The writer saves this with each batch, so it always matches the rows."""

import sqlite3
from typing import NamedTuple


class Backfill(NamedTuple):
    files_left: int
    complete_since: str  # None of those files was written after this time, so all later lines are stored.


def progress(db: sqlite3.Connection) -> Backfill | None:
    """Return the progress, or None if no backfill is unfinished."""
    row = db.execute("SELECT files_left, complete_since FROM backfill_progress").fetchone()
    return Backfill(*row) if row else None


def set_progress(db: sqlite3.Connection, backfill: Backfill | None) -> None:
    db.execute("DELETE FROM backfill_progress")
    if backfill:
        db.execute("INSERT INTO backfill_progress VALUES (?, ?)", backfill)
