"""Check that the archive, the tables and the files on disk agree. It only reads, so the daemon may run."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from tailer.sources import reader
from tailer.sources.layout import printable
from tailer.store import archive, catalog, database, derived
from tailer.store.prices import PriceList
from tailer.upkeep.rebuild import replay

_SUMS = {
    "nodes": ("records", "count(*)"),
    "tool calls": ("tool_blocks", "count(*)"),
    "boundaries": ("boundaries", "count(*)"),
    "API errors": ("errors", "count(*)"),
    "requests": (
        "requests",
        "count(*), sum(input_tokens), sum(output_tokens), "
        "sum(cache_creation_input_tokens), sum(cache_read_input_tokens)",
    ),
}


def verify(db: sqlite3.Connection, line_limit: int) -> Iterator[str]:
    """Yield a line for each disagreement, with what to do about it."""
    db.execute("BEGIN")  # One snapshot throughout.
    faults = [f"SQLite: {fault}" for (fault,) in db.execute("PRAGMA integrity_check") if fault != "ok"]
    faults = faults or list(_damaged_chunks(db))
    yield from faults
    if not faults:
        yield from _changed_files(db)
        yield from _wrong_tables(db, line_limit)


def _damaged_chunks(db: sqlite3.Connection) -> Iterator[str]:
    for (version_id,) in db.execute("SELECT id FROM versions"):
        try:
            for _ in archive.own_bytes(db, version_id):
                pass
        except archive.DamagedArchive as error:
            yield f"{error}; `tailer sync --recheck` mends it if the file still has those bytes"


def _changed_files(db: sqlite3.Connection) -> Iterator[str]:
    for path, file in catalog.all_known(db).items():
        try:
            same, shared = reader.compare(path, archive.content(db, catalog.cursor(db, file.id).version_id))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            yield f"{printable(path)} is unreadable: {error.strerror}"
        else:
            if not same:
                yield f"{printable(path)} changed after byte {shared.size:,}; run `tailer sync --recheck`"


def _wrong_tables(db: sqlite3.Connection, line_limit: int) -> Iterator[str]:
    with closing(sqlite3.connect("")) as scratch:  # A temporary file, which SQLite deletes.
        database.migrate(scratch)
        for rows, _ in replay(db, line_limit):
            derived.add(scratch, [rows], PriceList([]))
        for what, (table, sums) in _SUMS.items():
            query = f"SELECT session_id, {sums} FROM {table} JOIN threads AS t ON t.id = thread_id GROUP BY 1"
            differences = set(map(tuple, db.execute(query))) ^ set(scratch.execute(query))
            for session_id in sorted({str(row[0]) for row in differences}):
                yield f"the {what} of session {session_id} differ from the archive; run `tailer rebuild`"
