"""Tokens and cost, grouped by time or by who spent them."""

import json
import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from tailer.reports.sessions import Record

QUARTER_HOUR = 900  # Seconds. SQL sums these, and Python places them in the calendar of any zone.
WINDOW = 20  # Quarter hours.

TOKENS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
SUMS = ("requests", "unpriced_requests", *TOKENS, "cost_usd", "unlogged_cost_usd", "unlogged_tokens")

# What each table gives for the names in `SUMS`.
_REQUESTS = {
    "requests": "count(*)",
    "unpriced_requests": "count(*) - count(cost_usd)",
    "cost_usd": "sum(cost_usd)",
    **{column: f"sum({column})" for column in TOKENS},
}
_UNLOGGED = {"unlogged_cost_usd": "sum(cost_usd)", "unlogged_tokens": f"sum({' + '.join(TOKENS)})"}
_TABLES = {"requests": _REQUESTS, "(SELECT *, NULL AS git_branch FROM unlogged)": _UNLOGGED}

_CALENDAR: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(day.weekday())).isoformat(),
    "month": lambda day: day.isoformat()[:7],
}
_FACT = """(SELECT value FROM threads AS main JOIN facts ON facts.thread_id = main.id AND name = '{}'
            WHERE main.session_id = t.session_id AND main.agent_id IS NULL)"""
_COLUMNS = {
    "project": _FACT.format("project"),
    "branch": "git_branch",
    "model": "model",
    "session": "t.session_id",
    "agent": "t.agent_id",
    "source": "(SELECT source FROM catalog WHERE id = file_id)",
}
GROUPINGS = (*_CALENDAR, *_COLUMNS, "window")


def usage(
    db: sqlite3.Connection,
    by: str,
    *,
    since: date | None = None,
    until: date | None = None,
    projects: Sequence[str] | None = None,
    zone: tzinfo | None = None,
) -> list[Record]:
    """Times in order, other groups by falling cost. Both dates are included; no `zone` means local time."""
    conditions: dict[str, object] = {}
    if since:
        conditions["quarter_hour >= ?"] = datetime.combine(since, time.min, zone).timestamp() // QUARTER_HOUR
    if until:
        conditions["quarter_hour <= ?"] = datetime.combine(until, time(23, 59), zone).timestamp() // QUARTER_HOUR
    if projects is not None:
        conditions[f"{_COLUMNS['project']} IN (SELECT value FROM json_each(?))"] = json.dumps(projects)
    join = "JOIN threads AS t ON t.id = thread_id" if by in _COLUMNS or projects is not None else ""
    starts = _window_starts(db) if by == "window" else []
    parts: list[tuple[Any, Record]] = []
    for table, sums in _TABLES.items():
        query = f"""SELECT {_COLUMNS.get(by, "quarter_hour")}, {", ".join(sums.values())} FROM {table} {join}
                    WHERE {" AND ".join(conditions) or 1} GROUP BY 1"""
        for key, *values in db.execute(query, list(conditions.values())):
            parts.append((key, dict.fromkeys(SUMS) | dict(zip(sums, values, strict=True))))
    groups: dict[str | None, list[Record]] = {}
    for key, part in sorted(parts, key=lambda keyed: (keyed[0] is not None, keyed[0])):
        label = key if by in _COLUMNS or key is None else _period(by, _window_of(key, starts), zone)
        groups.setdefault(label, []).append(part)
    report = [{by: label, **total(members)} for label, members in groups.items()]
    return sorted(report, key=lambda row: -(row["cost_usd"] or 0)) if by in _COLUMNS else report


def total(rows: Sequence[Record]) -> Record:
    """A cost is None if nothing that it would cover has a price."""
    sums = {name: sum(row[name] or 0 for row in rows) for name in SUMS}
    is_unpriced = sums["requests"] and sums["requests"] == sums["unpriced_requests"]
    unlogged_costs = {row["unlogged_cost_usd"] for row in rows if row["unlogged_tokens"]}
    return sums | {
        "cost_usd": None if is_unpriced else float(sums["cost_usd"]),
        "unlogged_cost_usd": None if unlogged_costs == {None} else float(sums["unlogged_cost_usd"]),
    }


def _period(by: str, quarter_hour: int, zone: tzinfo | None) -> str | None:
    try:
        start = datetime.fromtimestamp(quarter_hour * QUARTER_HOUR, zone)
        if by == "window":
            return start.astimezone(zone).isoformat(timespec="minutes")
        return _CALENDAR[by](start.date())
    except (ValueError, OverflowError):  # At the very edge of the calendar.
        return None


def _window_starts(db: sqlite3.Connection) -> list[int]:
    """A window opens on the hour before the first request after the last one. Filters do not move it."""
    starts: list[int] = []
    for (quarter,) in db.execute("SELECT DISTINCT quarter_hour FROM requests WHERE quarter_hour NOTNULL ORDER BY 1"):
        if not starts or quarter >= starts[-1] + WINDOW:
            starts.append(quarter - quarter % 4)
    return starts


def _window_of(quarter_hour: int, starts: list[int]) -> int:
    """The last that had opened. Unlogged usage has only a rough time, and opens none."""
    opened = bisect_right(starts, quarter_hour)
    return starts[opened - 1] if opened else quarter_hour
