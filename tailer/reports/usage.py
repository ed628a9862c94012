"""Tokens and cost, grouped by time or by who spent them."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from tailer.reports.sessions import Record

QUARTER_HOUR = 900  # Seconds. SQL sums these, and Python places them in the calendar of any zone.
WINDOW = 20  # Quarter hours.

TOKENS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
SUMS = ("requests", "unpriced_requests", *TOKENS, "cost_usd")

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
    rows = db.execute(
        f"""SELECT {_COLUMNS.get(by, "quarter_hour")}, count(*), count(*) - count(cost_usd),
                {", ".join(f"sum({column})" for column in TOKENS)}, sum(cost_usd)
            FROM requests {"JOIN threads AS t ON t.id = thread_id" if by in _COLUMNS or projects is not None else ""}
            WHERE {" AND ".join(conditions) or 1} GROUP BY 1 ORDER BY 1""",
        list(conditions.values()),
    )
    groups: dict[str | None, list[Sequence[Any]]] = {}
    starts = _window_starts(db) if by == "window" else {}
    for key, *sums in rows:
        label = key if by in _COLUMNS or key is None else _period(by, starts.get(key, key), zone)
        groups.setdefault(label, []).append(sums)
    report = [{by: label, **_add_up(members)} for label, members in groups.items()]
    return sorted(report, key=lambda row: -(row["cost_usd"] or 0)) if by in _COLUMNS else report


def total(rows: Sequence[Record]) -> Record:
    return _add_up([[row[column] for column in SUMS] for row in rows])


def _add_up(rows: Sequence[Sequence[Any]]) -> Record:
    sums = {name: sum(filter(None, column)) for name, *column in zip(SUMS, *rows, strict=True)}
    unpriced = sums["requests"] and sums["requests"] == sums["unpriced_requests"]
    return sums | {"cost_usd": None if unpriced else float(sums["cost_usd"])}


def _period(by: str, quarter_hour: int, zone: tzinfo | None) -> str | None:
    try:
        start = datetime.fromtimestamp(quarter_hour * QUARTER_HOUR, zone)
        if by == "window":
            return start.astimezone(zone).isoformat(timespec="minutes")
        return _CALENDAR[by](start.date())
    except (ValueError, OverflowError):  # At the very edge of the calendar.
        return None


def _window_starts(db: sqlite3.Connection) -> dict[int, int]:
    """A window opens on the hour before the first request after the last one. Filters do not move it."""
    starts, start = {}, None
    for (quarter,) in db.execute("SELECT DISTINCT quarter_hour FROM requests WHERE quarter_hour NOTNULL ORDER BY 1"):
        if start is None or quarter >= start + WINDOW:
            start = quarter - quarter % 4
        starts[quarter] = start
    return starts
