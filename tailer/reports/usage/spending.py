"""Report what was spent today, and in the open five-hour window."""

import sqlite3
from datetime import datetime
from typing import NamedTuple

from tailer.derive.rules.buckets import HOUR_MS
from tailer.reports.filters import Filters, whole_days
from tailer.reports.usage import accounts, totals, windows
from tailer.reports.usage.rows import Sums, Window
from tailer.system.times import milliseconds, utc_text
from tailer.transcript.quota import FIVE_HOUR, KEY

_ACCOUNTS_WITH_A_WINDOW = f"""
    SELECT DISTINCT account, resets_at FROM account_readings
    WHERE resets_at > ? AND name = '{FIVE_HOUR}' AND account IS NOT NULL
"""
_FILES_SINCE = """
    SELECT DISTINCT t.session_id, path, source, credential FROM usage_sum_rows
    CROSS JOIN threads AS t ON t.id = thread_id CROSS JOIN catalog ON catalog.id = file_id WHERE started_at >= ?
"""


class WindowUsage(NamedTuple):
    account: str | None  # None unless another account is in use at the same time.
    filters: Filters


def open_window(db: sqlite3.Connection, now: datetime) -> Window | None:
    """Return the usage of the open window, or None if no window is open.

    The rate is the average since the window opened. The projection assumes that this rate continues to its end.
    """
    now_ms = round(1000 * now.timestamp())
    start = windows.open_window_start(db, now_ms)
    if start is None:
        return None
    end = start + windows.LENGTH
    account, filters = usage_of_window(db, start)
    sums = totals.spent(db, filters)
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
        "account": account,
    }


def spent_today(db: sqlite3.Connection, now: datetime) -> Sums:
    return totals.spent(db, day_of(now))


def usage_of_window(db: sqlite3.Connection, start_ms: int) -> WindowUsage:
    """Return the filters for a window's usage. An account's window leaves out other accounts, and what a key paid."""
    first_ms, end_ms = windows.first_bucket(start_ms), start_ms + windows.LENGTH
    filters = Filters(start_ms=first_ms, stop_ms=end_ms)
    resets = db.execute(_ACCOUNTS_WITH_A_WINDOW, [utc_text(start_ms)]).fetchall()
    own = {account for account, reset in resets if abs((milliseconds(reset) or 0) - end_ms) < windows.START_STEP}
    others = {account for account, _ in resets} - own
    if not own:
        return WindowUsage(None, filters)
    files = db.execute(_FILES_SINCE, [utc_text(first_ms)]).fetchall()
    credentials = {file["credential"] or "" for file in files}
    if KEY in credentials:
        filters = filters._replace(labels={"credential": sorted(credentials - {KEY})})
    counted = accounts.own_files(files, own, others)
    if not others and len(counted) == len(files):
        return WindowUsage(None, filters)
    return WindowUsage(min(own), filters._replace(among={file["session_id"] for file in counted}))


def day_of(now: datetime) -> Filters:
    today = now.astimezone().date()
    return whole_days(today, today)
