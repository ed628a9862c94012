"""The public schema. Edit the `.sql` files here in place: a writer creates the views again whenever they differ.

A view has to read in three kinds of client:

- SQLite 3.37 with no extension: no `unixepoch()`, `->>` or MATCH.
- SQLite 3.38 to 3.41 with `trusted_schema` off, which refuse a scalar JSON function in a view.
- DuckDB, which parses the SQL itself, and reads every column as text if it meets a function of SQLite's alone.
  Keep such a function in an inner view, and cast its columns in the outer one. `CROSS JOIN` takes no `ON` there.
"""

import re
import sqlite3
from functools import cache
from pathlib import Path

from tailer.store.format import statements

_DEFINITION = re.compile(r"^CREATE VIEW (\w+) .*(?=;)", re.MULTILINE | re.DOTALL)
_OPENING_COMMENT = re.compile(r"CREATE VIEW \w+ AS SELECT\n((?: *--.*\n)*)")


@cache
def definitions() -> dict[str, str]:
    """Each view's SQL by name, spelled as `sqlite_schema` keeps it."""
    scripts = sorted(Path(__file__).parent.glob("*.sql"))
    found = [_DEFINITION.search(statement) for script in scripts for statement in statements(script)]
    return {match[1]: match[0] for match in found if match}


def public() -> dict[str, str]:
    """What each view is for, by its opening comment. That of the others begins with "Internal"."""
    purposes = {}
    for name, sql in definitions().items():
        if (comment := _OPENING_COMMENT.match(sql)) and "-- Internal" not in comment[1]:
            purposes[name] = " ".join(comment[1].replace("--", "").split())
    return purposes


def are_current(db: sqlite3.Connection) -> bool:
    stored = dict(db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'view'").fetchall())
    return definitions().items() <= stored.items()


def create(db: sqlite3.Connection) -> None:
    for name, sql in definitions().items():
        db.execute(f"DROP VIEW IF EXISTS {name}")
        db.execute(sql)
