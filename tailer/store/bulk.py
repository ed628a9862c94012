"""Insert many rows with few statements.

`executemany` takes the GIL back after every row, so it crawls beside a thread that is parsing. A statement
with hundreds of rows in its VALUES runs without the GIL from start to end.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

Statement = tuple[str, Sequence[object]]

_MOST_ROWS = 512

# sqlite3 binds None and bool only after a slow search for an adapter: a third of the time of an insert.
sqlite3.register_adapter(type(None), {None: None}.get)
sqlite3.register_adapter(bool, int)


def statements(template: str, rows: Sequence[Sequence[object]]) -> Iterator[Statement]:
    """Fill `{}` with placeholders. Sizes are powers of two, so that compiled statements are reused."""
    start, size = 0, _MOST_ROWS
    while start < len(rows):
        while start + size > len(rows):
            size //= 2
        row = f"({','.join('?' * len(rows[0]))})"
        yield template.format(",".join([row] * size)), list(chain.from_iterable(rows[start : start + size]))
        start += size


def run(db: sqlite3.Connection, planned: Iterable[Statement]) -> None:
    for sql, parameters in planned:
        db.execute(sql, parameters)
