"""Apply `tool_text_days`: decide which generations leave their tool inputs and outputs to the archive.

A generation is thin while every session with a line in it is quiet. A change marks it as stale, and no more.
"""

import sqlite3
import time
from collections.abc import Collection

from tailer.derive import parser_settings
from tailer.sources.scan import FoundFile
from tailer.system.times import utc_text

_DAY = 86_400  # Seconds.

# Lines that have no time use their file's time. Where the archive is damaged, the rows may be the only copy.
_DUE_TO_TOGGLE = """
    SELECT g.id FROM generations AS g JOIN catalog AS f ON f.id = g.file_id
    WHERE f.kind = 'transcript' AND g.damaged_at IS NULL AND g.is_thin != coalesce(
        (SELECT max(ended.value) < :quiet_since FROM candidates AS c
         CROSS JOIN attributes AS ended ON ended.thread_id = c.thread_id AND ended.name = 'ended_at'
         WHERE c.generation_id = g.id AND c.name = 'generation_id'),
        f.modified < :quiet_since_seconds)
"""
_NOTE_FREED = """
    UPDATE counters SET value = value + (
        SELECT coalesce(sum(characters), 0) FROM tool_blocks WHERE generation_id = :id AND NOT is_thinned)
    WHERE name = 'thinned' AND (SELECT is_thin FROM generations WHERE id = :id)
"""


def due_to_toggle(db: sqlite3.Connection, days: int | None) -> list[int]:
    """Return the generations that should be thin and are not, and those that are thin and should not be."""
    if days is None:
        return [generation_id for (generation_id,) in db.execute("SELECT id FROM generations WHERE is_thin")]
    since = _quiet_since(days)
    parameters = {"quiet_since": utc_text(1000 * since), "quiet_since_seconds": since}
    return [generation_id for (generation_id,) in db.execute(_DUE_TO_TOGGLE, parameters)]


def toggle(db: sqlite3.Connection, generation_ids: Collection[int]) -> None:
    """Change each generation from whole to thin, or back."""
    parameters = [{"id": generation_id} for generation_id in generation_ids]
    db.executemany("UPDATE generations SET is_thin = NOT is_thin WHERE id = :id", parameters)
    db.executemany(_NOTE_FREED, parameters)
    parser_settings.mark_stale(db, generation_ids)


def freed(db: sqlite3.Connection) -> int:
    """Return about how many bytes thinning has freed since the last vacuum. A text that repeats counts each time.

    The number of free pages does not show this, because the search index reuses them.
    """
    return int(db.execute("SELECT value FROM counters WHERE name = 'thinned'").fetchone()[0])


def set_nothing_freed(db: sqlite3.Connection) -> None:
    db.execute("UPDATE counters SET value = 0 WHERE name = 'thinned'")


def looks_quiet(found: FoundFile, days: int | None) -> bool:
    """Guess from its age whether a new file is quiet, so that it is parsed only once. `due_to_toggle` corrects it."""
    return days is not None and found.modified_ns / 1e9 < _quiet_since(days)


def _quiet_since(days: int) -> float:
    return max(0, time.time() - days * _DAY)
