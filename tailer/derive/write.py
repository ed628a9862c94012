"""Replace or erase the parsed rows of byte ranges, and refresh what that changes. The caller owns the transaction."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from operator import attrgetter
from typing import cast

from tailer.derive.insert import Inserter
from tailer.derive.refresh import STEPS, changes, refreshing
from tailer.derive.rows import IN_BYTE_RANGE, NODES, TABLES, ByteRange, Copies, Location, NodeRow, Rows, Table
from tailer.store import schema
from tailer.store.archive import generations

RANGE_BYTES = 8 * 2**20  # How much of a file's rows is held in memory at once.

_location_of = attrgetter("generation_id", "byte_offset")
_UNUSED_TEXTS = "long_texts WHERE NOT EXISTS (SELECT 1 FROM node_rows WHERE long_text_id = long_texts.id)"


def replace(db: sqlite3.Connection, batch: Iterable[Rows]) -> None:
    """Store the rows in place of all that their byte ranges had. A line that had a node keeps that node's id."""
    batch = sorted(batch, key=attrgetter("byte_range"))  # So that of two copies, the earlier is inserted first.
    ranges = [rows.byte_range for rows in batch]
    inserter = Inserter(db)
    with refreshing(db):
        former_ids = _node_ids(db, ranges)
        _remove(db, ranges, TABLES)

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
