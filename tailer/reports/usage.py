"""Tokens and cost, grouped by time or by who spent them."""

import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cache
from typing import Any

from tailer.derive.tables import QUARTER_HOUR_MS
from tailer.reports import Record, windows
from tailer.reports.selection import Selection
from tailer.reports.windows import MARK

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
_TABLES = {
    "requests": _REQUESTS,
    "(SELECT *, NULL AS git_branch, NULL AS skill, NULL AS mcp_server FROM unlogged)": _UNLOGGED,
}

# SQL sums quarter hours, or ten minutes for a window. Python places those in the calendar of any zone.
PERIODS: dict[str, Callable[[datetime], str]] = {
    "hour": lambda time: time.replace(minute=0).isoformat(timespec="minutes"),
    "day": lambda time: time.date().isoformat(),
    "week": lambda time: (time.date() - timedelta(time.weekday())).isoformat(),
    "month": lambda time: time.date().isoformat()[:7],
    "window": lambda time: time.isoformat(timespec="minutes"),
}
_PROJECT = """(SELECT value FROM threads AS main JOIN facts ON facts.thread_id = main.id AND name = 'project'
               WHERE main.session_id = t.session_id AND main.agent_id IS NULL)"""
_AGENT_TYPE = """(SELECT coalesce(agent_type, '(unknown)') FROM subagents
                  WHERE session_id = t.session_id AND agent_id = t.agent_id)"""
_COLUMNS = {
    "project": _PROJECT,
    "branch": "git_branch",
    "model": "model",
    "session": "t.session_id",
    "agent": "t.agent_id",
    "agent-type": _AGENT_TYPE,
    "skill": "skill",
    "mcp": "mcp_server",
    "source": "(SELECT source FROM catalog WHERE id = file_id)",
}
_KEYS = dict.fromkeys(PERIODS, "quarter_hour") | {"window": f"time_ms / {MARK}"} | _COLUMNS
GROUPINGS = tuple(_KEYS)

_FILTERS = {
    "start_ms": f"quarter_hour >= :start_ms / {QUARTER_HOUR_MS} AND time_ms >= :start_ms",
    "stop_ms": f"quarter_hour <= :stop_ms / {QUARTER_HOUR_MS} AND time_ms < :stop_ms",
    "projects": f"{_PROJECT} IN (SELECT value FROM json_each(:projects))",
    "session_id": "t.session_id = :session_id",
    "agent_id": "t.agent_id = :agent_id",
}

_Group = tuple[str | None, ...]  # Its label in each grouping.


def usage(db: sqlite3.Connection, by: Sequence[str], selection: Selection) -> list[Record]:
    """Times in order, other groups by falling cost. Each row has the keys in `labels(by)` and in `SUMS`."""
    by = [name for name in labels(by) if name != "title"]
    namers = [_namer(db, grouping, selection.zone) for grouping in by]
    groups: defaultdict[_Group, list[Record]] = defaultdict(list)
    for keys, part in _parts(db, by, selection):
        groups[tuple(name(key) for name, key in zip(namers, keys, strict=True))].append(part)
    totals = {group: total(parts) for group, parts in groups.items()}
    rows = [dict(zip(by, group, strict=True)) | totals[group] for group in _in_order(by, totals)]
    if "session" in by:
        titles = dict(db.execute("SELECT session_id, title FROM sessions").fetchall())
        rows = [row | {"title": titles.get(row["session"])} for row in rows]
    return rows


def labels(by: Sequence[str]) -> list[str]:
    """What names a row. A branch comes with its project, and a session with its title."""
    companions = {"branch": ["project"], "session": ["title"]}
    return list(dict.fromkeys(name for grouping in by for name in (grouping, *companions.get(grouping, ()))))


def spent(db: sqlite3.Connection, selection: Selection) -> Record:
    """The sums of all that is selected."""
    return total([part for _, part in _parts(db, [], selection)])


def total(rows: Sequence[Record]) -> Record:
    """A cost is None if nothing that it would cover has a price."""
    sums = {name: sum(row[name] or 0 for row in rows) for name in SUMS}
    is_unpriced = sums["requests"] and sums["requests"] == sums["unpriced_requests"]
    unlogged_costs = {row["unlogged_cost_usd"] for row in rows if row["unlogged_tokens"]}
    return sums | {
        "cost_usd": None if is_unpriced else float(sums["cost_usd"]),
        "unlogged_cost_usd": None if unlogged_costs == {None} else float(sums["unlogged_cost_usd"]),
    }


def _parts(db: sqlite3.Connection, by: Sequence[str], selection: Selection) -> Iterator[tuple[list[Any], Record]]:
    """What SQL sums up, each with its keys."""
    keys = [_KEYS[grouping] for grouping in by]
    parameters = selection.parameters()
    conditions = " AND ".join(sql for name, sql in _FILTERS.items() if parameters[name] is not None) or "1"
    is_by_thread = any(value is not None for value in (selection.projects, selection.session_id, selection.agent_id))
    join = "JOIN threads AS t ON t.id = thread_id" if is_by_thread or _COLUMNS.keys() & by else ""
    group_by = f"GROUP BY {', '.join(str(number + 1) for number in range(len(keys)))}" if keys else ""
    for table, sums in _TABLES.items():
        query = f"SELECT {', '.join([*keys, *sums.values()])} FROM {table} {join} WHERE {conditions} {group_by}"
        for row in map(list, db.execute(query, parameters)):
            yield row[: len(keys)], dict.fromkeys(SUMS) | dict(zip(sums, row[len(keys) :], strict=True))


def _namer(db: sqlite3.Connection, grouping: str, zone: tzinfo | None) -> Callable[[Any], str | None]:
    """From a key of SQL's to the label of its group."""
    if grouping in _COLUMNS:
        return lambda key: key
    window_starts = list(windows.starts(db)) if grouping == "window" else []

    @cache
    def period(key: int | None) -> str | None:
        if key is None:
            return None
        time_ms = _window_of(key * MARK, window_starts) if grouping == "window" else key * QUARTER_HOUR_MS
        try:
            return PERIODS[grouping](datetime.fromtimestamp(time_ms / 1000, zone).astimezone(zone))
        except (ValueError, OverflowError):  # At the very edge of the calendar.
            return None

    return period


def _window_of(time_ms: int, starts: list[int]) -> int:
    """The last that had opened. Unlogged usage has only a rough time, and opens none."""
    opened = bisect_right(starts, time_ms)
    return starts[opened - 1] if opened else time_ms


def _in_order(by: Sequence[str], totals: dict[_Group, Record]) -> list[_Group]:
    """By the first grouping, and within each of its groups by the next."""
    costs: defaultdict[_Group, float] = defaultdict(float)  # Of each group, and of each outer group.
    for group, row in totals.items():
        for depth in range(len(by)):
            costs[group[: depth + 1]] += row["cost_usd"] or 0

    def ranks(group: _Group) -> Iterator[tuple[float, str]]:
        for depth, (grouping, label) in enumerate(zip(by, group, strict=True)):
            if grouping in PERIODS:
                yield _instant(label), label or ""
            elif grouping != "branch" or "project" in by[:depth]:  # Else it ranks together with its project, next.
                yield -costs[group[: depth + 1]], repr(group[: depth + 1])

    return sorted(totals, key=lambda group: list(ranks(group)))


def _instant(period: str | None) -> float:
    """Dates sort as text. Hours do not, where clocks are put back."""
    return datetime.fromisoformat(period).timestamp() if period and "T" in period else float("-inf")
