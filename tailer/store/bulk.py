"""Insert hundreds of rows with each statement, which is about a sixth faster than `executemany`."""

import sqlite3
from collections.abc import Sequence

MOST_ROWS = 512


def insert(db: sqlite3.Connection, table: str, columns: Sequence[str], values: Sequence[object]) -> int:
    """`values` has the rows end to end. Returns how many were new to the unique indexes."""
    names = ", ".join(f'"{column}"' for column in columns)
    one_row = f"({','.join('?' * len(columns))})"
    start, rows, inserted = 0, MOST_ROWS, 0
    while start < len(values):
        while start + rows * len(columns) > len(values):
            rows //= 2  # Sizes are powers of two, so that compiled statements are used again.
        end = start + rows * len(columns)
        sql = f"INSERT OR IGNORE INTO {table} ({names}) VALUES {','.join([one_row] * rows)}"
        inserted += db.execute(sql, values[start:end]).rowcount
        start = end
    return inserted
