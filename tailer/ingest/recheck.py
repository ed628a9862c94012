"""Compare every file with the archive in full: to find edits deep inside one, and to mend damaged chunks."""

import logging
from contextlib import suppress

from tailer.archive import catalog, chunks, generations, originals
from tailer.derive import parser_settings, reparse
from tailer.ingest import rewrites
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def recheck_all(writer: Writer) -> None:
    """A file that cannot be read is passed over: the rescan reports it."""
    for path, file in catalog.all_known(writer.db).items():
        for generation_id in generations.of_file(writer.db, file.id):
            _mend(writer, generation_id, path)
        checkpoint = generations.checkpoint_of_file(writer.db, file.id)
        with suppress(OSError):
            comparison = rewrites.compare(writer.db, checkpoint)
            if not comparison.is_same:
                rewrites.begin_generation(writer, checkpoint, comparison.shared, "it differs from the archive")


def _mend(writer: Writer, generation_id: int, path: str) -> None:
    db = writer.db
    damage = chunks.find_damage(db, generation_id)
    if not damage and not generations.is_known_to_be_damaged(db, generation_id):
        return
    with writer.transaction():
        with suppress(OSError):
            originals.repair(db, generation_id, path)
        if damage := chunks.find_damage(db, generation_id):
            log.warning(
                "the archive of %s is damaged at byte %d, and the file cannot mend it", path, damage.byte_offset
            )
            reparse.give_up(db, generation_id, damage)
        else:
            generations.set_damaged_at(db, generation_id, None)
            parser_settings.mark(db, [generation_id])  # An upgrade may have had to pass it over.
