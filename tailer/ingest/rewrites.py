"""A file that no longer begins with its archived bytes gets a new version. The old one stays, with its rows."""

import logging
import sqlite3

from tailer.archive import chunks, originals, versions
from tailer.archive.versions import Bookmark
from tailer.derive import editions
from tailer.sources import reader
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def compare(db: sqlite3.Connection, bookmark: Bookmark) -> reader.Comparison:
    """Where the archive is damaged, nothing can be shown to be the same."""
    try:
        return originals.compare(db, bookmark.version_id, bookmark.path)
    except chunks.DamagedArchive as damage:
        log.warning("%s", damage)
        return reader.Comparison(is_same=False, shared=reader.Position())


def begin_version(writer: Writer, bookmark: Bookmark, shared: reader.Position, why: str) -> None:
    level = logging.WARNING if bookmark.kind == "transcript" else logging.DEBUG  # For a side file it is routine.
    log.log(level, "%s was rewritten: %s; reading again from byte %d", bookmark.path, why, shared.size)
    with writer.transaction():
        versions.begin(writer.db, bookmark.file_id, shared, editions.current(bookmark.line_limit, bookmark.is_thin))
