"""Run a statement that may read only the public views. The other tables hold more, such as whole checkpoints."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing

from tailer.errors import TailerError
from tailer.reports.sql import views
from tailer.reports.sql.query import query

_OF_NO_PROJECT = ("prices", "quota_readings")
_FUNCTIONS_AS_TABLES = ("json_each", "json_tree")
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_SEARCH_INDEX = "nodes_fts"


def public_rows(db: sqlite3.Connection, statement: str, excluded: Collection[str]) -> Iterator[dict[str, object]]:
    """Run the statement. If sessions are excluded, it can read only the views from which they can be left out."""
    columns = {name: views.columns_of(db, name) for name in views.purposes()}
    if excluded:
        by_session = [name for name in columns if "session_id" in columns[name]]
        _hide(db, by_session, excluded)
        columns = {name: columns[name] for name in (*by_session, *_OF_NO_PROJECT)}
    try:
        _compile_with_only(columns, statement)
    except (sqlite3.Error, ValueError) as error:
        why = ", while an excluded project is stored" if excluded else ""
        raise TailerError(f"SQL: {error}; only a SELECT from these is allowed{why}: {', '.join(columns)}") from None
    _, rows = query(db, statement)
    return rows


def _hide(db: sqlite3.Connection, views: Collection[str], session_ids: Collection[str]) -> None:
    """Put a temporary view without these sessions in front of each view."""
    db.execute("PRAGMA query_only = OFF")  # The file itself is open only for reading.
    db.execute("CREATE TEMP TABLE hidden (session_id TEXT PRIMARY KEY)")
    db.executemany("INSERT INTO temp.hidden VALUES (?)", [(session_id,) for session_id in session_ids])
    for name in views:
        db.execute(f"CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} WHERE session_id NOT IN temp.hidden")


def _compile_with_only(columns: dict[str, list[str]], statement: str) -> None:
    """Compile the statement in an empty database that has only these names.

    An authorizer on the real one could not tell a view's own reads from those of a WITH clause that takes its name.
    """
    with closing(sqlite3.connect(":memory:")) as empty:
        for name in columns:
            listed = ", ".join(f'"{column}"' for column in columns[name])
            kind = f"VIRTUAL TABLE temp.{name} USING fts5" if name == _SEARCH_INDEX else f"TABLE temp.{name}"
            empty.execute(f"CREATE {kind} ({listed})")
        for name in _FUNCTIONS_AS_TABLES:  # The first use of each declares it, which the authorizer would refuse.
            empty.execute(f"SELECT 1 FROM {name}('[]')")
        allowed = {*columns, *_FUNCTIONS_AS_TABLES}

        def authorize(action: int, table: str | None, column: str | None, *_: str | None) -> int:
            # `count(*)` reads no column, also from a WITH clause.
            is_allowed_read = action == sqlite3.SQLITE_READ and (table in allowed or not column)
            return sqlite3.SQLITE_OK if is_allowed_read or action in _HARMLESS else sqlite3.SQLITE_DENY

        empty.set_authorizer(authorize)
        empty.execute(f"EXPLAIN {statement}")
