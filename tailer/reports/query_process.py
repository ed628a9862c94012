"""Run a person's own SQL for a server, in a worker process.

SQLite can limit its memory only for a whole process, and the server's own queries may need more, to show a long line.
A process can also be ended at once when the query is cancelled. This needs anyio, which both servers' extras bring.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from anyio import to_process

from tailer import database
from tailer.errors import TailerError
from tailer.store.connection import limit_time

MOST_MEMORY = 128 * 2**20  # Bytes for SQLite. That is room to take a part of a 60 MB text.
LARGEST_ANSWER = 32 * 2**20  # Bytes and characters, in all the rows that are fetched.

_Answer = TypeVar("_Answer")


class TooLarge(TailerError):
    pass


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[object, ...]]


async def read_in_process(
    path: Path, read: Callable[[sqlite3.Connection], _Answer], seconds: float, *, may_copy: bool = True
) -> _Answer:
    """Call `read` with a connection that has limits on its time, memory and answer. `read` has to be picklable."""
    return await to_process.run_sync(_read_with_limits, path, read, seconds, may_copy, cancellable=True)


def fetch(db: sqlite3.Connection, sql: str, parameters: Any, most_rows: int) -> Table:
    db.text_factory = lambda data: data.decode(errors="replace")
    cursor = db.execute(sql, parameters)
    return Table([name for name, *_ in cursor.description or ()], cursor.fetchmany(most_rows))


def _read_with_limits(
    path: Path, read: Callable[[sqlite3.Connection], _Answer], seconds: float, may_copy: bool
) -> _Answer:
    try:
        with database.reading(path, may_copy=may_copy) as db:
            db.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY}")
            limit_time(db, seconds)
            _limit_answer(db)
            return read(db)
    except MemoryError:
        raise _too_large(f"the query is too big, and needs over {MOST_MEMORY >> 20} MiB of memory") from None


def _limit_answer(db: sqlite3.Connection) -> None:
    size = 0

    def counted_row(_: sqlite3.Cursor, values: tuple[object, ...]) -> tuple[object, ...]:
        nonlocal size
        size += sum(len(value) for value in values if isinstance(value, str | bytes))
        if size > LARGEST_ANSWER:
            raise _too_large(f"the answer is too big, at over {LARGEST_ANSWER >> 20} MiB")
        return values

    db.row_factory = counted_row


def _too_large(cause: str) -> TooLarge:
    return TooLarge(f"{cause}: ask for fewer rows or columns, cut long values with substr(), or use `tailer sql`")
