"""Swap the owned rows of stretches for new ones, and settle the difference. The caller owns the transaction."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from operator import attrgetter
from typing import cast

from tailer.archive import versions
from tailer.derive import settle
from tailer.derive.insert import Inserter
from tailer.derive.tables import IN_STRETCH, RECORDS, TABLES, Copies, Place, Record, Rows, Stretch, Table

STRETCH_BYTES = 8 * 2**20  # How much of a file's rows is held in memory at once.

_place_of = attrgetter("version_id", "byte_offset")


def replace(db: sqlite3.Connection, batch: Iterable[Rows]) -> None:
    """A line that had a node before keeps that node's id."""
    batch = sorted(batch, key=attrgetter("stretch"))  # So that of two copies, the first comes first.
    stretches = [rows.stretch for rows in batch]
    inserter = Inserter(db)
    with settle.changes(db) as changes:
        former_ids = _node_ids(db, stretches)
        _remove(db, changes, stretches, TABLES)

        records = cast(list[Record], inserter.rows_for(RECORDS, batch))
        later_copies = set()
        if inserter.insert(RECORDS, records, _ids_for(db, records, former_ids)) < len(records):
            stored = _node_ids(db, stretches)
            left_out = [record for record in records if _place_of(record) not in stored]
            later_copies = _keep_first_copies(db, changes, inserter, left_out)

        for table in TABLES:
            if table is not RECORDS:
                rows = inserter.rows_for(table, batch)
                if later_copies and table.copies is Copies.FIRST:
                    rows = [row for row in rows if _place_of(row) not in later_copies]
                inserter.insert(table, rows)
        changes.note_new(stretches)


def erase(db: sqlite3.Connection, stretches: Sequence[Stretch], tables: Sequence[Table] = TABLES) -> None:
    with settle.changes(db) as changes:
        _remove(db, changes, stretches, tables)


def settle_again(db: sqlite3.Connection) -> None:
    """Work out every settled table from the owned rows. The search index is left as it is."""
    settle.clear(db)
    for stretches in in_batches(db, [row[0] for row in db.execute("SELECT id FROM versions ORDER BY id")]):
        with settle.changes(db, index_text=False) as changes:
            changes.note_new(stretches)


def in_batches(db: sqlite3.Connection, version_ids: Iterable[int]) -> Iterator[list[Stretch]]:
    """Whole versions, as stretches of a size that fits in memory."""
    batch, batch_bytes = [], 0
    for version_id in version_ids:
        size = versions.size(db, version_id)
        for start in range(0, size + 1, STRETCH_BYTES):
            batch.append(Stretch(version_id, start, start + STRETCH_BYTES))
            batch_bytes += min(STRETCH_BYTES, size - start)
            if batch_bytes >= STRETCH_BYTES:
                yield batch
                batch, batch_bytes = [], 0
    if batch:
        yield batch


def _remove(
    db: sqlite3.Connection, changes: settle.Changes, stretches: Sequence[Stretch], tables: Sequence[Table]
) -> None:
    changes.note_old(stretches, tables)
    for table in tables:
        db.executemany(f"DELETE FROM {table.name} WHERE {IN_STRETCH}", stretches)


def _node_ids(db: sqlite3.Connection, stretches: Sequence[Stretch]) -> dict[Place, int]:
    query = f"SELECT byte_offset, id FROM records WHERE {IN_STRETCH}"
    return {
        (stretch.version_id, offset): node_id for stretch in stretches for offset, node_id in db.execute(query, stretch)
    }


def _ids_for(db: sqlite3.Connection, records: Sequence[Record], former_ids: dict[Place, int]) -> list[int]:
    """The id that each line had, else one that was never used."""
    (last_id,) = db.execute("SELECT value FROM counters WHERE name = 'node'").fetchone()
    unused = count(last_id + 1)
    ids = [former_ids.get(place) or next(unused) for place in map(_place_of, records)]
    db.execute("UPDATE counters SET value = :id WHERE name = 'node' AND value < :id", {"id": max(ids, default=0)})
    return ids


def _keep_first_copies(
    db: sqlite3.Connection, changes: settle.Changes, inserter: Inserter, left_out: Sequence[Record]
) -> set[Place]:
    """The copy in the earliest file counts, whichever was read first. Returns the places of the later ones."""
    later_copies = set()
    for record in left_out:
        identity = "uuid" if record.uuid else "digest"
        node_id, version_id, offset = db.execute(
            f"SELECT id, version_id, byte_offset FROM records WHERE thread_id = ? AND {identity} = ?",
            [inserter.thread_id(record.thread), record.uuid or record.digest],
        ).fetchone()
        if (version_id, offset) < _place_of(record):
            later_copies.add(_place_of(record))
            changes.note_left_out(record)
        else:
            tables = [table for table in TABLES if table.copies is Copies.FIRST]
            _remove(db, changes, [Stretch(version_id, offset, offset + 1)], tables)
            inserter.insert(RECORDS, [record], [node_id])
    return later_copies
