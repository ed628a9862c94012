"""Build the SQL of a figure. The web page links to that SQL, so it is laid out for people to read."""

import re
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from tailer.reports import ResultRow


class Statement(NamedTuple):
    """A query with its parameters. Those have to be text, because the page's SQL editor passes only text."""

    sql: str
    parameters: ResultRow

    def rows(self, db: sqlite3.Connection) -> list[ResultRow]:
        return [dict(row) for row in db.execute(self.sql, self.parameters)]

    def row(self, db: sqlite3.Connection) -> ResultRow:
        (only,) = self.rows(db)
        return only


def statement(
    columns: Sequence[str], source: str, where: Sequence[str], *ending: str, parameters: ResultRow
) -> Statement:
    """Build a SELECT. `ending` has the clauses after WHERE. Empty clauses and unused parameters are dropped."""
    clauses = [
        "SELECT\n  " + ",\n  ".join(columns),
        f"FROM {source}",
        "WHERE " + "\n  AND ".join(where) if where else "",
        *ending,
    ]
    sql = "\n".join(filter(None, clauses))
    return Statement(sql, {name: parameters[name] for name in re.findall(r"(?<![\w%]):(\w+)", sql)})
