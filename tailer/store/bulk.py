"""Insert dozens of rows with each statement, which is about a sixth faster than `executemany`."""

import sqlite3
from collections.abc import Sequence
from itertools import chain
from types import NoneType

MOST_ROWS = 64  # Each compiled statement stays in memory, with the last values that it was given.

# Without an adapter, `sqlite3` looks for one in three places each time that it binds such a value.
sqlite3.register_adapter(NoneType, lambda _: None)
sqlite3.register_adapter(bool, int)


def insert(db: sqlite3.Connection, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> int:
    """Insert the rows, and return how many were new. A row that a unique index already has is left out."""
    names = ", ".join(f'"{column}"' for column in columns)
    one_row = f"({','.join('?' * len(columns))})"
    start, size, inserted = 0, MOST_ROWS, 0
    while start < len(rows):
        while start + size > len(rows):
            size //= 2  # Sizes are powers of two, so that compiled statements are used again.
        # OR FAIL avoids a statement journal. The caller's transaction undoes a statement that fails halfway.
        sql = f"INSERT OR FAIL INTO {table} ({names}) VALUES {','.join([one_row] * size)} ON CONFLICT DO NOTHING"
        inserted += db.execute(sql, list(chain.from_iterable(rows[start : start + size]))).rowcount
        start += size
    return inserted
