"""From a file's bytes to rows: the one path that backfill, live tailing and rebuild all take."""

from tailer.store.catalog import Cursor
from tailer.transcript.lines import Splitter
from tailer.transcript.rows import RowBuilder, Rows

SIDECAR_LIMIT = 2**20


def resume_from(cursor: Cursor) -> int:
    """The offset of the first byte that `parse` needs. A sidecar is one document, so it is parsed whole."""
    if cursor.kind == "transcript":
        return cursor.byte_offset
    return 0 if cursor.kind == "sidecar" and cursor.position.size <= SIDECAR_LIMIT else cursor.position.size


def parse(cursor: Cursor, data: bytes, line_limit: int, *, at_end: bool) -> tuple[Rows, Cursor]:
    """The rows in `data`, which begins at `resume_from(cursor)`, and the cursor with its new offset."""
    builder = RowBuilder(cursor.id, cursor.version_id, (cursor.session_id, cursor.agent_id))
    if cursor.kind == "transcript":
        splitter = Splitter(line_limit, cursor.byte_offset, cursor.skipping)
        builder.extend(splitter.feed(data, at_end=at_end))
        cursor = cursor._replace(byte_offset=splitter.offset, skipping=splitter.skipping, session_id=builder.thread[0])
    elif cursor.kind == "sidecar" and at_end and len(data) <= SIDECAR_LIMIT:
        builder.facts.read_sidecar(builder.thread, data)
    return builder.finish(), cursor
