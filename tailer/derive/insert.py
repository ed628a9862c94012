"""Insert parsed rows into their tables."""

import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter

from tailer.derive import unspaced
from tailer.derive.rows import Context, LongText, Row, Rows, Table, Thread
from tailer.store import bulk
from tailer.store.archive import forgotten

_thread_of = attrgetter("thread")


class Inserter:
    """Inserts rows within one transaction. It remembers ids, so it must not outlive that transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._is_forgotten = cache(lambda session_id: forgotten.has_session(db, session_id))
        self.thread_id = cache(lambda thread: self._intern("threads", thread))
        self._context_id = cache(lambda context: self._intern("contexts", context))

    def rows_for(self, table: Table, batch: Iterable[Rows]) -> list[Row]:
        """Return the batch's rows for one table. A forgotten session gets none, even from another session's file."""
        rows = [row for parsed in batch for row in parsed.by_type.get(table.row, ())]
        threads = set(map(_thread_of, rows)) if table.has_thread else set()
        unwanted = {thread for thread in threads if self._is_forgotten(thread.session_id)}
        return [row for row in rows if _thread_of(row) not in unwanted] if unwanted else rows

    def insert(self, table: Table, rows: Sequence[Row], ids: Sequence[int] = ()) -> int:
        """Insert the rows, and return how many were new. A row that a unique index already has is left out."""
        columns = dict(zip(table.columns, zip(*rows, strict=True), strict=False))
        if "thread_id" in columns:
            columns["thread_id"] = tuple(map(self.thread_id, columns["thread_id"]))
        if "context_id" in columns:
            columns["context_id"] = tuple(map(self._context_id, columns["context_id"]))
        if "long_text_id" in columns:
            columns["long_text_id"] = tuple(text and self._long_text_id(text) for text in columns["long_text_id"])
        if ids:
            columns["id"] = tuple(ids)
        return bulk.insert(self._db, table.name, list(columns), list(zip(*columns.values(), strict=True)))

    def _long_text_id(self, text: LongText) -> int:
        if found := self._db.execute("SELECT id FROM long_texts WHERE digest = ?", [text.digest]).fetchone():
            return int(found[0])
        (text_id,) = self._db.execute(
            "INSERT INTO long_texts (digest, size, has_unspaced, text) VALUES (?, ?, ?, CAST(? AS TEXT)) RETURNING id",
            [text.digest, len(text.utf8), unspaced.occurs_in_utf8(text.utf8), text.utf8],
        ).fetchone()
        return int(text_id)

    def _intern(self, table: str, row: Thread | Context) -> int:
        condition = " AND ".join(f"{column} IS ?" for column in row._fields)
        found = self._db.execute(f"SELECT id FROM {table} WHERE {condition}", row).fetchone()
        insert = f"INSERT INTO {table} ({', '.join(row._fields)}) VALUES ({', '.join('?' * len(row))}) RETURNING id"
        (row_id,) = found or self._db.execute(insert, row).fetchone()
        return int(row_id)
