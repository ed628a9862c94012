"""The writing connection and its transactions."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import database, lock

log = logging.getLogger(__name__)

MERGED_PAGES = 128  # Of the search index, at most, with each commit.


class Writer:
    """Everything between `begin` and `commit` survives a kill together, search index included, or not at all."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.db = db
        self.path = path
        self.patience = 30.0  # How many seconds to wait for a client's write lock.
        self._indexed = 0

    def begin(self) -> None:
        """Start a transaction, unless one is open."""
        deadline, warned = time.monotonic() + self.patience, False
        while not self.db.in_transaction:
            try:
                self.db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                if not warned:
                    log.warning("%s is locked by another program; waiting", self.path)
                warned = True
            else:
                (self._indexed,) = self.db.execute("SELECT coalesce(max(id), 0) FROM records").fetchone()

    def commit(self) -> None:
        if self.db.in_transaction:
            # One statement: FTS5 writes a segment for each.
            self.db.execute(
                "INSERT INTO nodes_fts (rowid, text) SELECT id, text FROM searchable WHERE id > ?", [self._indexed]
            )
            # Small commits do too little merging of their own, until FTS5 stalls one of them to do it all.
            self.db.execute("INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('merge', ?)", [MERGED_PAGES])
            self.db.execute("COMMIT")

    def empty_search_index(self) -> None:
        """The commit will then index every record."""
        self.db.execute("INSERT INTO nodes_fts (nodes_fts) VALUES ('delete-all')")
        self._indexed = 0

    def wal_size(self) -> int:
        try:
            return os.path.getsize(f"{self.path.resolve()}-wal")
        except FileNotFoundError:
            return 0

    def truncate_wal(self) -> bool:
        """Move the WAL into the file and empty it. False if a client's read is in the way."""
        (timeout,) = self.db.execute("PRAGMA busy_timeout").fetchone()
        self.db.execute("PRAGMA busy_timeout = 20")  # Appends must not wait behind a long read.
        try:
            return not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {timeout}")

    def scrub(self) -> bool:
        """Leave no copy of what was forgotten in free pages or the WAL. False if a client prevents it."""
        if not self.db.execute("SELECT 1 FROM forgotten WHERE NOT scrubbed").fetchone():
            return True
        self.db.execute("VACUUM")
        if not any(self.truncate_wal() for _ in range(100)):
            return False
        self.db.execute("UPDATE forgotten SET scrubbed = 1")
        return True


@contextmanager
def open_writer(path: Path, command: str, *, create: bool = True) -> Iterator[Writer]:
    """Lock, create or migrate. A transaction still open at the end is rolled back."""
    with ExitStack() as stack:
        try:
            # Asked first, so that a file that is refused does not even get a lock beside it.
            if not database.format_version(path) and not create:
                raise TailerError(f"no database at {path}")
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(lock.hold(path, command))
            db = stack.enter_context(closing(database.open_writer(path)))
        except OSError as error:
            raise TailerError(f"cannot write to {path}: {error.strerror}") from None
        yield Writer(db, path)
