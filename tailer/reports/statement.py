"""Build and run the SQL of a figure. The web page links to that SQL, so it is laid out for people to read."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

AnyRow = dict[str, Any]  # For a query whose columns are chosen at run time.
Parameters = dict[str, str | None]
Row = TypeVar("Row")

_LAST_LIMIT = re.compile(r"\s+LIMIT \d+( OFFSET \d+)?$", re.IGNORECASE)


class Statement(NamedTuple, Generic[Row]):
    """A query with its parameters. Those have to be text, because the page's SQL editor passes only text."""

    sql: str
    parameters: Parameters

    def rows(self, db: sqlite3.Connection) -> list[Row]:
        return select(db, self.sql, self.parameters)

    def row(self, db: sqlite3.Connection) -> Row:
        (only,) = self.rows(db)
        return only

    def for_all_pages(self) -> "Statement[Row]":
        """Return the statement without the LIMIT that picks one page of a list."""
        return Statement(_LAST_LIMIT.sub("", self.sql), self.parameters)


def statement(
    columns: Sequence[str], source: str, where: Sequence[str], *ending: str, parameters: Mapping[str, str | None]
) -> Statement[Any]:
    """Build a SELECT. `ending` has the clauses after WHERE. Empty clauses and unused parameters are dropped."""
    clauses = [
        "SELECT\n  " + ",\n  ".join(columns),
        f"FROM {source}",
        "WHERE " + "\n  AND ".join(where) if where else "",
        *ending,
    ]
    sql = "\n".join(filter(None, clauses))
    return Statement(sql, {name: parameters[name] for name in re.findall(r"(?<![\w%]):(\w+)", sql)})


def select(db: sqlite3.Connection, sql: str, parameters: Mapping[str, object] | Sequence[object] = ()) -> list[Any]:
    """Return the rows as dictionaries. The caller names their type, and `tests/reports/test_rows.py` checks it."""
    return [dict(row) for row in db.execute(sql, parameters)]
