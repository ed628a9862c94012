"""Compare every file with the archive in full: to find edits deep inside one, and to mend damaged chunks."""

import logging
from contextlib import suppress

from tailer.archive import catalog, chunks, originals, versions
from tailer.derive import editions, stale
from tailer.ingest import rewrites
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def recheck_all(writer: Writer) -> None:
    """A file that cannot be read is passed over: the sweep reports it."""
    for path, file in catalog.all_known(writer.db).items():
        for version_id in versions.of_file(writer.db, file.id):
            _mend(writer, version_id, path)
        bookmark = versions.bookmark_of_file(writer.db, file.id)
        with suppress(OSError):
            comparison = rewrites.compare(writer.db, bookmark)
            if not comparison.is_same:
                rewrites.begin_version(writer, bookmark, comparison.shared, "it differs from the archive")


def _mend(writer: Writer, version_id: int, path: str) -> None:
    db = writer.db
    damage = chunks.find_damage(db, version_id)
    if not damage and not versions.is_known_to_be_damaged(db, version_id):
        return
    with writer.transaction():
        with suppress(OSError):
            originals.mend(db, version_id, path)
        if damage := chunks.find_damage(db, version_id):
            log.warning(
                "the archive of %s is damaged at byte %d, and the file cannot mend it", path, damage.byte_offset
            )
            stale.give_up(db, version_id, damage)
        else:
            versions.set_damaged_at(db, version_id, None)
            editions.mark(db, [version_id])  # An upgrade may have had to pass it over.
