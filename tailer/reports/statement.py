"""The SQL behind a figure. A report runs it, and the page links to it, so it is written to be read."""

import re
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from tailer.reports import ResultRow


class Statement(NamedTuple):
    """Its parameters are text, which is all that the page's editor passes."""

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
    """`ending` has the clauses that follow WHERE. Empty ones are dropped, and so are parameters that are not used."""
    clauses = [
        "SELECT\n  " + ",\n  ".join(columns),
        f"FROM {source}",
        "WHERE " + "\n  AND ".join(where) if where else "",
        *ending,
    ]
    sql = "\n".join(filter(None, clauses))
    return Statement(sql, {name: parameters[name] for name in re.findall(r"(?<![\w%]):(\w+)", sql)})
