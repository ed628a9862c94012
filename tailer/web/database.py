"""Give Datasette and the pages read-only access to the database."""

import asyncio
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from datasette.app import Datasette
from datasette.database import Database, Results
from datasette.views.base import DatasetteError

from tailer import database
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.reports.sql.process import TooLarge, fetch, named_rows, read_in_process
from tailer.reports.sql.query import LONGEST_VALUE, QUERY_SECONDS, plain_value
from tailer.store import failures, schema
from tailer.store.connection import limit_time
from tailer.web import formats

DATABASE_NAME = "tailer"
NO_DATA = "No data"  # The title of an error that may pass. Its page tries again by itself.


class ReadOnlyDatabase(Database):  # type: ignore[misc]
    """A database that opens a new connection for each read.

    So no open read makes the WAL grow, and the file can be created or replaced while the server runs.
    """

    def __init__(self, datasette: Datasette, settings: Settings) -> None:
        super().__init__(datasette, path=str(settings.db))
        self.settings = settings

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with database.reading(self.settings.db) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
            limit_time(db, QUERY_SECONDS)
            yield db

    async def execute(
        self,
        sql: str,
        params: Any = None,
        truncate: bool = False,
        custom_time_limit: int | None = None,
        page_size: int | None = None,
        log_sql_errors: bool = True,
    ) -> Results:
        """Run a query. If a user asked for it, Datasette sets `truncate`, and it runs in a process with limits."""
        if not truncate:
            return await super().execute(sql, params, truncate, custom_time_limit, page_size, log_sql_errors)
        wanted = formats.requested_format()
        page_rows = max(self.ds.max_returned_rows, (page_size or 0) + 1)  # One more row shows if there is a next page.
        most_rows = formats.MOST_CSV_ROWS if wanted.is_whole else page_rows
        seconds = min(QUERY_SECONDS, (custom_time_limit or math.inf) / 1000)
        read = partial(fetch, sql=sql, parameters=dict(params or {}), most_rows=most_rows + 1)
        try:
            with _showing_failures():
                table = await read_in_process(self.settings.db, read, seconds, wanted.limits)
        except sqlite3.Error as error:
            if failures.is_interrupted(error):
                message = f"the query took too long, and was stopped after {seconds:g} s: `tailer sql` has no limit"
                raise DatasetteError(message, title="Too slow", status=400) from None
            if wanted.is_whole:
                raise DatasetteError(str(error), title="Invalid SQL", status=400) from None
            raise
        if wanted.is_whole and len(table.rows) > most_rows:
            message = f"the answer is too big, at over {most_rows:,} rows: use `tailer sql --csv`"
            raise DatasetteError(message, title="Too large", status=400)
        if wanted.is_plain:
            table = table._replace(rows=[tuple(map(plain_value, row)) for row in table.rows])
        rows, description = named_rows(table)
        return Results(rows[:most_rows], len(rows) > most_rows, description)

    async def execute_fn(self, fn: Callable[[sqlite3.Connection], Any]) -> Any:
        def read() -> Any:
            with self.reading() as db:
                db.text_factory = lambda data: data.decode(errors="replace")
                return fn(db)

        with _showing_failures():
            return await asyncio.to_thread(read)

    async def table_names(self) -> list[str]:
        return ["prices"]

    async def view_names(self) -> list[str]:
        return list(schema.public_views())


@contextmanager
def _showing_failures() -> Iterator[None]:
    try:
        yield
    except TooLarge as error:
        raise DatasetteError(str(error), title="Too large", status=400) from None
    except TailerError as error:
        raise DatasetteError(str(error), title=NO_DATA, status=503) from None
