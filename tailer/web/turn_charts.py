"""Build the charts of the context size and the cost of each turn of a session."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from tailer.display import formatting, text, wording
from tailer.reports import ResultRow
from tailer.web import charts
from tailer.web.links import Links

MOST_COLUMNS = 500  # With more turns than this, several share a column.
LONGEST_PROMPT = 70  # Characters of a prompt that a tooltip shows.


class TurnCharts(NamedTuple):
    context: charts.Chart
    cost: charts.Chart
    number: int
    has_compactions: bool
    labels: dict[int, str]  # What each prompt cost, by node id.


def turn_charts(
    turns: Sequence[ResultRow], compaction_times: Sequence[str], session_id: str, links: Links
) -> TurnCharts:
    """Return the charts for these turns, which have to be in order of time."""
    starts = [turn["started_at"] or "" for turn in turns]
    compacted = {max(0, bisect_right(starts, time) - 1) for time in compaction_times}
    size = max(1, math.ceil(len(turns) / MOST_COLUMNS))
    context_columns, cost_columns = [], []
    for first in range(0, len(turns), size):
        group = turns[first : first + size]
        is_compacted = not compacted.isdisjoint(range(first, first + size))
        context = max(turn["context_tokens"] or 0 for turn in group)
        cost = sum(turn["cost_usd"] or 0 for turn in group)
        most_expensive = max(group, key=lambda turn: turn["cost_usd"] or 0)
        column = charts.Column(
            label=f"{first + 1:,}",
            values=[context],
            hover=_hover(first + 1, group, most_expensive, context, cost, is_compacted=is_compacted),
            link=links.node_in_session(session_id, most_expensive["node_id"])
            if most_expensive["node_id"]
            else links.session(session_id),
            is_marked=is_compacted,
        )
        context_columns.append(column)
        cost_columns.append(column._replace(values=[cost], is_marked=False))
    return TurnCharts(
        context=charts.chart(["Context"], context_columns, lambda size: formatting.tokens(round(size)), finest_step=1),
        cost=charts.chart(["Cost"], cost_columns, formatting.dollars, finest_step=0.01),
        number=len(turns),
        has_compactions=bool(compacted),
        labels={turn["node_id"]: label for turn in turns if turn["node_id"] and (label := wording.cost_of_turn(turn))},
    )


def _hover(
    number: int, group: Sequence[ResultRow], most_expensive: ResultRow, context: int, cost: float, *, is_compacted: bool
) -> str:
    which = f"Turn {number:,}" if len(group) == 1 else f"Turns {number:,} to {number + len(group) - 1:,}"
    unpriced = sum(turn["unpriced_requests"] for turn in group)
    requests = formatting.counted(sum(turn["requests"] for turn in group), "request")
    lines = [
        text.dotted(which, formatting.local_time(group[0]["started_at"]), "compacted" if is_compacted else None),
        text.dotted(formatting.dollars(cost, unpriced), requests, f"{formatting.tokens(context)} tokens of context"),
        text.clip(" ".join(text.sanitize(wording.opening_of_turn(most_expensive)).split()), LONGEST_PROMPT),
    ]
    return "\n".join(lines)
