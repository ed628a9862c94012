"""Repair damaged chunks from the transcript on disk, or from a copy in the backup folder."""

import logging
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from hashlib import sha256
from zlib import crc32

from tailer.config import Settings, remembered
from tailer.derive import parser_settings, reparse
from tailer.sources import reader
from tailer.sources.layout import printable
from tailer.sources.reader import CHECKED, MaskedFile
from tailer.store.archive import catalog, chunks, generations, redactions
from tailer.store.backup_folder.errands import Unreachable
from tailer.store.backup_folder.folder import Folder
from tailer.store.backup_folder.view import View
from tailer.store.writer import Writer
from tailer.system import progress

log = logging.getLogger(__name__)

PIECE = 4 * 2**20  # The size of the chunks that take the place of lost ones.

Transaction = Callable[[], AbstractContextManager[None]]


@contextmanager
def viewing_folder(settings: Settings) -> Iterator[View | None]:
    """Give the backup folder, or None if there is none to be reached."""
    folder, view = settings.backup_folder and Folder(settings.backup_folder), None
    try:
        with suppress(OSError, Unreachable):
            view = View(folder, settings.db, settings.machine) if folder else None
        yield view
    finally:
        if folder:
            folder.close()


def repair_all(writer: Writer, settings: Settings) -> list[chunks.DamagedArchive]:
    with viewing_folder(remembered.completed(writer.db, settings)) as view:
        return check_and_repair(writer.db, writer.transaction, generations.all_ids(writer.db), view)


def check_and_repair(
    db: sqlite3.Connection, transaction: Transaction, generation_ids: Collection[int], view: View | None
) -> list[chunks.DamagedArchive]:
    """Check the generations against their digests, and repair what can be. Return the damage that stays."""
    left = []
    for generation_id in progress.each("Checking the archive", generation_ids):
        was_damaged, gaps = generations.is_known_to_be_damaged(db, generation_id), chunks.gaps(db, generation_id)
        if gaps and (damage := _repair(db, transaction, generation_id, gaps, view)):
            left.append(damage)
            if not was_damaged:
                log.warning("%s", damage)
                with transaction():
                    reparse.give_up(db, generation_id, damage)
        elif was_damaged:
            with transaction():
                generations.set_damaged_at(db, generation_id, None)
                parser_settings.mark_stale(db, [generation_id])  # An upgrade may have skipped it because of the damage.
    return left


def _repair(
    db: sqlite3.Connection, transaction: Transaction, generation_id: int, gaps: list[range], view: View | None
) -> chunks.DamagedArchive | None:
    path = printable(generations.bookmark(db, generation_id).path)
    for where, opened in _spares(db, generation_id, view):
        with suppress(OSError), opened as file:
            for gap in [gap for gap in gaps if _has_bytes_for(db, generation_id, gap, file)]:
                size = generations.size(db, generation_id)
                starts = range(gap.start, gap.stop, PIECE)
                new = {start: chunks.pack(file.between(start, min(start + PIECE, gap.stop), size)) for start in starts}
                with transaction():
                    for start, chunk in new.items():
                        chunks.store(db, generation_id, start, chunk)
                gaps.remove(gap)
        if not gaps:
            log.warning("repaired the archive of %s from %s", path, where)
            return None
    return chunks.DamagedArchive(path, gaps[0].start)


def _spares(
    db: sqlite3.Connection, generation_id: int, view: View | None
) -> Iterator[tuple[str, AbstractContextManager[MaskedFile]]]:
    mask = redactions.mask(db)
    yield "the file on disk", reader.opened(generations.bookmark(db, generation_id).path, mask)
    if view:
        (file,) = catalog.files_with_generations(db, [generation_id])
        for copy in view.copies_of(file.name):
            yield "the backup folder", nullcontext(view.folder.content(copy).opened(mask))


def _has_bytes_for(db: sqlite3.Connection, generation_id: int, gap: range, file: MaskedFile) -> bool:
    """Return whether a file has the bytes that belong in a gap. The digest may be what is damaged."""
    size, head, tail = generations.bookmark(db, generation_id).position
    if file.size < gap.stop:
        return False
    stored = chunks.stored_at(db, generation_id, gap.start)
    if stored and stored.size == len(gap):
        plain = file.between(gap.start, gap.stop, size)
        digest = sha256(plain).digest()
        if digest == stored.digest or chunks.salvaged(stored) == plain:
            return True
        may_have_been_a_repetition = not stored.data and chunks.holder_of(db, digest)
        if not may_have_been_a_repetition:
            return False
    # The digest is lost, so the checksums of both ends and all the other chunks have to agree.
    ends = file.between(0, CHECKED, size), file.between(max(0, size - CHECKED), size, size)
    if tuple(map(crc32, ends)) != (head, tail):
        return False
    readable = chunks.readable(db, generation_id)
    return all(plain == file.between(start, start + len(plain), size) for start, plain in readable)
