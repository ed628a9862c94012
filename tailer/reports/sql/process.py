"""Run a user's own SQL for a server, in a worker process.

SQLite can limit its memory only for a whole process, and the server's own queries may need more to show a long line. A
process can also be ended at once when the query is cancelled. This needs anyio, which both servers' extras install.
"""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from anyio import to_process

from tailer import database
from tailer.errors import TailerError
from tailer.store.connection import limit_time

MOST_MEMORY = 128 * 2**20  # Bytes for SQLite. This is enough for substr() on a text of 60 MB.
VALUE_OVERHEAD = 16  # This is added to the length of each value, so that an answer of numbers has a limit too.

_Answer = TypeVar("_Answer")


class TooLarge(TailerError):
    """The query needs too much memory, or its answer is over the limit."""


class AnswerLimits(NamedTuple):
    largest: int = 32 * 2**20  # The total length of all fetched values. A larger answer is refused.
    longest_text: int | None = None  # Characters. A longer text is cut before it is counted.


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[object, ...]]


async def read_in_process(
    path: Path,
    read: Callable[[sqlite3.Connection], _Answer],
    seconds: float,
    limits: AnswerLimits,
) -> _Answer:
    """Call `read` with a connection that has limits on its time, memory and answer. `read` has to be picklable."""
    # The worker would otherwise import a `signal.py` or `types.py` from the current folder, often someone's project.
    os.environ["PYTHONSAFEPATH"] = "1"
    return await to_process.run_sync(_read_with_limits, path, read, seconds, limits, cancellable=True)


def fetch(db: sqlite3.Connection, sql: str, parameters: Any, most_rows: int) -> Table:
    db.text_factory = lambda data: data.decode(errors="replace")
    cursor = db.execute(sql, parameters)
    return Table([name for name, *_ in cursor.description or ()], cursor.fetchmany(most_rows))


def named_rows(table: Table) -> tuple[list[sqlite3.Row], Any]:
    """Return the rows as `sqlite3.Row`s, and the description of their columns.

    Such rows cannot be pickled, so the worker cannot send them. They take their column names from a cursor.
    """
    columns = ", ".join('NULL AS "{}"'.format(name.replace('"', '""')) for name in table.columns)
    with closing(sqlite3.connect(":memory:")) as db:
        cursor = db.execute(f"SELECT {columns}" if columns else "")
        return [sqlite3.Row(cursor, values) for values in table.rows], cursor.description


def _read_with_limits(
    path: Path, read: Callable[[sqlite3.Connection], _Answer], seconds: float, limits: AnswerLimits
) -> _Answer:
    try:
        with database.reading(path) as db:
            db.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY}")
            limit_time(db, seconds)
            _limit_answer(db, limits)
            return read(db)
    except MemoryError:
        raise _too_large(f"the query is too big, and needs over {MOST_MEMORY >> 20} MiB of memory") from None


def _limit_answer(db: sqlite3.Connection, limits: AnswerLimits) -> None:
    size = 0

    def counted_row(_: sqlite3.Cursor, values: tuple[object, ...]) -> tuple[object, ...]:
        nonlocal size
        row = tuple(value[: limits.longest_text] if isinstance(value, str) else value for value in values)
        size += VALUE_OVERHEAD * len(row) + sum(len(value) for value in row if isinstance(value, str | bytes))
        if size > limits.largest:
            raise _too_large(f"the answer is too big, at over {limits.largest >> 20} MiB")
        return row

    db.row_factory = counted_row


def _too_large(cause: str) -> TooLarge:
    return TooLarge(f"{cause}: ask for fewer rows or columns, cut long values with substr(), or use `tailer sql`")
