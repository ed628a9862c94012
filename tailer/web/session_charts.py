"""Build the charts of a session's context size and cost, by turn or by request."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tailer.display import formatting, text, wording
from tailer.reports.sessions.rows import PlacedCompaction, Request, Turn
from tailer.web import charts

MOST_COLUMNS = 80  # With more turns or requests than this, several share a column.
FEWEST_TURNS = 8  # A chart of fewer turns says too little.
LONGEST_PROMPT = 70  # Characters of a prompt that a tooltip shows.

_CONTEXT = charts.Series("series1", "Context")
_COST = charts.Series("series2", "Cost")
_COMPACTION = charts.Series("compacted", "Compaction")


class Point(NamedTuple):
    """A turn or a request."""

    started_at: str
    context_tokens: int
    cost_usd: float
    requests: int
    unpriced_requests: int
    node_id: int | None
    about: str


class SessionCharts(NamedTuple):
    unit: str  # turn or request
    number: int
    context: charts.Chart
    cost: charts.Chart
    legend: list[charts.Series]


def say_too_little(turns: Sequence[Turn]) -> bool:
    """Tell whether requests make a better chart: there are few turns, or one of them has most of the requests."""
    counts = [turn["requests"] for turn in turns if turn["requests"]]
    return sum(counts) > len(counts) and (len(counts) < FEWEST_TURNS or 2 * max(counts) > sum(counts))


def points_of_turns(turns: Sequence[Turn]) -> Iterator[Point]:
    for turn in turns:
        yield Point(
            started_at=turn["started_at"] or "",
            context_tokens=turn["context_tokens"] or 0,
            cost_usd=turn["cost_usd"] or 0,
            requests=turn["requests"],
            unpriced_requests=turn["unpriced_requests"],
            node_id=turn["node_id"],
            about=wording.opening_of_turn(turn),
        )


def points_of_requests(requests: Sequence[Request], agent_id: str | None) -> Iterator[Point]:
    """Yield a point for each request. The context is that of this thread, and stays level while a subagent works."""
    context_tokens = 0
    for request in requests:
        is_own = request["agent_id"] == agent_id
        if is_own and request["purpose"] == "turn":
            context_tokens = request["context_tokens"]
        whose = None if is_own else "in a subagent, whose own context is not shown"
        yield Point(
            started_at=request["started_at"] or "",
            context_tokens=context_tokens,
            cost_usd=request["cost_usd"] or 0,
            requests=1,
            unpriced_requests=request["cost_usd"] is None,
            node_id=request["node_id"],
            about=text.dotted(formatting.model_name(request["model"]), whose),
        )


def session_charts(
    unit: str, points: Sequence[Point], compactions: Sequence[PlacedCompaction], link_to: Callable[[int | None], str]
) -> SessionCharts:
    """Return the charts for these points, which have to be in order of time. `link_to` takes the id of a node."""
    size = max(1, math.ceil(len(points) / MOST_COLUMNS))
    groups = [points[first : first + size] for first in range(0, len(points), size)]
    starts = [group[0].started_at for group in groups]
    markers = defaultdict(list)
    for compaction in compactions:
        index = max(0, bisect_right(starts, compaction["timestamp"] or "") - 1)
        hover = text.one_line(wording.compaction(compaction))
        markers[index].append(charts.Marker(hover, link_to(compaction["node_id"])))

    context_columns, cost_columns = [], []
    for index, group in enumerate(groups):
        whole = _added_up(group)
        number = index * size + 1
        column = charts.Column(f"{number:,}", [], _hover(unit, number, len(group), whole), link_to(whole.node_id))
        context_columns.append(column._replace(values=[whole.context_tokens], markers=markers[index]))
        cost_columns.append(column._replace(values=[whole.cost_usd]))
    return SessionCharts(
        unit,
        number=len(points),
        context=charts.chart([_CONTEXT], context_columns, _tokens, finest_step=1),
        cost=charts.chart([_COST], cost_columns, formatting.dollars, finest_step=0.01),
        legend=[_CONTEXT, _COST, _COMPACTION] if compactions else [_CONTEXT, _COST],
    )


def _added_up(group: Sequence[Point]) -> Point:
    """Return one point for the group. It leads to the most expensive of them."""
    return max(group, key=lambda point: point.cost_usd)._replace(
        started_at=group[0].started_at,
        context_tokens=max(point.context_tokens for point in group),
        cost_usd=sum(point.cost_usd for point in group),
        requests=sum(point.requests for point in group),
        unpriced_requests=sum(point.unpriced_requests for point in group),
    )


def _hover(unit: str, number: int, count: int, point: Point) -> str:
    which = f"{unit} {number:,}" if count == 1 else f"{unit}s {number:,} to {number + count - 1:,}"
    figures = [
        formatting.dollars(point.cost_usd, point.unpriced_requests),
        formatting.counted(point.requests, "request") if unit == "turn" else None,
        f"{formatting.tokens(point.context_tokens)} tokens of context",
    ]
    lines = [
        text.dotted(which.capitalize(), formatting.local_time(point.started_at)),
        text.dotted(*figures),
        text.clip(" ".join(text.sanitize(point.about).split()), LONGEST_PROMPT),
    ]
    return "\n".join(lines)


def _tokens(count: float) -> str:
    return formatting.tokens(round(count))
