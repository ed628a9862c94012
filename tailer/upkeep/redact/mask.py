"""Mask strings in the archive. The changed files are then parsed again, and a purge removes the old bytes."""

import sqlite3
from collections.abc import Iterable
from typing import NoReturn

from tailer.derive import parser_settings
from tailer.derive.refresh import places, refreshing, usage_hours
from tailer.errors import TailerError
from tailer.sources import escapes, reader
from tailer.sources.masking import Mask, Redaction
from tailer.store import old_wal
from tailer.store.archive import checkouts, chunks, excluded, generations, pruned, redactions, scan
from tailer.store.writer import Writer
from tailer.upkeep.purge import purge


def redact(writer: Writer, strings: Iterable[str]) -> None:
    """Mask the strings. A kill before the first commit changes nothing. After it, the next writer finishes the work."""
    old_wal.refuse_if_saved(writer.path)
    apply_mask(writer, _mask_for(strings, after=redactions.mask(writer.db)))


def apply_mask(writer: Writer, mask: Mask) -> None:
    """Add these redactions to the earlier ones, and mask the whole archive with them."""
    db = writer.db
    with writer.transaction():
        redactions.add(db, mask)
        pruned.mask_usage(db, mask)
        with refreshing(db):
            places.log_sessions(db, checkouts.mask_all(db, mask))
        excluded.set_checkouts(db, excluded.checkouts_by_path(db), mask)
        usage_hours.invalidate_all(db)
        for (file_id,) in db.execute("SELECT id FROM catalog").fetchall():
            _mask_file(db, file_id, mask)
    purge(writer)


def fail_on_damage(damage: chunks.DamagedArchive) -> NoReturn:
    """Raise, because the string may be in a damaged chunk, or in rows that cannot be parsed again."""
    raise TailerError(f"nothing was redacted: {damage}, and `tailer forget` erases its session if not")


def as_archived(string: str, mask: Mask) -> str | None:
    """Return the string as earlier redactions have left it in the archive, or None if they masked all of it."""
    left = mask.over(string.encode())
    is_all_masked = left != string.encode() and not escapes.normalize(left).strip(b'*"9.-')
    return None if is_all_masked else left.decode()


def _mask_for(strings: Iterable[str], after: Mask) -> Mask:
    """Return a mask for the strings. The longest comes first, because one may contain another."""
    left = {part for string in strings if (part := as_archived(string, after))}
    return Mask(tuple(Redaction.of(part.encode()) for part in sorted(left, key=len, reverse=True)))


def _mask_file(db: sqlite3.Connection, file_id: int, mask: Mask) -> None:
    generation_ids = generations.of_file(db, file_id)
    changed = [generation_id for generation_id in generation_ids if _mask_generation(db, generation_id, mask)]
    if changed:  # A generation shares bytes with those before it.
        for generation_id in generation_ids:
            position = reader.position_after(chunks.content(db, generation_id))
            generations.advance(db, generations.bookmark(db, generation_id)._replace(position=position))
        parser_settings.mark_stale(db, generation_ids)


def _mask_generation(db: sqlite3.Connection, generation_id: int, mask: Mask) -> bool:
    """Mask a generation's own bytes, and return whether any changed."""
    has_changed = False
    for offset, data, core in scan.windows(db, generation_id, mask.reach, fail_on_damage):
        masked = mask.over(data)
        if masked != data:
            chunks.overwrite(db, generation_id, offset + core.start, masked[core.start : core.stop])
            has_changed = True
    return has_changed
