"""Report each account's limits: how much is used, what a percent has cost, and when each will run out."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from tailer.derive.rules.buckets import BUCKET_MS, HOUR_MS
from tailer.reports.live.rows import Limit, LimitReading
from tailer.reports.statement import AnyRow, Statement, select, statement
from tailer.reports.usage import accounts, windows
from tailer.sources.layout import claude_folder_of
from tailer.system.times import milliseconds, utc_text
from tailer.transcript.quota import FIVE_HOUR, KEY, SEVEN_DAY

OLD_AFTER_MS = HOUR_MS // 2
IN_FLIGHT_MS = 120_000  # A request that began before a refusal can be answered this long after it.
WEEK_MS = 7 * 24 * HOUR_MS
# An estimate needs this many percent between two readings, since Claude Code may round them to whole numbers.
SMALLEST_RISE = 2
# The present rate is taken over about a fifth of the limit's window, and over at least a thirtieth.
RATE_SHARE, SMALLEST_RATE_SHARE = 1 / 5, 1 / 30

_OF_ALL_MODELS = (FIVE_HOUR, SEVEN_DAY)
# A reading from before accounts were recorded counts until any account has a later one.
_LATEST = """
    WITH latest AS (
        SELECT name, used_percentage, resets_at, max(timestamp) AS read_at, account, is_refusal
        FROM account_readings
        WHERE resets_at > :now OR (resets_at IS NULL AND timestamp > :one_window_ago)
        GROUP BY account, name)
    SELECT * FROM latest
    WHERE account IS NOT NULL
        OR NOT EXISTS (SELECT 1 FROM latest AS other WHERE other.name = latest.name AND other.read_at > latest.read_at)
    ORDER BY account, resets_at IS NULL, name
"""
_IN_WINDOW = """
    SELECT timestamp, used_percentage, is_refusal FROM account_readings
    WHERE name = :name AND resets_at BETWEEN :earliest AND :latest AND (account IS NULL OR account = :account)
    ORDER BY timestamp
"""
# Other makers' models do not count against the limits.
_COST_BETWEEN = f"""
    SELECT path, source, count(*) - count(cost_usd) AS unpriced_requests, total(cost_usd) AS cost_usd
    FROM requests CROSS JOIN catalog ON catalog.id = file_id
    WHERE bucket BETWEEN :start / {BUCKET_MS} AND :stop / {BUCKET_MS} AND time_ms > :start AND time_ms <= :stop
        AND model LIKE '%claude%' AND credential IS NOT '{KEY}'
    GROUP BY file_id
"""


class _Reading(NamedTuple):
    time_ms: int
    percentage: float
    is_refusal: bool


def latest_readings(db: sqlite3.Connection, now: datetime) -> list[LimitReading]:
    """Return the last reading of each limit that has not reset or been lifted since."""
    now_ms = round(1000 * now.timestamp())
    times = {"now": utc_text(now_ms), "one_window_ago": utc_text(now_ms - windows.LENGTH)}
    in_force = []
    for limit in select(db, _LATEST, times):
        is_refusal = limit.pop("is_refusal")
        if not (is_refusal and _was_served(db, limit, milliseconds(limit["read_at"]) or 0, now_ms)):
            in_force.append(limit)
    return in_force


def limits(db: sqlite3.Connection, now: datetime) -> list[Limit]:
    """Return the latest readings, each with its estimates."""
    latest, now_ms = latest_readings(db, now), round(1000 * now.timestamp())
    with_readings = {limit["account"] for limit in latest} - {None}
    return [_with_estimates(db, limit, with_readings, now_ms) for limit in latest]


def times_lifted(db: sqlite3.Connection, limit: LimitReading, percent: float) -> int:
    """Return how often the limit fell below this percentage again, without a reset."""
    breaks = [(before[-1], after[0]) for before, after in pairwise(_runs_in_window(db, limit))]
    return sum(last.is_refusal or last.percentage >= percent > first.percentage for last, first in breaks)


def listing(now: datetime) -> Statement[AnyRow]:
    """Return a query for the readings behind `limits`, for the page's SQL link."""
    where = ["coalesce(resets_at > :now, TRUE)"]
    return statement(
        ["*"], "quota_readings", where, "ORDER BY timestamp DESC", parameters={"now": utc_text(now.isoformat())}
    )


def _with_estimates(db: sqlite3.Connection, limit: LimitReading, with_readings: set[str | None], now_ms: int) -> Limit:
    readings = _runs_in_window(db, limit)[-1]
    is_old = now_ms - (milliseconds(limit["read_at"]) or 0) > OLD_AFTER_MS
    length = windows.LENGTH if limit["name"].startswith(FIVE_HOUR) else WEEK_MS
    rate = None if is_old or not readings else _percent_per_ms(readings, length, now_ms)
    runs_out_at = None
    if rate and readings[-1].percentage < 100:
        runs_out_at = utc_text(now_ms + (100 - readings[-1].percentage) / rate)
    return {
        **limit,
        "is_old": is_old,
        "usd_per_percent": _usd_per_percent(db, limit, readings, with_readings),
        "percent_per_hour": rate and rate * HOUR_MS,
        "runs_out_at": runs_out_at if runs_out_at and runs_out_at < (limit["resets_at"] or "") else None,
    }


def _runs_in_window(db: sqlite3.Connection, limit: LimitReading) -> list[list[_Reading]]:
    """Return the readings with the same reset. After a drop, such as from a change of plan, a new run begins."""
    runs: list[list[_Reading]] = [[]]
    if (reset_ms := milliseconds(limit["resets_at"])) is None:
        return runs
    near_reset = {"earliest": utc_text(reset_ms - BUCKET_MS), "latest": utc_text(reset_ms + BUCKET_MS)}
    for timestamp, percentage, is_refusal in db.execute(_IN_WINDOW, {**limit, **near_reset}):
        reading = _Reading(milliseconds(timestamp) or 0, percentage, is_refusal)
        if runs[-1] and _has_dropped(db, limit, runs[-1][-1], reading):
            runs.append([])
        runs[-1].append(reading)
    return runs


def _has_dropped(db: sqlite3.Connection, limit: LimitReading, before: _Reading, after: _Reading) -> bool:
    if before.is_refusal and _was_served(db, limit, before.time_ms, after.time_ms):
        return True
    return after.percentage <= before.percentage - SMALLEST_RISE


def _was_served(db: sqlite3.Connection, limit: LimitReading, refused_ms: int, stop_ms: int) -> bool:
    """Return whether the account got an answer after a refusal. That shows that the limit was lifted."""
    if limit["name"] not in _OF_ALL_MODELS:  # Another model can answer while one model's limit is full.
        return False
    by_file = db.execute(_COST_BETWEEN, {"start": refused_ms + IN_FLIGHT_MS, "stop": stop_ms})
    return any(claude_folder_of(row["path"]) == limit["account"] for row in by_file)


def _percent_per_ms(readings: Sequence[_Reading], window_ms: int, now_ms: int) -> float | None:
    """Return the recent rate. It is measured up to now, so that a pause lowers it."""
    earlier = [reading for reading in readings if reading.time_ms <= now_ms - RATE_SHARE * window_ms]
    first, last = earlier[-1] if earlier else readings[0], readings[-1]
    rise, elapsed = last.percentage - first.percentage, now_ms - first.time_ms
    return rise / elapsed if rise >= SMALLEST_RISE and elapsed >= SMALLEST_RATE_SHARE * window_ms else None


def _usd_per_percent(
    db: sqlite3.Connection, limit: LimitReading, readings: Sequence[_Reading], with_readings: set[str | None]
) -> float | None:
    if not readings or limit["name"] not in _OF_ALL_MODELS:
        return None
    first, last = readings[0], readings[-1]
    rise = last.percentage - first.percentage
    if rise < SMALLEST_RISE:
        return None
    by_file = db.execute(_COST_BETWEEN, {"start": first.time_ms, "stop": last.time_ms}).fetchall()
    own = accounts.own_files(by_file, own={limit["account"]}, others=with_readings)
    cost = sum(row["cost_usd"] for row in own)
    return cost / rise if cost and not any(row["unpriced_requests"] for row in own) else None
