"""Handle files that no longer begin with their archived bytes. Each gets a new generation, and the old one stays."""

import logging
import sqlite3
from contextlib import suppress

from tailer.derive import parser_settings
from tailer.sources import kinds, reader
from tailer.store.archive import catalog, chunks, generations, originals
from tailer.store.archive.generations import Bookmark
from tailer.store.writer import Writer
from tailer.system import progress

log = logging.getLogger(__name__)


def compare(db: sqlite3.Connection, bookmark: Bookmark) -> reader.Comparison:
    """Compare a file with its archive. If the archive is damaged, report that they share no bytes."""
    try:
        return originals.compare(db, bookmark.generation_id, bookmark.path)
    except chunks.DamagedArchive as damage:
        log.warning("%s", damage)
        return reader.Comparison(is_same=False, shared=reader.Position())


def begin_generation(writer: Writer, bookmark: Bookmark, shared: reader.Position, why: str) -> None:
    level = logging.WARNING if bookmark.kind == kinds.TRANSCRIPT else logging.DEBUG  # For a side file it is routine.
    log.log(level, "%s was rewritten: %s; reading again from byte %d", bookmark.path, why, shared.size)
    with writer.transaction():
        add_generation(writer.db, bookmark, shared)


def add_generation(db: sqlite3.Connection, bookmark: Bookmark, shared: reader.Position) -> None:
    """Add the generation after this one, with the same settings. The caller owns the transaction."""
    current = parser_settings.current(bookmark.line_limit, bookmark.is_thin)
    generations.begin(db, bookmark.file_id, shared, current)


def recheck_all(writer: Writer) -> None:
    """Compare every file with the archive in full, to find edits deep inside it.

    An unreadable file is skipped, because the rescan reports it.
    """
    for file in progress.each("Comparing the files", catalog.all_known(writer.db).values()):
        bookmark = generations.bookmark_of_file(writer.db, file.id)
        with suppress(OSError):
            comparison = compare(writer.db, bookmark)
            if not comparison.is_same:
                begin_generation(writer, bookmark, comparison.shared, "it differs from the archive")
