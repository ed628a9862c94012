"""The writing connection: every change to the file goes through one of its methods."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import failures, lock
from tailer.store.connection import open_read_write, transaction
from tailer.store.format import format_of_file
from tailer.store.guard import Guard

log = logging.getLogger(__name__)

CLIENT_WAIT_SECONDS = 30.0  # For a client's write lock. The daemon does not wait here: it tries again later.
CHECKPOINT_TRIES = 100  # About two seconds, for a short read to end.


class Writer:
    def __init__(self, path: Path, client_wait: float) -> None:
        self.path = path
        self.db = open_read_write(path)
        self.db.execute("PRAGMA schema_version").fetchone()  # The first read makes the WAL that the guard watches.
        self._client_wait = client_wait
        self._guard = Guard(path)
        self._draft = Path(f"{path.resolve()}.draft")
        self._draft.unlink(missing_ok=True)  # Left by a kill.

    def check_file(self) -> None:
        """Raises `Replaced` if the database is no longer where it was."""
        self._guard.check()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What the block writes survives a kill together, or not at all."""
        with self._guarded(), ExitStack() as stack:
            self._begin(stack)
            yield
            self._guard.check()

    def truncate_wal(self) -> bool:
        """Move the WAL into the file and empty it. False if a client's read is in the way, or there is no room.

        Either way the commits are safe in the WAL until the next try.
        """
        with self._guarded():
            try:
                return self._checkpoint()
            except sqlite3.Error as error:
                if not failures.may_pass(error):
                    raise
                return False

    def insist_on_empty_wal(self) -> bool:
        return any(self.truncate_wal() for _ in range(CHECKPOINT_TRIES))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty file beside the database, where there is room for a copy if there is anywhere."""
        self._draft.touch(0o600)
        try:
            yield self._draft
        finally:
            self._draft.unlink(missing_ok=True)

    def overwrite_with(self, other: sqlite3.Connection) -> None:
        """Replace every page, damaged or not, in one transaction. Clients stay connected."""
        deadline = time.monotonic() + self._client_wait

        def give_up_on_a_client(status: int, _remaining: int, _total: int) -> None:
            if status == sqlite3.SQLITE_BUSY and time.monotonic() > deadline:
                raise TailerError(f"{self.path} is locked by another program")

        with self._guarded():
            other.backup(self.db, progress=give_up_on_a_client)

    def close(self) -> None:
        if self._guard.is_overwritten():
            self._guard.discard_wal()
        elif self._guard.has_moved():
            with suppress(sqlite3.Error):  # Into the file that we opened, wherever it is now.
                any(self._checkpoint() for _ in range(CHECKPOINT_TRIES))
            self._guard.take_wal_away()
        self.db.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        self._guard.check()
        try:
            yield
        except sqlite3.Error:  # A checkpoint that ran out of room has written too.
            self._guard.accept_our_write()
            raise
        self._guard.accept_our_write()

    def _begin(self, stack: ExitStack) -> None:
        deadline = time.monotonic() + self._client_wait
        has_warned = False
        while not self.db.in_transaction:
            try:
                stack.enter_context(transaction(self.db))
            except sqlite3.Error as error:
                if not failures.is_busy(error) or time.monotonic() > deadline:
                    raise
                if not has_warned:
                    log.warning("%s is locked by another program; waiting", self.path)
                has_warned = True

    def _checkpoint(self) -> bool:
        (timeout,) = self.db.execute("PRAGMA busy_timeout").fetchone()
        self.db.execute("PRAGMA busy_timeout = 20")  # Appends must not wait behind a long read.
        try:
            is_blocked, *_ = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {timeout}")
        return not is_blocked


@contextmanager
def open_writer(path: Path, command: str) -> Iterator[Writer]:
    """Take the write lock, and open or create the file in whatever format it has."""
    format_of_file(path)  # Asked first, so that a file that is refused does not even get a lock beside it.
    with lock.as_writer(path, command):
        if not format_of_file(path):
            path.touch(0o600)  # SQLite gives the WAL the same mode.
            path.chmod(0o600)
        elif not os.access(path, os.W_OK):
            raise TailerError(f"cannot write to {path}: Permission denied")
        with closing(Writer(path, client_wait=0 if command == lock.DAEMON else CLIENT_WAIT_SECONDS)) as writer:
            yield writer
