"""A file's turn: read, parse and compress its next bytes. No database is involved, so any process can do it."""

from typing import NamedTuple

from tailer.ingest.parse import parse, resume_from
from tailer.sources import reader
from tailer.store import archive
from tailer.store.catalog import Cursor
from tailer.transcript.rows import Rows


class Turn(NamedTuple):
    cursor: Cursor
    allowance: int
    line_limit: int


class Progress(NamedTuple):
    cursor: Cursor  # Where the next turn begins.
    rows: Rows
    chunk: archive.Chunk
    behind: int
    modified: int


Outcome = Progress | reader.Rewritten | OSError


def take(turn: Turn) -> Outcome:
    try:
        got = reader.read(turn.cursor.path, turn.cursor.position, resume_from(turn.cursor), turn.allowance)
    except (reader.Rewritten, OSError) as error:
        return error
    rows, cursor = parse(turn.cursor, got.unparsed + got.fresh, turn.line_limit, at_end=not got.behind)
    cursor = cursor._replace(position=got.position, stamp=None if got.behind else got.stamp)
    return Progress(cursor, rows, archive.pack(got.fresh), got.behind, got.modified)
