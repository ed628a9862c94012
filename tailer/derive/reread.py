"""Read single lines from the archive again, for what their rows leave out."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tailer.derive.rows import Location, Row
from tailer.store.archive import chunks, generations
from tailer.transcript.fields import Json
from tailer.transcript.lines import Splitter
from tailer.transcript.recovery import Problem

_NODE_AT = """
    SELECT byte_offset, timestamp FROM node_rows
    WHERE generation_id = ? AND byte_offset <= ? ORDER BY byte_offset DESC LIMIT 1
"""


class NodeStart(NamedTuple):
    byte_offset: int
    timestamp: str | None


def node_at(db: sqlite3.Connection, generation_id: int, offset: int) -> NodeStart | None:
    """Return the node that holds this byte. In a line that made no node, return the last node before it."""
    row = db.execute(_NODE_AT, [generation_id, offset]).fetchone()
    return NodeStart(*row) if row else None


def lines_at(db: sqlite3.Connection, locations: Iterable[Location]) -> Iterator[tuple[Location, bytes]]:
    """Yield the bytes from each location to the end of its line. They come sorted, so each chunk is unpacked once."""
    open_generation, start, data = None, 0, b""
    for generation_id, offset in sorted(locations):
        if generation_id != open_generation or offset >= start + len(data):
            open_generation, start, data = generation_id, offset, b""
            rest = chunks.content(db, generation_id, start)
        while (end := data.find(b"\n", offset - start)) < 0 and (piece := next(rest, None)):
            start, data = offset, data[offset - start :] + piece
        yield (generation_id, offset), data[offset - start : end if end >= 0 else None]


def records_at(db: sqlite3.Connection, locations: Iterable[Location]) -> dict[Location, Json]:
    """Return the record that begins at each location, with all its fields."""
    records: dict[Location, Json] = {}
    for location, line in lines_at(db, locations):
        items = Splitter(len(line) + 1).feed(line + b"\n", at_end=True)
        records[location] = next((item.raw for _, item in items if not isinstance(item, Problem)), {})
    return records


def whole_rows(db: sqlite3.Connection, location: Location, line: bytes) -> list[Row]:
    """Return the rows of the record at this location, with nothing thinned."""
    from tailer.derive.parsing import parse  # It takes 20 ms to import, and most readers need only the records.

    generation_id, offset = location
    bookmark = generations.bookmark(db, generation_id)._replace(byte_offset=offset, skipping=False, is_thin=False)
    rows, _ = parse(bookmark, line + b"\n", at_end=True)
    return [row for of_a_type in rows.by_type.values() for row in of_a_type if row.byte_offset == offset]
