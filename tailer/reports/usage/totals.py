"""Add up tokens and cost, grouped by time or by what spent them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, Final, cast

from tailer.reports.filters import Filters
from tailer.reports.statement import AnyRow, Statement, statement
from tailer.reports.usage import periods, windows
from tailer.reports.usage.rows import CacheRewrites, Group, Sums, lacks_a_price

TOKENS: Final = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
TOTAL = ("total_cost_usd", "unpriced_unlogged_tokens")
SUMS = ("requests", "unpriced_requests", *TOKENS, "cost_usd", "unlogged_cost_usd", "unlogged_tokens", *TOTAL)
TOKEN_CLASSES = ("input", "output", "cache_write", "cache_read", "web_search")
CLASS_COSTS = tuple(f"{name}_cost_usd" for name in TOKEN_CLASSES)
PARTS_OF_TOTAL = (*CLASS_COSTS, "unlogged_cost_usd")
_RATIOS = {
    "cache_hit_rate": """1.0 * sum(cache_read_input_tokens)
    / sum(input_tokens + cache_creation_input_tokens + cache_read_input_tokens)""",
}

PERIODS = (*periods.UNITS, "window")
_AGENT_TYPE = """(SELECT coalesce(agent_type, '(unknown)') FROM subagents AS a
   WHERE a.session_id = usage_sums.session_id AND a.agent_id = usage_sums.agent_id)"""
_CHAIN = "(SELECT chain_id FROM sessions AS s WHERE s.session_id = usage_sums.session_id)"
COLUMNS = {
    "project": "project",
    "branch": "nullif(git_branch, '')",  # Outside a repository, some clients write an empty one.
    "model": "model",
    "session": "session_id",
    "chain": _CHAIN,
    "agent": "agent_id",
    "agent-type": _AGENT_TYPE,
    "skill": "skill",
    "mcp": "mcp_server",
    "effort": "effort",
    "source": "source",
    "credential": "credential",
}
GROUPINGS = (*PERIODS, *COLUMNS)
_TITLE = "(SELECT title FROM sessions WHERE sessions.session_id = {session_id}) AS title"

_Key = tuple[str | None, ...]  # A group has one label for each grouping.


def grouped(db: sqlite3.Connection, by: Sequence[str], filters: Filters) -> list[Group[Sums]]:
    """Return the groups, each with the labels in `labels(by)`.

    Periods are in order of time. Other groups come with the most expensive first.
    """
    by = groupings(by)
    return groups_in_order(by, _sums(keys_of(db, by, filters), filters, SUMS).rows(db))


def keys_of(db: sqlite3.Connection, by: Sequence[str], filters: Filters) -> dict[str, str]:
    """Return the SQL for the label of each grouping, over `usage_sums`. Add the functions that it calls."""
    keys = {grouping: _key(grouping, filters.zone) for grouping in by}
    periods.register_utc_offset(db, filters.zone)
    if "hour" in by:  # When clocks are put back, two hours have the same name.
        keys["hour"] += " || utc_offset(started_at)"
    if "window" in by:
        windows.register_window_of(db, filters.zone)
    return keys


def label_columns(keys: Mapping[str, str]) -> list[str]:
    return [key if key == name else f'{key} AS "{name}"' for name, key in keys.items()]


def title_columns(keys: Mapping[str, str]) -> list[str]:
    has_title = "session" in keys or "chain" in keys
    return [_TITLE.format(session_id="usage_sums.session_id" if "session" in keys else _CHAIN)] if has_title else []


def groups_in_order(by: Sequence[str], rows: Iterable[AnyRow]) -> list[Group[Sums]]:
    """Turn the rows of a query into groups, and sort them. Each column that is no sum is a label."""
    groups = {}
    for row in rows:
        names = {name: value for name, value in row.items() if name not in SUMS}
        groups[tuple(row[name] for name in by)] = Group(names, total([row]))
    return [groups[key] for key in _in_order(by, groups)]


def groupings(by: Sequence[str]) -> list[str]:
    """Return the labels to group by. A title is only shown."""
    return [name for name in labels(by) if name != "title"]


def labels(by: Sequence[str]) -> list[str]:
    """Return the columns that name a row. A branch comes with its project, and a session or chain with its title."""
    companions = {"branch": ["project"], "session": ["title"], "chain": [] if "session" in by else ["title"]}
    return list(dict.fromkeys(name for grouping in by for name in (grouping, *companions.get(grouping, ()))))


def spent(db: sqlite3.Connection, filters: Filters) -> Sums:
    """Return the sums of all usage that passes the filters."""
    return total(in_all(filters).rows(db))


def total(rows: Sequence[Mapping[str, Any]]) -> Sums:
    """Add up what the rows have of `SUMS`. A cost is None if none of the usage that it covers has a price."""
    sums = cast(Sums, {name: sum(row.get(name) or 0 for row in rows) for name in SUMS})
    is_unpriced = sums["requests"] and sums["requests"] == sums["unpriced_requests"]
    unlogged_costs = {row["unlogged_cost_usd"] for row in rows if row.get("unlogged_tokens")}
    sums["cost_usd"] = None if is_unpriced else float(sums["cost_usd"] or 0)
    sums["unlogged_cost_usd"] = None if unlogged_costs == {None} else float(sums["unlogged_cost_usd"] or 0)
    has_a_price = sums["requests"] > sums["unpriced_requests"] or (unlogged_costs - {None})
    whole = (sums["cost_usd"] or 0.0) + (sums["unlogged_cost_usd"] or 0.0)
    sums["total_cost_usd"] = whole if has_a_price or not lacks_a_price(sums) else None
    return sums


def in_released_order(names: Sequence[str]) -> list[str]:
    """Return the columns of a CSV with the newest last, so that the others keep their places."""
    return sorted(dict.fromkeys(names), key=lambda name: name.removeprefix("previous_") in TOTAL)


def in_all(filters: Filters, sums: Sequence[str] = SUMS) -> Statement[AnyRow]:
    """Return the query for the sums of all usage that passes the filters."""
    return _sums({}, filters, sums)


def split(by: Sequence[str], filters: Filters, sums: Sequence[str]) -> Statement[AnyRow]:
    """Return the query for the sums of each group, in local time. It cannot group by `window`."""
    return _sums({grouping: _key(grouping, None) for grouping in by}, filters, sums)


def most_expensive(grouping: str, filters: Filters, count: int) -> Statement[AnyRow]:
    """Return the query for the most expensive groups. Requests with no skill or MCP server do not form a group."""
    key = _key(grouping, None)
    return _sums(
        {grouping: key},
        filters,
        (*TOTAL, "requests", "unpriced_requests"),
        f"ORDER BY total_cost_usd DESC, 1\nLIMIT {count:d}",
        also_where=[f"{key} IS NOT NULL"] if grouping in ("skill", "mcp") else [],
    )


def first_and_last(db: sqlite3.Connection, filters: Filters) -> list[str | None]:
    """Return the times of the first and the last usage, rounded down to five minutes."""
    where = ["started_at IS NOT NULL", *filters.conditions_on_usage()]
    ends = [
        statement(["started_at"], "usage_sums", where, f"ORDER BY 1 {order} LIMIT 1", parameters=filters.parameters())
        for order in ("ASC", "DESC")
    ]
    return [next((row["started_at"] for row in end.rows(db)), None) for end in ends]


def all_models(db: sqlite3.Connection) -> list[str]:
    """Return the models that have a cost, in the order in which they were first used."""
    query = """
        SELECT model FROM usage_sum_rows WHERE cost_usd OR unlogged_cost_usd GROUP BY 1 ORDER BY min(started_at), 1"""
    return [model for (model,) in db.execute(query)]


def cache_rewrites(filters: Filters) -> Statement[CacheRewrites]:
    """Return the query for what it cost to cache tokens again after a pause."""
    columns = [
        "count(*) AS count",
        "coalesce(sum(rewritten_tokens), 0) AS rewritten_tokens",
        "sum(extra_cost_usd) AS extra_cost_usd",
    ]
    return statement(columns, "cache_rewrites", filters.conditions("timestamp"), parameters=filters.parameters())


def _key(grouping: str, zone: tzinfo | None) -> str:
    if grouping == "window":
        return "window_of(started_at)"
    return COLUMNS.get(grouping) or periods.label(grouping, "started_at", zone)


def _sums(
    keys: dict[str, str], filters: Filters, sums: Sequence[str], ending: str = "", also_where: Sequence[str] = ()
) -> Statement[AnyRow]:
    summed = [f"{_RATIOS.get(name, f'sum({name})')} AS {name}" for name in sums]
    columns = [*label_columns(keys), *summed, *title_columns(keys)]
    group_by = "GROUP BY " + ", ".join(str(number + 1) for number in range(len(keys))) if keys else ""
    where = [*filters.conditions_on_usage(), *also_where]
    return statement(columns, "usage_sums", where, group_by, ending, parameters=filters.parameters())


def _in_order(by: Sequence[str], groups: dict[_Key, Group[Sums]]) -> list[_Key]:
    """Sort the groups by the first grouping, and within that by the next."""
    costs: defaultdict[_Key, float] = defaultdict(float)  # Outer groups are included.
    for group, (_, sums) in groups.items():
        for depth in range(len(by)):
            costs[group[: depth + 1]] += sums["total_cost_usd"] or 0

    def ranks(group: _Key) -> Iterator[tuple[float, str]]:
        for depth, (grouping, label) in enumerate(zip(by, group, strict=True)):
            if grouping in PERIODS:
                yield _instant(label), label or ""
            # A branch is ranked only together with its project. If that comes later, the ranking happens there.
            elif grouping != "branch" or "project" in by[:depth]:
                yield -costs[group[: depth + 1]], repr(group[: depth + 1])

    return sorted(groups, key=lambda group: list(ranks(group)))


def _instant(period: str | None) -> float:
    """Return a sort key for an hour or a window. Those do not sort as text when clocks are put back, but dates do."""
    return datetime.fromisoformat(period).timestamp() if period and "T" in period else float("-inf")
