"""Replace or erase the parsed rows of byte ranges, and refresh what that changes. The caller owns the transaction."""

import sqlite3
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from operator import attrgetter
from typing import cast

from tailer.derive import unspaced
from tailer.derive.refresh import STEPS, changes, refreshing
from tailer.derive.rows import (
    IN_BYTE_RANGE,
    NODES,
    TABLES,
    ByteRange,
    Context,
    Copies,
    Location,
    LongText,
    NodeRow,
    Row,
    Rows,
    Table,
    Thread,
)
from tailer.store import bulk, schema
from tailer.store.archive import forgotten, generations

RANGE_BYTES = 8 * 2**20  # How much of a file's rows is held in memory at once.

_location_of = attrgetter("generation_id", "byte_offset")
_thread_of = attrgetter("thread")
_UNUSED_TEXTS = "long_texts WHERE NOT EXISTS (SELECT 1 FROM node_rows WHERE long_text_id = long_texts.id)"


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
        if not rows:  # An append has none for most tables.
            return 0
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


def replace(db: sqlite3.Connection, batch: Iterable[Rows], empty_generations: Container[int] = ()) -> None:
    """Store the rows in place of all that their byte ranges had. A line that had a node keeps that node's id."""
    batch = sorted(batch, key=attrgetter("byte_range"))  # So that of two copies, the earlier is inserted first.
    ranges = [rows.byte_range for rows in batch]
    inserter = Inserter(db)
    with refreshing(db):
        may_have_rows = [each for each in ranges if each.generation_id not in empty_generations]
        former_ids = _node_ids(db, may_have_rows)
        _remove(db, may_have_rows, TABLES)

        nodes = cast(list[NodeRow], inserter.rows_for(NODES, batch))
        later_copies = set()
        if inserter.insert(NODES, nodes, _ids_for(db, nodes, former_ids)) < len(nodes):
            stored = _node_ids(db, ranges)
            duplicates = [node for node in nodes if _location_of(node) not in stored]
            later_copies = _keep_first_copies(db, inserter, duplicates)

        for table in TABLES:
            if table is not NODES:
                rows = inserter.rows_for(table, batch)
                if later_copies and table.copies is Copies.FIRST:
                    rows = [row for row in rows if _location_of(row) not in later_copies]
                inserter.insert(table, rows)
        changes.log_rows(db, TABLES, ranges, is_old=False)
        _drop_texts_of_removed_nodes(db)


def erase(db: sqlite3.Connection, ranges: Sequence[ByteRange], tables: Sequence[Table] = TABLES) -> None:
    """Remove the rows that the byte ranges have in these tables."""
    with refreshing(db):
        _remove(db, ranges, tables)
        _drop_texts_of_removed_nodes(db)


def refresh_all(db: sqlite3.Connection) -> None:
    """Fill every materialized table again from the parsed rows. The search indexes stay as they are."""
    for table in schema.tables_in("materialized"):
        db.execute(f"DELETE FROM {table}")
    for ranges in in_batches(db, generations.all_ids(db)):
        with refreshing(db, STEPS):
            changes.log_rows(db, TABLES, ranges, is_old=False)


def in_batches(db: sqlite3.Connection, generation_ids: Iterable[int]) -> Iterator[list[ByteRange]]:
    """Cut whole generations into batches of byte ranges whose rows fit in memory."""
    batch, batch_bytes = [], 0
    for generation_id in generation_ids:
        size = generations.size(db, generation_id)
        for start in range(0, size + 1, RANGE_BYTES):
            batch.append(ByteRange(generation_id, start, start + RANGE_BYTES))
            batch_bytes += min(RANGE_BYTES, size - start)
            if batch_bytes >= RANGE_BYTES:
                yield batch
                batch, batch_bytes = [], 0
    if batch:
        yield batch


def _remove(db: sqlite3.Connection, ranges: Sequence[ByteRange], tables: Sequence[Table]) -> None:
    changes.log_rows(db, tables, ranges, is_old=True)
    parameters = [byte_range._asdict() for byte_range in ranges]
    for table in tables:
        db.executemany(f"DELETE FROM {table.name} WHERE {IN_BYTE_RANGE}", parameters)


def _drop_texts_of_removed_nodes(db: sqlite3.Connection) -> None:
    db.execute(f"DELETE FROM {_UNUSED_TEXTS} AND id IN (SELECT long_text_id FROM changed_nodes WHERE is_old)")


def _node_ids(db: sqlite3.Connection, ranges: Sequence[ByteRange]) -> dict[Location, int]:
    query = f"SELECT generation_id, byte_offset, id FROM node_rows WHERE {IN_BYTE_RANGE}"
    return {
        (generation_id, offset): node_id
        for byte_range in ranges
        for generation_id, offset, node_id in db.execute(query, byte_range._asdict())
    }


def _ids_for(db: sqlite3.Connection, nodes: Sequence[NodeRow], former_ids: dict[Location, int]) -> list[int]:
    """Return for each node the id that its line had, or else one that was never used."""
    (last_id,) = db.execute("SELECT value FROM counters WHERE name = 'node'").fetchone()
    unused = count(last_id + 1)
    ids = [former_ids.get(location) or next(unused) for location in map(_location_of, nodes)]
    db.execute("UPDATE counters SET value = :id WHERE name = 'node' AND value < :id", {"id": max(ids, default=0)})
    return ids


def _keep_first_copies(db: sqlite3.Connection, inserter: Inserter, duplicates: Sequence[NodeRow]) -> set[Location]:
    """Keep each node's copy in the earliest file, whichever was read first. Return the later copies' locations."""
    later_copies = set()
    for node in duplicates:
        identity = "uuid" if node.uuid else "digest"
        node_id, generation_id, offset = db.execute(
            f"SELECT id, generation_id, byte_offset FROM node_rows WHERE thread_id = ? AND {identity} = ?",
            [inserter.thread_id(node.thread), node.uuid or node.digest],
        ).fetchone()
        if (generation_id, offset) < _location_of(node):
            later_copies.add(_location_of(node))
            if node.long_text:  # It was stored before the node turned out to be a later copy.
                db.execute(f"DELETE FROM {_UNUSED_TEXTS} AND digest = ?", [node.long_text.digest])
        else:
            tables = [table for table in TABLES if table.copies is Copies.FIRST]
            _remove(db, [ByteRange(generation_id, offset, offset + 1)], tables)
            inserter.insert(NODES, [node], [node_id])
    return later_copies
