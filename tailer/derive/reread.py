"""From a row back to the line that it came from, and from a line to all that it says."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tailer.archive import chunks, versions
from tailer.derive.parse import parse
from tailer.derive.tables import Place, Row

_NODE_AT = """
    SELECT byte_offset, timestamp FROM records
    WHERE version_id = ? AND byte_offset <= ? ORDER BY byte_offset DESC LIMIT 1
"""


class NodeStart(NamedTuple):
    byte_offset: int
    timestamp: str | None


def node_at(db: sqlite3.Connection, version_id: int, offset: int) -> NodeStart | None:
    """The one that holds this byte. In a line that made no node, the last one before it."""
    row = db.execute(_NODE_AT, [version_id, offset]).fetchone()
    return NodeStart(*row) if row else None


def lines_at(db: sqlite3.Connection, places: Iterable[Place]) -> Iterator[tuple[Place, bytes]]:
    """From each place to the end of its line. They come in order, so that a chunk is unpacked only once."""
    open_version, start, data = None, 0, b""
    for version_id, offset in sorted(places):
        if version_id != open_version or offset >= start + len(data):
            open_version, start, data = version_id, offset, b""
            rest = chunks.content(db, version_id, start)
        while (end := data.find(b"\n", offset - start)) < 0 and (piece := next(rest, None)):
            start, data = offset, data[offset - start :] + piece
        yield (version_id, offset), data[offset - start : end if end >= 0 else None]


def whole_rows(db: sqlite3.Connection, place: Place, line: bytes) -> list[Row]:
    """Those of the record at this place, with nothing thinned."""
    version_id, offset = place
    bookmark = versions.bookmark(db, version_id)._replace(byte_offset=offset, skipping=False, is_thin=False)
    rows, _ = parse(bookmark, line + b"\n", at_end=True)
    return [row for of_a_type in rows.by_type.values() for row in of_a_type if row.byte_offset == offset]
