"""Find what another database's redactions would mask in ours. This only reads."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from tailer.config import Settings, remembered
from tailer.sources import escapes
from tailer.sources.masking import Mask, Redaction
from tailer.store.archive import generations, originals, redactions, scan, unread
from tailer.upkeep.redact.mask import fail_on_damage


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
    survey = unread.survey(db, roots, remembered.exclusions_in_force(db, settings))
    beside = unread.differing_beside(db, roots) if remembered.completed(db, settings).files_beside_projects else []
    for found in (*survey.still_pruned, *(file.found for file in survey.unread + beside)):
        with suppress(OSError):
            yield from originals.windows(found.path, margin)
