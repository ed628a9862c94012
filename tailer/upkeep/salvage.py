"""Copy what cannot be derived out of a database whose pages may be damaged."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from tailer.derive.tables import TABLES
from tailer.errors import TailerError
from tailer.store import failures

_IRREPLACEABLE = ("catalog", "versions", "forgotten", "redactions")
# The next writer sets these. A push that misses its token sends everything again.
_REPLACEABLE = ("roots", "obstacles", "prices", "project_folders", "counters", "push_tokens")

# A record that is nothing but an id and a place. Deriving its line replaces it, and keeps the id.
_NO_THREAD = 0
_PLACEHOLDER = f"""
    INSERT OR IGNORE INTO records (id, version_id, byte_offset, thread_id, context_id, kind, has_error, extra)
    VALUES (?, ?, ?, {_NO_THREAD}, 0, '', 0, '')
"""
# The id of a text that could not be read may be given to another.
_UNLINK_LOST_TEXTS = """
    UPDATE records SET long_text_id = NULL WHERE version_id = ? AND long_text_id NOT IN (SELECT id FROM long_texts)
"""


def copy_archive(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """Both are in the same format."""
    for table in _IRREPLACEABLE:
        if _columns(copy, table) and not _copy_rows(source, copy, table):
            raise TailerError(f"the table {table} is damaged, and cannot be derived: put a backup in the file's place")
    for table in _REPLACEABLE:
        if _columns(copy, table):
            _copy_rows(source, copy, table)
    _copy_chunks(source, copy)


def copy_owned_rows(source: sqlite3.Connection, copy: sqlite3.Connection, version_id: int) -> None:
    """For a version whose archive is damaged, so that its rows are the only copy."""
    for table in TABLES:
        _copy_rows(source, copy, table.name, f"WHERE version_id = {version_id}")
        if table.has_thread:
            used = f"SELECT thread_id FROM {table.name} WHERE version_id = {version_id}"
            _copy_rows(source, copy, "threads", f"WHERE id IN ({used})")
    for shared, column in ("contexts", "context_id"), ("long_texts", "long_text_id"):
        _copy_rows(source, copy, shared, f"WHERE id IN (SELECT {column} FROM records WHERE version_id = {version_id})")
    copy.execute(_UNLINK_LOST_TEXTS, [version_id])


def reserve_node_ids(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """Nodes keep their ids, which people may have stored. If the table is damaged, its index has them too."""
    for way_in in "NOT INDEXED", "":
        rows = _Readable(source, f"SELECT id, version_id, byte_offset FROM records {way_in}")
        copy.executemany(_PLACEHOLDER, rows)
        if rows.were_all:
            break
    highest_id = "(SELECT coalesce(max(id), 0) FROM records)"
    copy.execute(f"UPDATE counters SET value = max(value, {highest_id}) WHERE name = 'node'")


def release_unused_ids(copy: sqlite3.Connection) -> None:
    copy.execute("DELETE FROM records WHERE thread_id = ?", [_NO_THREAD])


class _Readable:
    """A query's rows, up to the first damaged page."""

    def __init__(self, db: sqlite3.Connection, query: str) -> None:
        self._db, self._query = db, query
        self.were_all = False

    def __iter__(self) -> Iterator[Sequence[Any]]:
        try:
            yield from self._db.execute(self._query)
        except sqlite3.Error as error:
            if not failures.is_damage(error):
                raise
        else:
            self.were_all = True


def _copy_rows(
    source: sqlite3.Connection, copy: sqlite3.Connection, table: str, condition: str = "NOT INDEXED"
) -> bool:
    """False if some could not be read."""
    rows = _Readable(source, f"SELECT * FROM {table} {condition}")
    copy.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * _columns(copy, table))})", rows)
    return rows.were_all


def _copy_chunks(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """One by one, so that a damaged page costs only its own. One that lost its data keeps its digest, to be mended."""
    in_table = _Readable(source, "SELECT id FROM chunks NOT INDEXED")
    in_index = _Readable(source, "SELECT id FROM chunks ORDER BY version_id, start")
    for (chunk_id,) in sorted({*map(tuple, in_table), *map(tuple, in_index)}):
        for data in "data", "x''":
            query = f"SELECT id, version_id, start, size, digest, {data} FROM chunks WHERE id = {chunk_id}"
            rows = _Readable(source, query)
            copy.executemany("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?, ?, ?, ?)", rows)
            if rows.were_all:
                break


def _columns(db: sqlite3.Connection, table: str) -> int:
    """0 if this format has no such table."""
    return int(db.execute("SELECT count(*) FROM pragma_table_info(?)", [table]).fetchone()[0])
