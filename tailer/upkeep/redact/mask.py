"""Mask strings in the archive. The changed files are then parsed again, and a purge removes the old bytes."""

import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import NoReturn

from tailer.derive import parser_settings
from tailer.derive.refresh import places, refreshing, usage_hours
from tailer.errors import TailerError
from tailer.sources import escapes, reader
from tailer.sources.masking import Mask, Redaction
from tailer.store import old_wal
from tailer.store.archive import catalog, checkouts, chunks, excluded, generations, pruned, redactions, scan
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
        _mask_archive(db, mask)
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


def _mask_archive(db: sqlite3.Connection, mask: Mask) -> None:
    changed = set()
    windows = scan.examine(db, generations.all_ids(db), partial(_masked_core, mask), mask.reach, fail_on_damage)
    for generation_id, change in windows:
        if change:
            chunks.overwrite(db, generation_id, *change)
            changed.add(generation_id)
    for file in catalog.files_with_generations(db, changed):
        generation_ids = generations.of_file(db, file.id)  # A generation shares bytes with those before it.
        for generation_id in generation_ids:
            position = reader.position_after(chunks.content(db, generation_id))
            generations.advance(db, generations.bookmark(db, generation_id)._replace(position=position))
        parser_settings.mark_stale(db, generation_ids)


def _masked_core(mask: Mask, window: scan.Window) -> tuple[int, bytes] | None:
    """Return the offset and the masked bytes of the window's core, or None if the mask changes nothing."""
    masked, core = mask.over(window.data), window.core
    return None if masked == window.data else (window.offset + core.start, masked[core.start : core.stop])
