"""Insert hundreds of rows with each statement, which is about a sixth faster than `executemany`."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain

_MOST_ROWS = 512

# sqlite3 binds None and bool only after a slow search for an adapter: a third of the time of an insert.
sqlite3.register_adapter(type(None), {None: None}.get)
sqlite3.register_adapter(bool, int)


def insert(db: sqlite3.Connection, template: str, rows: Sequence[Sequence[object]]) -> None:
    for sql, parameters in statements(template, rows):
        db.execute(sql, parameters)


def statements(template: str, rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, list[object]]]:
    """Fill `{}` with placeholders. Sizes are powers of two, so that compiled statements are reused."""
    start, size = 0, _MOST_ROWS
    while start < len(rows):
        while start + size > len(rows):
            size //= 2
        row = f"({','.join('?' * len(rows[0]))})"
        yield template.format(",".join([row] * size)), list(chain.from_iterable(rows[start : start + size]))
        start += size
