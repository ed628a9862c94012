"""Wrap the connection that writes. Every change to the file goes through a method of `Writer`.

A commit changes only the WAL. The file itself changes only in a WAL checkpoint, and SQLite starts none by itself while
the connection is open. So the guard can assume that any other change to the file came from another program.
"""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal

from tailer import system
from tailer.errors import TailerError
from tailer.store import failures, lock, side_files
from tailer.store.connection import (
    WAL_LIMIT,
    close_without_checkpoint,
    leave_wal_files,
    open_read_write,
    transaction,
    wal_size,
)
from tailer.store.format import format_of_file
from tailer.store.guard import Guard

log = logging.getLogger(__name__)

CLIENT_WAIT_SECONDS = 30.0  # For a client's write lock. The daemon does not wait here: it tries again later.
CHECKPOINT_TRIES = 100  # About two seconds, for a short read to end.

CheckpointMode = Literal["PASSIVE", "TRUNCATE"]


class Writer:
    def __init__(self, path: Path, client_wait: float) -> None:
        self.path = path
        self.db = open_read_write(path, client_wait)
        self.db.execute("PRAGMA schema_version").fetchone()  # The first read makes the WAL that the guard watches.
        self._client_wait = client_wait
        self._guard = Guard(path)
        self._copy_path = side_files.path_of(path, side_files.DRAFT)
        self._copy_path.unlink(missing_ok=True)  # A killed process may have left it.

    def check_file(self) -> None:
        """Raise `Replaced` if another program has deleted, moved or changed the file."""
        self._guard.check()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block in a transaction: after a kill, either all its writes are there or none."""
        with self._guarded_commit(), ExitStack() as stack:
            self._begin(stack)
            yield
            self._guard.check()
        if wal_size(self.path) > WAL_LIMIT:
            self._guarded_checkpoint("PASSIVE")

    def truncate_wal(self) -> bool:
        """Move the WAL into the file and empty it. Return False if a client's read or a full disk prevents that.

        Either way the commits are safe in the WAL until the next try.
        """
        return self._guarded_checkpoint("TRUNCATE")

    def truncate_wal_with_retries(self) -> bool:
        return any(self.truncate_wal() for _ in range(CHECKPOINT_TRIES))

    @contextmanager
    def temporary_copy(self) -> Iterator[Path]:
        """Yield an empty file for a copy. It is beside the database, where there is most likely room for one."""
        self._copy_path.touch(0o600)
        try:
            yield self._copy_path
        finally:
            self._copy_path.unlink(missing_ok=True)

    def overwrite_with(self, other: sqlite3.Connection) -> None:
        """Replace every page, damaged or not, in one transaction. Clients stay connected.

        The new pages stay in the WAL: call `truncate_wal` after deleting the temporary copy, which makes room for them.
        """
        deadline = time.monotonic() + self._client_wait

        def give_up_on_a_client(status: int, _remaining: int, _total: int) -> None:
            if status == sqlite3.SQLITE_BUSY and time.monotonic() > deadline:
                raise TailerError(f"{self.path} is locked by another program")

        with self._guarded_commit():
            other.backup(self.db, progress=give_up_on_a_client)

    def close(self) -> None:
        with closing(self._guard):
            self._close_connection()

    def _close_connection(self) -> None:
        """Close the connection, and leave no WAL beside a file that it does not belong to."""
        if self._guard.is_overwritten():
            try:
                self._guard.take_wal_from_overwritten_file()
            finally:
                close_without_checkpoint(self.db)
        elif self._guard.has_moved():
            if not self._guard.is_deleted():  # The commits go into the file that we opened, wherever it is now.
                self._try_to_empty_wal(CHECKPOINT_TRIES)
            self._guard.take_wal_from_moved_file()
            self.db.close()
        else:
            self._try_to_empty_wal()  # This frees the space that a failed write took, also while clients stay.
            self.db.close()
            if system.is_macos():  # Apple's `sqlite3 -readonly` needs these files, and does not create them.
                leave_wal_files(self.path)

    def _try_to_empty_wal(self, tries: int = 1) -> None:
        """Run the last WAL checkpoint before closing. Unlike `truncate_wal`, it skips the guard and never raises."""
        with suppress(sqlite3.Error):
            any(self._checkpoint("TRUNCATE") for _ in range(tries))

    @contextmanager
    def _guarded_commit(self) -> Iterator[None]:
        self._guard.check()
        try:
            yield
        finally:
            self._guard.note_wal_write()

    def _guarded_checkpoint(self, mode: CheckpointMode) -> bool:
        self._guard.check()
        try:
            return self._checkpoint(mode)
        except sqlite3.Error as error:
            if not failures.is_transient(error):
                raise
            return False
        finally:
            self._guard.note_checkpoint()  # A WAL checkpoint that ran out of room has also written to the file.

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

    def _checkpoint(self, mode: CheckpointMode) -> bool:
        # After a failed commit to the search index, SQLite keeps a read open. Any later read ends it.
        self.db.execute("PRAGMA schema_version").fetchall()
        (timeout,) = self.db.execute("PRAGMA busy_timeout").fetchone()
        self.db.execute("PRAGMA busy_timeout = 20")  # Appends must not wait behind a long read.
        try:
            is_blocked, *_ = self.db.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {timeout}")
        return not is_blocked


@contextmanager
def open_writer(path: Path, command: str) -> Iterator[Writer]:
    """Take the write lock, and open or create the file in whatever format it has."""
    format_of_file(path)  # Check first, so that no lock file is made beside a file that is refused.
    with lock.as_writer(path, command):
        if not format_of_file(path):
            path.touch(0o600)  # SQLite gives the WAL the same mode.
            path.chmod(0o600)
        elif not os.access(path, os.W_OK):
            raise TailerError(f"cannot write to {path}: Permission denied")
        with closing(Writer(path, client_wait=0 if command == lock.DAEMON else CLIENT_WAIT_SECONDS)) as writer:
            yield writer
