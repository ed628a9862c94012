"""Derive every table again from the archive alone."""

import os
import sqlite3
from collections.abc import Iterator

from tailer.config import Settings
from tailer.ingest.parse import SIDECAR_LIMIT, parse
from tailer.sources.layout import printable, role
from tailer.sources.reader import Position
from tailer.store import archive, derived, requests
from tailer.store.catalog import Cursor
from tailer.store.prices import PriceList
from tailer.store.writer import Writer
from tailer.transcript.rows import Rows


def rebuild(writer: Writer, settings: Settings) -> None:
    """One transaction: readers see the old tables until it commits, and a kill leaves them as they were."""
    db, prices = writer.db, PriceList.shipped(settings.prices)
    writer.begin()
    # Nodes keep their ids, which people may have stored.
    db.execute(
        "CREATE TEMP TABLE old (version_id, byte_offset, id, PRIMARY KEY (version_id, byte_offset)) WITHOUT ROWID"
    )
    db.execute("INSERT OR IGNORE INTO old SELECT version_id, byte_offset, id FROM records")
    new_ids = derived.free_ids(db)
    for table in derived.TABLES:
        db.execute(f"DELETE FROM {table}")
    writer.empty_search_index()
    requests.reprice(db, prices)
    for rows, cursor in replay(db, settings.line_limit):
        offsets = [row[1] for row in rows.records]
        query = "SELECT byte_offset, id FROM old WHERE version_id = ? AND byte_offset BETWEEN ? AND ?"
        old = dict(db.execute(query, [cursor.version_id, min(offsets, default=0), cursor.byte_offset]).fetchall())
        derived.add(db, [rows], prices, (old.get(offset) or next(new_ids) for offset in offsets))
        db.execute(
            "UPDATE versions SET byte_offset = ?, skipping = ? WHERE id = ?",
            [cursor.byte_offset, cursor.skipping, cursor.version_id],
        )
    db.execute("DROP TABLE old")
    writer.commit()


def replay(db: sqlite3.Connection, line_limit: int) -> Iterator[tuple[Rows, Cursor]]:
    """Parse every version of every file, in the order that they were found."""
    versions = db.execute("""
        SELECT f.id, path, kind, name, v.id, start, size FROM versions AS v JOIN catalog AS f ON f.id = v.file_id
        WHERE kind != 'tool_output' ORDER BY v.id
    """)
    sessions: dict[int, str | None] = {}  # For a file whose name has none, its records said which it is.
    for file_id, path, kind, name, version_id, start, size in versions.fetchall():
        _, session_id, agent_id = role(printable(os.fsdecode(name))) or (kind, None, None)
        session_id = sessions.get(file_id, session_id)
        cursor = Cursor(file_id, path, kind, session_id, agent_id, None, version_id, start, False, Position())
        if kind == "sidecar":
            if size <= SIDECAR_LIMIT:
                yield parse(cursor, b"".join(archive.content(db, version_id)), line_limit, at_end=True)
            continue
        data, end = b"", start
        for chunk in archive.own_bytes(db, version_id):
            data, end = data + chunk, end + len(chunk)
            rows, cursor = parse(cursor, data, line_limit, at_end=end == size)
            data = data[len(data) - (end - cursor.byte_offset) :]
            yield rows, cursor
        sessions[file_id] = cursor.session_id
