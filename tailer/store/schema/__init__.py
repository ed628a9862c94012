"""Today's tables, indexes and views, as the `.sql` files in this folder declare them.

Edit those files in place. The next writer changes the database to match them: see `upgrade.py`.

A view has to work in three kinds of client:

- SQLite 3.37 with no extension. It has no `unixepoch()` or `->>`, and a view cannot use MATCH.
- SQLite 3.38 to 3.41 with `trusted_schema` off. They refuse a scalar JSON function in a view.
- DuckDB. It parses the SQL itself, and reads every column as text if it meets a function that only SQLite has.
  Keep such a function in an inner view, and cast its columns in the outer one. `CROSS JOIN` takes no `ON` there.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tailer.store.format import APPLICATION_ID, FORMAT, REVISION, REVISION_VIEW, format_of

FOLDER = Path(__file__).parent
LAYERS = {
    "archive": "archive.sql",
    "parsed": "parsed.sql",
    "materialized": "materialized.sql",
    "views": "views/*.sql",
    "search": "search.sql",
}

_CREATE = re.compile(r"^CREATE (?:UNIQUE |VIRTUAL )?(TABLE|INDEX|VIEW) (\w+) .*(?=;)", re.MULTILINE | re.DOTALL)
_OPENING_COMMENT = re.compile(r"CREATE VIEW \w+ AS SELECT\n((?: *--.*\n)*)")
_STRING_OR_GAP = re.compile(r"('[^']*')|(?:\s|--.*)+")
_REVISION = (
    f"CREATE VIEW {REVISION_VIEW} AS SELECT\n-- Internal: an older tailer refuses this file.\n{REVISION} AS revision"
)
_START_COUNTERS = """
    INSERT OR IGNORE INTO counters (name, value)
    VALUES ('node', (SELECT coalesce(max(id), 0) FROM node_rows)), ('thinned', 0)
"""


class Declaration(NamedTuple):
    layer: str
    type: str  # TABLE, INDEX or VIEW.
    sql: str  # Exactly as `sqlite_schema` keeps it.

    def is_same_as(self, stored_sql: str | None) -> bool:
        """Return whether the stored statement differs at most in its comments and its spacing."""
        return stored_sql == self.sql or without_comments(stored_sql or "") == without_comments(self.sql)


@cache
def declarations() -> dict[str, Declaration]:
    """Return every table, index and view by name, in the order in which they are created."""
    found = {}
    for layer, pattern in LAYERS.items():
        for script in sorted(FOLDER.glob(pattern)):
            for statement in statements(script):
                match = _CREATE.search(statement)
                if not match:
                    raise ValueError(f"{script} has a statement that is not like CREATE TABLE name (...);\n{statement}")
                found[match[2]] = Declaration(layer, type=match[1], sql=match[0])
    return found | {REVISION_VIEW: Declaration("views", "VIEW", _REVISION)}


def without_comments(sql: str) -> str:
    return _STRING_OR_GAP.sub(lambda match: match[1] or " ", sql)


def tables_in(layer: str) -> list[str]:
    return [name for name, declared in declarations().items() if (declared.layer, declared.type) == (layer, "TABLE")]


def columns_of(table: str) -> dict[str, str]:
    """Return the type of each column that a table is declared with."""
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.execute(declarations()[table].sql)
        return dict(empty.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall())


def public_views() -> dict[str, str]:
    """Return the opening comment of each public view. The comment of any other view begins with "Internal"."""
    purposes = {}
    for name, declared in declarations().items():
        if (comment := _OPENING_COMMENT.match(declared.sql)) and "-- Internal" not in comment[1]:
            purposes[name] = " ".join(comment[1].replace("--", "").split())
    return purposes


def is_current(db: sqlite3.Connection) -> bool:
    """Return whether the database has today's format, and everything in it is as declared."""
    if format_of(db) != FORMAT:
        return False
    stored = dict(db.execute("SELECT name, sql FROM sqlite_schema").fetchall())
    return all(declared.is_same_as(stored.get(name)) for name, declared in declarations().items())


def create(db: sqlite3.Connection) -> set[str]:
    """Give an empty database today's schema. Return the layers whose tables are new, like `upgrade`."""
    for declared in declarations().values():
        db.execute(declared.sql)
    finish(db)
    return set(LAYERS)


def finish(db: sqlite3.Connection) -> None:
    """Mark a database whose tables are as declared as being in today's format."""
    db.execute(_START_COUNTERS)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def statements(script: Path) -> Iterator[str]:
    """Yield a script's statements one by one. Python's `executescript` would commit the open transaction."""
    statement = ""
    for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
        statement += line
        if ";" in line and sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if any(line.strip() and not line.startswith("--") for line in statement.splitlines()):
        yield statement
