"""Read the database again and again, for a command that runs for days. No connection stays open between two reads."""

import logging
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import TypeVar

import tailer
from tailer import database
from tailer.errors import TailerError
from tailer.reports import states
from tailer.reports.age import data_age
from tailer.sources.processes import signature_of_clients
from tailer.sources.scan import signature_of
from tailer.store import failures, freshness

log = logging.getLogger(__name__)

CLIENTS_SECONDS = 0.5  # Between looks at the clients.
SETTLE_SECONDS = 0.4  # A client's status changes a little before the lines that explain it are in the database.
ROUTINE_SECONDS = 20.0  # Between reads while nothing seems to change.

Result = TypeVar("Result")


class Poller:
    def __init__(self, db_path: Path) -> None:
        self._db_path = db_path
        self._written_files = [f"{db_path.resolve()}-wal", str(freshness.path_of(db_path))]
        self._client_folders: list[str] = []
        self._clients: object = None
        self._clients_due = self._read_due = 0.0
        self._signature: object = None
        self._needs_second_read = False
        self._installed = _signature_of_installation()
        self._problem: str | None = None

    def has_changed(self) -> bool:
        """Return whether it is time to read again. This takes only a few `stat` calls."""
        now = monotonic()
        if now >= self._clients_due:
            self._clients, self._clients_due = signature_of_clients(self._client_folders), now + CLIENTS_SECONDS
        signature = (self._clients, *map(_size_and_time, self._written_files))
        is_new = signature != self._signature
        is_due = is_new or self._needs_second_read or now >= self._read_due
        self._signature = signature
        self._needs_second_read = is_new  # A commit becomes visible only a moment after its write.
        return is_due

    def read(self, report: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """Run a report in one snapshot. Return None while the database cannot be read, as during an upgrade."""
        self._read_due = monotonic() + ROUTINE_SECONDS
        try:
            with database.reading(self._db_path, may_copy=False) as db:
                self._client_folders = list(states.client_folders(db).values())
                result = report(db)
        except (TailerError, OSError, sqlite3.Error) as error:
            reason = failures.explain(error, self._db_path) if isinstance(error, sqlite3.Error) else error
            self._log_once(f"waiting: {reason}")
            return None
        has_daemon = data_age(self._db_path).has_daemon
        self._log_once(None if has_daemon else "No daemon is running, so no new lines are read. Start `tailer run`.")
        return result

    def read_again_soon(self) -> None:
        self._read_due = monotonic() + SETTLE_SECONDS / 2

    def restart_if_upgraded(self, more_arguments: Sequence[str] = ()) -> None:
        """Replace this process if another tailer was installed since it began. This code cannot read a later schema."""
        if _signature_of_installation() != self._installed:
            log.info("tailer was upgraded, so this command starts again")
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:], *more_arguments])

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
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _signature_of_installation() -> set[str | None]:
    package = Path(tailer.__file__).parent
    return set(map(signature_of, [package / "__init__.py", *package.glob("schema/**/*.sql")]))
