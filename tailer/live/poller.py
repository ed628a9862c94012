"""Read the database again and again, for a command that runs for days. No connection stays open between two reads."""

import logging
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic, sleep
from typing import TypeVar

import tailer
from tailer import database
from tailer.errors import Restart, TailerError
from tailer.reports import status
from tailer.reports.live import states
from tailer.sources.processes import signature_of_clients
from tailer.sources.scan import signature_of
from tailer.store import failures, lock, side_files
from tailer.system.pace import Pace

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5  # Between looks at the clients.
IDLE_POLL_SECONDS = 9.5  # The same after a minute without a line. A change of state nearly always comes with one.
DAEMON_SECONDS = 5.0  # Between checks that a daemon is running.
SETTLE_SECONDS = 0.4  # A client's status changes a little before the lines that explain it are in the database.
RETRY_SECONDS = 2.0
ROUTINE_SECONDS = 60.0  # Between reads while nothing seems to change.
IDLE_ROUTINE_SECONDS = 180.0

_NO_DAEMON = "No daemon is running, so no new lines are read. Start `tailer run`, or let `tailer setup` do that."

Result = TypeVar("Result")


class Poller:
    def __init__(self, db_path: Path) -> None:
        self._db_path = db_path
        self._synced = str(side_files.path_of(db_path, side_files.SYNCED))
        self._written_files = [str(side_files.path_of(db_path, side_files.WAL)), self._synced]
        self._writes: dict[str, tuple[int, int] | None] = {}
        self._pace, self._last_node_id = Pace(), 0
        self._client_folders: list[str] = []
        self._read_due = self._daemon_check_due = 0.0
        self._has_daemon = True
        self._signature: object = None
        self._installed = _signature_of_installation()
        self._problem: str | None = None

    def has_changed(self) -> bool:
        """Return whether it is time to read again. This takes only a few `stat` calls."""
        now = monotonic()
        if now >= self._daemon_check_due:
            self._has_daemon = lock.daemon(self._db_path) is not None
            self._daemon_check_due = now + (ROUTINE_SECONDS if self._pace.is_idle else DAEMON_SECONDS)
        self._writes = {file: _size_and_time(file) for file in self._written_files}
        signature = (self._has_daemon, signature_of_clients(self._client_folders), self._writes)
        if signature != self._signature:
            self._signature = signature
            self.read_again_soon()  # A commit becomes visible only a moment after its write.
        elif now >= self._read_due:
            self._read_due = now + (IDLE_ROUTINE_SECONDS if self._pace.is_idle else ROUTINE_SECONDS)
        else:
            return False
        return True

    def read(self, report: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """Run a report in one snapshot. Return None while the database cannot be read, as during an upgrade."""
        try:
            with database.reading(self._db_path) as db:
                self._client_folders = list(states.client_folders(db).values())
                self._note_new_lines(db)
                result = report(db)
        except (TailerError, OSError, sqlite3.Error) as error:
            reason = failures.explain(error, self._db_path) if isinstance(error, sqlite3.Error) else error
            self._log_once(f"waiting: {reason}")
            self._read_due = monotonic() + RETRY_SECONDS
            return None
        self._log_once(None if self._has_daemon else _NO_DAEMON)
        return result

    def sleep_until_written(self, shortest_pause: float = 0) -> None:
        """Sleep until the database is written, or until it is time to look at the clients again."""
        is_idle = self._pace.is_idle
        deadline = min(monotonic() + (IDLE_POLL_SECONDS if is_idle else POLL_SECONDS), self._read_due)
        files = [self._synced] if is_idle else self._written_files  # A writer touches that one when it has caught up.
        before = [self._writes.get(file) for file in files]
        while (left := deadline - monotonic()) > 0:
            sleep(min(left, max(shortest_pause, self._pace.pause())))
            if list(map(_size_and_time, files)) != before:
                return

    def read_again_soon(self) -> None:
        self._read_due = monotonic() + SETTLE_SECONDS / 2

    def restart_if_upgraded(self, more_arguments: Sequence[str] = ()) -> None:
        """Start again if another tailer was installed since it began. This code cannot read a later schema."""
        if _signature_of_installation() != self._installed:
            log.info("tailer was upgraded, so this command starts again")
            raise Restart([sys.executable, *sys.orig_argv[1:], *more_arguments])

    def _note_new_lines(self, db: sqlite3.Connection) -> None:
        """Only new lines show that someone works. The daemon also writes when it tidies up."""
        if (last_node_id := status.last_node_id(db)) != self._last_node_id:
            self._last_node_id = last_node_id
            self._pace.note_activity()

    def _log_once(self, problem: str | None) -> None:
        if problem != self._problem:
            self._problem = problem
            if problem:
                log.warning("%s", problem)
            else:
                log.info("following %s again", self._db_path)


def _size_and_time(path: str) -> tuple[int, int] | None:
    """Return what a write changes. A stat signature would not do: SQLite may change the WAL's ctime when it reads."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


def _signature_of_installation() -> set[str | None]:
    package = Path(tailer.__file__).parent
    return set(
        map(
            signature_of, [package / "__init__.py", package / "store/format.py", *package.glob("store/schema/**/*.sql")]
        )
    )
