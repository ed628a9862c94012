"""A file that no longer begins with its archived bytes gets a new generation. The old one stays, with its rows."""

import logging
import sqlite3

from tailer.archive import chunks, generations, originals
from tailer.archive.generations import Checkpoint
from tailer.derive import parser_settings
from tailer.sources import reader
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def compare(db: sqlite3.Connection, checkpoint: Checkpoint) -> reader.Comparison:
    """Where the archive is damaged, nothing can be shown to be the same."""
    try:
        return originals.compare(db, checkpoint.generation_id, checkpoint.path)
    except chunks.DamagedArchive as damage:
        log.warning("%s", damage)
        return reader.Comparison(is_same=False, shared=reader.Position())


def begin_generation(writer: Writer, checkpoint: Checkpoint, shared: reader.Position, why: str) -> None:
    level = logging.WARNING if checkpoint.kind == "transcript" else logging.DEBUG  # For a side file it is routine.
    log.log(level, "%s was rewritten: %s; reading again from byte %d", checkpoint.path, why, shared.size)
    with writer.transaction():
        generations.begin(
            writer.db, checkpoint.file_id, shared, parser_settings.current(checkpoint.line_limit, checkpoint.is_thin)
        )
