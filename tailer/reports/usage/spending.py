"""Report what was spent today, and in the open five-hour window."""

import sqlite3
from datetime import datetime

from tailer.derive.rules.buckets import HOUR_MS
from tailer.reports.filters import Filters, whole_days
from tailer.reports.usage import totals, windows
from tailer.reports.usage.rows import Sums, Window
from tailer.system.times import utc_text


def open_window(db: sqlite3.Connection, now: datetime) -> Window | None:
    """Return the usage of the open window, or None if no window is open.

    The rate is the average since the window opened. The projection assumes that this rate continues to its end.
    """
    now_ms = round(1000 * now.timestamp())
    start = windows.open_window_start(db, now_ms)
    if start is None:
        return None
    end = start + windows.LENGTH
    sums = totals.spent(db, window_from(start))
    cost = sums["total_cost_usd"]
    # Without a minimum, one request at the very start of a window would give a huge rate.
    hours_gone = max(now_ms - start, windows.START_STEP) / HOUR_MS
    hours_left = (end - now_ms) / HOUR_MS
    return {
        "started_at": utc_text(start),
        "ends_at": utc_text(end),
        "seconds_left": (end - now_ms) // 1000,
        **sums,
        "usd_per_hour": None if cost is None else cost / hours_gone,
        "projected_usd": None if cost is None else cost + cost / hours_gone * hours_left,
    }


def spent_today(db: sqlite3.Connection, now: datetime) -> Sums:
    return totals.spent(db, day_of(now))


def window_from(start_ms: int) -> Filters:
    return Filters(start_ms=windows.first_bucket(start_ms), stop_ms=start_ms + windows.LENGTH)


def day_of(now: datetime) -> Filters:
    today = now.astimezone().date()
    return whole_days(today, today)
