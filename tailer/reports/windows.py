"""The five-hour windows that subscriptions are limited by, as far as the requests here show them.

The first request after one window opens the next, at the mark before it. Times are milliseconds since the epoch.
"""

import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime

from tailer.derive.tables import QUARTER_HOUR_MS

HOUR = 3_600_000
MARK = HOUR // 6
LENGTH = 5 * HOUR
FIRST_WITH_MARKS = int(1000 * datetime(2026, 5, 1, tzinfo=UTC).timestamp())  # Before that, windows opened on the hour.
BEFORE_ALL = -(2**62)

_FIRST_REQUEST = """
    SELECT time_ms FROM requests WHERE quarter_hour >= ? AND time_ms >= ? ORDER BY quarter_hour, time_ms LIMIT 1
"""


def starts(db: sqlite3.Connection, since: int = BEFORE_ALL) -> Iterator[int]:
    """No window may be open at `since`."""
    while (first := _first_request(db, since)) is not None:
        start = first - first % (MARK if first >= FIRST_WITH_MARKS else HOUR)
        yield start
        since = start + LENGTH


def start_of_open_one(db: sqlite3.Connection, now: int) -> int | None:
    for start in starts(db, _end_of_last_pause(db, now)):
        if now < start + LENGTH:
            return start if start <= now else None
    return None


def _end_of_last_pause(db: sqlite3.Connection, time: int) -> int:
    """No window outlasts five hours without a request, so what came before such a pause need not be read."""
    while (earlier := _first_request(db, time - LENGTH)) is not None and earlier < time:
        time = earlier
    return time


def _first_request(db: sqlite3.Connection, since: int) -> int | None:
    row = db.execute(_FIRST_REQUEST, [since // QUARTER_HOUR_MS, since]).fetchone()
    return row[0] if row else None
