"""What one query may take of a server, whose other work must not suffer from it."""

import sqlite3
from contextlib import closing

from tailer.transcript.long_lines import LINE_LIMIT

QUERY_SECONDS = 10.0
LONGEST_VALUE = 2**28  # Bytes that SQLite may build into one value. No stored line is longer.
LARGEST_ANSWER = 32 * 2**20  # Bytes and characters, in all the rows that are fetched.

_REMEDY = "ask for fewer rows or columns, cut long values with substr(), or use `tailer sql`"
TOO_MUCH_MEMORY = f"the query needs too much memory: {_REMEDY}"


def limit_memory(line_limit: int) -> None:
    """Limit what SQLite may allocate in this whole process. Past that, a query raises `MemoryError`."""
    room_for_two_lines = 2 * max(line_limit, LINE_LIMIT)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"PRAGMA hard_heap_limit = {room_for_two_lines:d}")


def limit_answer(db: sqlite3.Connection) -> None:
    """Make the connection raise an SQL error once the rows that it has returned add up to `LARGEST_ANSWER`."""
    size = 0

    def counted_row(cursor: sqlite3.Cursor, values: tuple[object, ...]) -> sqlite3.Row:
        nonlocal size
        size += sum(len(value) for value in values if isinstance(value, str | bytes))
        if size > LARGEST_ANSWER:
            raise sqlite3.OperationalError(f"the answer is too big, at over {LARGEST_ANSWER >> 20} MiB: {_REMEDY}")
        return sqlite3.Row(cursor, values)

    db.row_factory = counted_row
