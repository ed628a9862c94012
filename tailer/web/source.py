"""The database, as Datasette and the pages read it."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from datasette.app import Datasette
from datasette.database import Database
from datasette.views.base import DatasetteError

from tailer import database
from tailer.config import Settings
from tailer.derive import views
from tailer.errors import TailerError
from tailer.reports.limits import LONGEST_VALUE, QUERY_SECONDS, TOO_MUCH_MEMORY, limit_answer
from tailer.store.connection import limit_time

NAME = "tailer"


class Source(Database):  # type: ignore[misc]
    """Each read has a connection of its own. So none stays open to grow the WAL, and the file may come or change."""

    def __init__(self, datasette: Datasette, settings: Settings) -> None:
        super().__init__(datasette, path=str(settings.db))
        self.settings = settings

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with database.reading(self.settings.db, may_copy=False) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
            limit_time(db, QUERY_SECONDS)
            try:
                yield db
            except MemoryError:  # Datasette shows an SQL error beside the query.
                raise sqlite3.OperationalError(TOO_MUCH_MEMORY) from None

    async def execute_fn(self, fn: Callable[[sqlite3.Connection], Any]) -> Any:
        def read() -> Any:
            with self.reading() as db:
                db.text_factory = lambda data: data.decode(errors="replace")
                limit_answer(db)
                return fn(db)

        try:
            return await asyncio.to_thread(read)
        except TailerError as error:
            raise DatasetteError(str(error), title="No data", status=503) from None

    async def table_names(self) -> list[str]:
        return ["prices"]

    async def view_names(self) -> list[str]:
        return list(views.public())
