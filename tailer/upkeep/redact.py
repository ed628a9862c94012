"""Mask strings in the archive. The rows follow as they do after an upgrade, and a purge takes what is left."""

import sqlite3
from collections.abc import Iterable
from typing import NoReturn

from tailer.archive import chunks, generations, redactions, scan
from tailer.derive import parser_settings
from tailer.errors import TailerError
from tailer.sources import reader
from tailer.store.writer import Writer
from tailer.transcript import escapes
from tailer.transcript.masking import Mask, Redaction
from tailer.upkeep.purge import purge


def redact(writer: Writer, strings: Iterable[str]) -> None:
    """Killed before its one commit, it has changed nothing. After that, any later writer finishes it."""
    db = writer.db
    mask = _mask_for(strings, after=redactions.mask(db))
    with writer.transaction():
        redactions.add(db, mask)
        for (file_id,) in db.execute("SELECT id FROM catalog").fetchall():
            _mask_file(db, file_id, mask)
    purge(writer)


def refuse_damage(damage: chunks.DamagedArchive) -> NoReturn:
    """The string may be in a damaged chunk, or in rows that cannot be derived again."""
    raise TailerError(f"nothing was redacted: {damage}, and `tailer forget` erases its session if not")


def what_is_left(string: str, mask: Mask) -> str | None:
    """The string as the archive has it, since an earlier redaction may have taken a part. None if that took it all."""
    left = mask.over(string.encode())
    is_all_masked = left != string.encode() and not escapes.bare(left).strip(b'*"9.-')
    return None if is_all_masked else left.decode()


def _mask_for(strings: Iterable[str], after: Mask) -> Mask:
    """The longest first, since one may hold another."""
    left = {part for string in strings if (part := what_is_left(string, after))}
    return Mask(tuple(Redaction.of(part.encode()) for part in sorted(left, key=len, reverse=True)))


def _mask_file(db: sqlite3.Connection, file_id: int, mask: Mask) -> None:
    generation_ids = generations.of_file(db, file_id)
    changed = [generation_id for generation_id in generation_ids if _mask_generation(db, generation_id, mask)]
    if changed:  # A generation shares bytes with those before it.
        for generation_id in generation_ids:
            position = reader.position_after(chunks.content(db, generation_id))
            generations.advance(db, generations.checkpoint(db, generation_id)._replace(position=position))
        parser_settings.mark(db, generation_ids)


def _mask_generation(db: sqlite3.Connection, generation_id: int, mask: Mask) -> bool:
    """True if that changed anything."""
    has_changed = False
    for offset, data, core in scan.passages(db, generation_id, mask.reach, refuse_damage):
        masked = mask.over(data)
        if masked != data:
            chunks.overwrite(db, generation_id, offset + core.start, masked[core.start : core.stop])
            has_changed = True
    return has_changed
