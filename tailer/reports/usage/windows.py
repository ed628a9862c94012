"""Compute the five-hour windows that limit a subscription, from the requests in this database.

The first request after a window opens the next one. That starts at the request's time, rounded down to `START_STEP`.
Where the status line was told the real time of a reset, the window is the five hours before that time instead.
Times are milliseconds since the epoch.
"""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import cache

from tailer.derive.rules.buckets import BUCKET_MS, HOUR_MS
from tailer.reports.usage.periods import in_zone
from tailer.system.times import milliseconds, utc_text
from tailer.transcript.quota import FIVE_HOUR

START_STEP = HOUR_MS // 6
LENGTH = 5 * HOUR_MS
# Before this time, a window started on the hour.
START_STEP_SINCE = int(1000 * datetime(2026, 5, 1, tzinfo=UTC).timestamp())
RESET_TOLERANCE = 5000  # A real reset is on a ten-minute mark, but may be given a second early or late.
BEFORE_ALL, AFTER_ALL = -(2**62), 2**62

_FIRST_REQUEST = "SELECT bucket FROM requests WHERE bucket >= ? ORDER BY bucket LIMIT 1"
_RESETS = f"SELECT DISTINCT resets_at FROM quota_reading_rows WHERE resets_at > ? AND name = '{FIVE_HOUR}' ORDER BY 1"


def starts(db: sqlite3.Connection, since: int = BEFORE_ALL) -> Iterator[int]:
    """Yield the start of each window from `since` on. No estimated window may be open at that time."""
    for known in _known_starts(db, since):
        yield from _estimated_starts(db, since, until=first_bucket(known))
        yield known
        since = _first_bucket_after(known + LENGTH)
    yield from _estimated_starts(db, since)


def open_window_start(db: sqlite3.Connection, now: int) -> int | None:
    """Return the start of the window that is open at `now`, or None."""
    candidates = starts(db, _end_of_last_pause(db, now))
    return max((start for start in candidates if start <= now < start + LENGTH), default=None)


def first_bucket(start: int) -> int:
    """Return the time from which a window's usage is added up. The sums are kept by bucket."""
    return (start + RESET_TOLERANCE) // BUCKET_MS * BUCKET_MS


def register_window_of(db: sqlite3.Connection, zone: tzinfo | None) -> None:
    """Add the SQL function `window_of(time)`, which returns the start of the last window that had opened by then."""
    all_starts = list(map(first_bucket, starts(db)))

    @cache
    def window_of(time: str | None) -> str | None:
        if (time_ms := milliseconds(time)) is None:
            return None
        opened = bisect_right(all_starts, time_ms)  # Unlogged usage has only a rough time, and opens no window.
        start = in_zone(utc_text(all_starts[opened - 1] if opened else time_ms - time_ms % START_STEP), zone)
        return start.isoformat(timespec="minutes") if start else None

    db.create_function("window_of", 1, window_of, deterministic=True)


def _first_bucket_after(reset: int) -> int:
    """Return the start of the first bucket that has no usage from before the reset."""
    last_bucket = (reset - RESET_TOLERANCE) // BUCKET_MS
    return (last_bucket + 1) * BUCKET_MS


def _estimated_starts(db: sqlite3.Connection, since: int, until: int = AFTER_ALL) -> Iterator[int]:
    while (first := _first_request(db, since)) is not None and first < until:
        start = first - first % (START_STEP if first >= START_STEP_SINCE else HOUR_MS)
        yield start
        since = start + LENGTH


def _known_starts(db: sqlite3.Connection, since: int) -> Iterator[int]:
    """Yield the start of each window that is known to end after `since`. Resets close together are the same one."""
    last = BEFORE_ALL
    for (resets_at,) in db.execute(_RESETS, [utc_text(since) or ""]).fetchall():
        start = (milliseconds(resets_at) or 0) - LENGTH
        if start >= last + START_STEP:
            yield start
            last = start


def _end_of_last_pause(db: sqlite3.Connection, time: int) -> int:
    """Return the end of the last pause of five hours. No window is open then, so earlier requests need not be read."""
    while (earlier := _first_request(db, time - LENGTH)) is not None and earlier < time:
        time = earlier
    return time


def _first_request(db: sqlite3.Connection, since: int) -> int | None:
    """Return the start of the first bucket that has a request. That is exact enough: windows are whole buckets."""
    row = db.execute(_FIRST_REQUEST, [since // BUCKET_MS]).fetchone()
    return row[0] * BUCKET_MS if row else None
