"""Open the database for one call of a tool, and say in each answer how fresh it is."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from anyio import from_thread
from mcp.server.mcpserver.exceptions import ToolError

from tailer import database
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.mcp import bounds
from tailer.mcp.access import Access
from tailer.reports.age import data_age, unfinished_in_file
from tailer.reports.sql.query import QUERY_SECONDS
from tailer.store import failures
from tailer.store.connection import limit_time


class Store:
    def __init__(self, settings: Settings, access: Access) -> None:
        self.settings, self.access = settings, access

    @contextmanager
    def reading(self) -> Iterator[tuple[sqlite3.Connection, set[str] | None]]:
        """Yield the database and the allowed sessions, for one call. A read that stayed open would grow the WAL."""
        with self.explaining_failures(), database.reading(self.settings.db) as db:
            limit_time(db, QUERY_SECONDS, check=from_thread.check_cancelled)
            try:
                yield db, self.access.sessions(db)
            finally:
                from_thread.check_cancelled()  # A cancelled call must not report that it was too slow.

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except (TailerError, OSError) as error:
            raise ToolError(str(error)[: bounds.LONGEST_TEXT]) from None
        except sqlite3.Error as error:
            if failures.is_interrupted(error):
                raise ToolError(f"stopped after {QUERY_SECONDS:g} s: ask for less") from None
            raise ToolError(failures.explain(error, self.settings.db)) from None

    def answer(self, answer: dict[str, object]) -> str:
        age = data_age(self.settings.db)
        if not age.has_daemon:
            answer["no_daemon_so_as_of"] = age.caught_up_at
        backfill, imports = unfinished_in_file(self.settings.db)
        if backfill:
            answer["still_reading_so_complete_only_since"] = backfill.complete_since
        if imports or age.unread_backup_files:
            answer["still_importing_so_incomplete"] = True
        return bounds.encoded(answer)
