"""Find what another database's redactions would mask in ours. This only reads."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from tailer.archive import generations, originals, redactions, scan, unread
from tailer.config import Settings
from tailer.config.remembered import exclusions_in_force
from tailer.transcript import escapes
from tailer.transcript.masking import Mask, Redaction
from tailer.upkeep.redact import fail_on_damage


def new_to(db: sqlite3.Connection, theirs: Mask) -> Mask:
    known = set(redactions.mask(db).redactions)
    return Mask(tuple(redaction for redaction in theirs.redactions if redaction not in known))


def found_here(db: sqlite3.Connection, settings: Settings, new: Mask) -> dict[Redaction, str]:
    """Return the redactions whose string is in our archive or in an unread file, each with that string."""
    found: dict[Redaction, str] = {}
    if not new.redactions:
        return found
    ours = redactions.mask(db)
    for window in _windows(db, settings, new.reach):
        data = ours.over(window.data)
        forms = escapes.normalized_forms(data)
        for redaction in set(new.redactions) - found.keys():
            if span := next((span for form in forms for span in redaction.spans_in(form)), None):
                spelling = data[span.start : span.stop].replace(b"\0", b"")
                found[redaction] = escapes.without_terminal_codes(escapes.unescaped(spelling)).decode(errors="replace")
    return found


def _windows(db: sqlite3.Connection, settings: Settings, margin: int) -> Iterator[scan.Window]:
    for generation_id in generations.all_ids(db):
        yield from scan.windows(db, generation_id, margin, fail_on_damage)
    roots = unread.known_roots(db) | {root.path for root in settings.roots}
    for file in unread.survey(db, roots, exclusions_in_force(db, settings)).unread:
        with suppress(OSError):
            yield from originals.windows(file.found.path, margin)
