"""Copy what cannot be derived out of a database whose pages may be damaged, and whose format may be older."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from sqlite_utils.db import quote_identifier

from tailer.derive.rows import TABLES
from tailer.store import failures, schema
from tailer.store.connection import transaction
from tailer.store.format import format_of
from tailer.store.schema import migrations

log = logging.getLogger(__name__)

Row = dict[str, Any]  # By column.

_READ_BY_ID = ("catalog", "generations", "chunks", "forgotten")  # An index lists all their rows.

# A placeholder node has only an id and a location. Parsing its line replaces it, and keeps the id.
_NO_THREAD = 0
_PLACEHOLDER = f"""
    INSERT INTO node_rows (id, generation_id, byte_offset, thread_id, context_id, kind, has_error, extra)
    VALUES (?, ?, ?, {_NO_THREAD}, 0, '', 0, '') ON CONFLICT DO NOTHING
"""
# The id of a text that could not be read may be given to another text.
_UNLINK_LOST_TEXTS = """
    UPDATE node_rows SET long_text_id = NULL
    WHERE generation_id = ? AND long_text_id NOT IN (SELECT id FROM long_texts)
"""


def copy_archive(source: sqlite3.Connection, copy: sqlite3.Connection) -> dict[str, list[Row]]:
    """Copy all that is readable of the archive's tables into a new database of today's format.

    Return the tables that have lost rows, each with what their indexes still tell of those.
    """
    losses = {}
    for table in schema.tables_in("archive"):
        if not _copy_rows(source, copy, table):
            if table in _READ_BY_ID:
                losses[table] = _copy_by_id(source, copy, table)
            else:
                _copy_rows_from_the_end(source, copy, table)
                losses[table] = []
    return losses


def show_archive_as_today(db: sqlite3.Connection) -> None:
    """Let this connection read the archive's tables as today's format has them. The file is not changed.

    A temporary view hides the table of the same name. A column or a table that the file lacks is NULL or empty.
    """
    for table in (*_READ_BY_ID, "redactions", "declined_redactions", "checkouts"):
        names, stored = schema.columns_of(table), _columns(db, table)
        values = ", ".join(quote_identifier(stored[name]) if name in stored else "NULL" for name in names)
        rows = f"FROM main.{_stored_name(db, table)}" if stored else "WHERE FALSE"
        db.execute(f"CREATE TEMP VIEW {table} ({', '.join(names)}) AS SELECT {values} {rows}")


def copy_parsed_rows(source: sqlite3.Connection, copy: sqlite3.Connection, generation_id: int) -> None:
    """Copy the parsed rows of a generation whose archive is damaged. They are the only record of it."""

    def copy_shared_rows(shared_table: str, id_column: str, table: str) -> None:
        used = f"SELECT {id_column} FROM {_as_today(source, table)} WHERE generation_id = {generation_id}"
        _copy_rows(source, copy, shared_table, f"id IN ({used})")

    for table in TABLES:
        _copy_rows(source, copy, table.name, f"generation_id = {generation_id}")
        if table.has_thread and _columns(source, table.name):
            copy_shared_rows("threads", "thread_id", table.name)
    copy_shared_rows("contexts", "context_id", "node_rows")
    copy_shared_rows("long_texts", "long_text_id", "node_rows")
    copy.execute(_UNLINK_LOST_TEXTS, [generation_id])
    if format_of(source) < 3:
        for statement in migrations.CONVERT_FORMAT_2_ROWS:
            copy.execute(statement)


def copy_users_objects(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """Copy the user's own tables and views, with their indexes and triggers."""
    # A virtual table creates its own shadow tables, and a trigger must not fire while the rows are copied.
    objects = sorted(migrations.users_objects(source), key=lambda each: (each.type != "table", not each.is_virtual))
    with transaction(copy):
        for each in objects:
            if not copy.execute("SELECT 1 FROM sqlite_schema WHERE name = ?", [each.name]).fetchone():
                copy.execute(each.sql)
            if each.type == "table" and not each.is_virtual and not _copy_users_rows(source, copy, each.name):
                log.warning("your table %s is damaged: only its readable rows are kept", each.name)


def reserve_node_ids(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """Let the nodes keep their ids, which people may have stored. If the table is damaged, its index has them too."""
    for access in "NOT INDEXED", "":
        rows = _Readable(source, f"SELECT id, generation_id, byte_offset FROM {_as_today(source, 'node_rows', access)}")
        if _insert(copy, _PLACEHOLDER, rows):
            break
    highest_id = "(SELECT coalesce(max(id), 0) FROM node_rows)"
    copy.execute(f"UPDATE counters SET value = max(value, {highest_id}) WHERE name = 'node'")


def release_unused_ids(copy: sqlite3.Connection) -> None:
    copy.execute("DELETE FROM node_rows WHERE thread_id = ?", [_NO_THREAD])


class _Readable:
    """A query's rows, up to the first damaged page."""

    def __init__(self, db: sqlite3.Connection, query: str) -> None:
        self._db, self._query = db, query
        self.is_complete = False

    def __iter__(self) -> Generator[Sequence[Any], None, None]:
        try:
            yield from self._db.execute(self._query)
        except sqlite3.Error as error:
            if not failures.is_damage(error):
                raise
        else:
            self.is_complete = True


def _copy_rows(source: sqlite3.Connection, copy: sqlite3.Connection, table: str, condition: str = "") -> bool:
    """Copy a table's rows, or those that meet a condition. Return False if some could not be read."""
    columns = sorted(_columns(source, table).keys() & _columns(copy, table).keys())
    if not columns:
        return True  # The source's format has no such table.
    stored = _as_today(source, table, "" if condition else "NOT INDEXED")
    return _copy_columns(source, copy, table, columns, f"{stored} WHERE {condition or 'TRUE'}")


def _copy_users_rows(source: sqlite3.Connection, copy: sqlite3.Connection, table: str) -> bool:
    """Copy all rows of a table of the user's own. Return False if some could not be read."""
    columns = [name for (name,) in source.execute("SELECT name FROM pragma_table_info(?)", [table])]
    return _copy_columns(source, copy, table, columns, quote_identifier(table))


def _copy_columns(
    source: sqlite3.Connection, copy: sqlite3.Connection, table: str, columns: Sequence[str], from_clause: str
) -> bool:
    """Select the columns in the source, and insert them into the copy's table. Return False if a page is damaged."""
    names, values = ", ".join(map(quote_identifier, columns)), ", ".join("?" * len(columns))
    rows = _Readable(source, f"SELECT {names} FROM {from_clause}")
    return _insert(copy, f"INSERT OR REPLACE INTO {quote_identifier(table)} ({names}) VALUES ({values})", rows)


def _insert(copy: sqlite3.Connection, statement: str, rows: _Readable) -> bool:
    """Return whether all rows were inserted. A half-damaged page gives rows with values that the table refuses."""
    has_skipped = False
    with closing(iter(rows)) as rest:  # After any other error, the read has to end before its database closes.
        while True:
            try:
                copy.executemany(statement, rest)
                return rows.is_complete and not has_skipped
            except sqlite3.IntegrityError:
                has_skipped = True


def _copy_rows_from_the_end(source: sqlite3.Connection, copy: sqlite3.Connection, table: str) -> None:
    """Copy the rows that come after a damaged page."""
    keys = source.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [_stored_name(source, table)])
    backwards = ", ".join(f"{migrations.column_name_today(key)} DESC" for (key,) in keys)
    if backwards:
        _copy_rows(source, copy, table, f"TRUE ORDER BY {backwards}")


def _copy_by_id(source: sqlite3.Connection, copy: sqlite3.Connection, table: str) -> list[Row]:
    """Copy the rows one by one, so that a damaged page loses only those on it. Return what is known of the others."""
    stored, columns, lost = _stored_name(source, table), _columns(source, table), []
    names = sorted(columns.keys() & _columns(copy, table).keys())
    selected = ", ".join(f'"{columns[name]}"' for name in names)
    insert = f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    for row_id, in_indexes in _rows_in_indexes(source, stored).items():
        # A chunk whose data is lost keeps its digest, which a repair has to match.
        for values in dict.fromkeys([selected, selected.replace('"data"', "x''")]):
            before = copy.total_changes
            _insert(copy, insert, _Readable(source, f"SELECT {values} FROM {stored} WHERE rowid = {row_id}"))
            if copy.total_changes > before:
                break
        else:
            lost.append({"id": row_id, **in_indexes})
    return lost


def _rows_in_indexes(db: sqlite3.Connection, table: str) -> dict[int, Row]:
    rows: defaultdict[int, Row] = defaultdict(dict)
    for (index,) in db.execute("SELECT name FROM pragma_index_list(?) WHERE NOT partial", [table]).fetchall():
        names = [name for (name,) in db.execute("SELECT name FROM pragma_index_info(?)", [index])]
        if None in names:  # It indexes an expression.
            continue
        for row_id, *values in _Readable(db, f"SELECT rowid, {', '.join(names)} FROM {table} INDEXED BY {index}"):
            rows[row_id] |= zip(map(migrations.column_name_today, names), values, strict=True)
    return rows


def _as_today(db: sqlite3.Connection, table: str, access: str = "") -> str:
    """Return a subquery that reads the table under today's column names, whatever the format calls them."""
    columns = ", ".join(f'"{stored}" AS "{today}"' for today, stored in _columns(db, table).items())
    return f"(SELECT {columns} FROM {_stored_name(db, table)} {access})"


def _columns(db: sqlite3.Connection, table: str) -> dict[str, str]:
    """Map today's name of each column to its stored name. The result is empty if the format has no such table."""
    stored = db.execute("SELECT name FROM pragma_table_info(?)", [_stored_name(db, table)])
    return {migrations.column_name_today(name): name for (name,) in stored}


def _stored_name(db: sqlite3.Connection, table: str) -> str:
    return table if format_of(db) >= 3 else migrations.FORMER_TABLE_NAMES.get(table, table)
