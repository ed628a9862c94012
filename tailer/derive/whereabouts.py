"""Read where a session worked, as its transcript tells it."""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from tailer.sources.checkouts import Checkout, Lookup, by_layout, locate
from tailer.sources.projects import with_capital_drive
from tailer.store.archive import checkouts


class Whereabouts(NamedTuple):
    """The attributes that say where and when a session worked."""

    cwd: str | None = None
    first_cwd: str | None = None
    moved_from: str | None = None  # The first cwd, if the transcript has followed its project to a new path.
    worktree_path: str | None = None
    worktree_origin: str | None = None
    started_at: str | None = None
    ended_at: str | None = None

    @property
    def folders(self) -> list[str]:
        return [with_capital_drive(folder) for folder in (self.cwd, self.first_cwd) if folder]

    @property
    def named_worktree(self) -> Checkout | None:
        if not self.worktree_path or not self.worktree_origin:
            return None
        return Checkout(top=with_capital_drive(self.worktree_path), main=with_capital_drive(self.worktree_origin))

    @property
    def worktree(self) -> Checkout | None:
        """Return the worktree that the transcript shows."""
        return self.named_worktree or next(map(by_layout, self.folders), None)

    @property
    def recency(self) -> str:
        """Return a key that sorts the latest last. Two clones in use at once must not take turns on each line."""
        return f"{(self.ended_at or '')[: len('2026-09-01T12')]} {self.started_at or ''}"

    def locate(self, folder: str, read: Mapping[str, Checkout], infer: Lookup) -> Checkout:
        """Return a folder's checkout. What was read for this session comes before what others know."""
        return locate(folder, lambda path: read.get(path) or infer(path), self.named_worktree)


def of_thread(db: sqlite3.Connection, thread_id: int | None) -> Whereabouts:
    query = f"SELECT name, value FROM attributes WHERE thread_id = ? AND name IN {Whereabouts._fields}"
    return Whereabouts(**dict(db.execute(query, [thread_id]).fetchall()))


def of_session(db: sqlite3.Connection, session_id: str | None) -> Whereabouts:
    thread = db.execute("SELECT id FROM threads WHERE session_id = ? AND agent_id IS NULL", [session_id]).fetchone()
    return of_thread(db, thread[0] if thread else None)


def place_of(db: sqlite3.Connection, session_id: str | None) -> Checkout | None:
    """Return the checkout that a session's cwd lies in."""
    query = f"SELECT {checkouts.COLUMNS} FROM threads CROSS JOIN places ON thread_id = id WHERE session_id = ?"
    row = db.execute(query, [session_id]).fetchone()
    return checkouts.from_row(row) if row else None
