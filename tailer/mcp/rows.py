"""Cut the reports' rows down to what Claude needs."""

from collections.abc import Mapping, Sequence

from tailer.display import formatting, wording
from tailer.reports.filters import Filters
from tailer.reports.sessions.rows import ListedSession, Node, Summary
from tailer.reports.usage.rows import Cost, Sums

_COST_KEYS = ("requests", "cost_usd", "total_cost_usd")
_THREAD_KEYS = ("session_id", "agent_id", "title", "project", *_COST_KEYS, "chain_id")
_SESSION_KEYS = ("session_id", "title", "project", "started_at", "ended_at", *_COST_KEYS, "chain_id")
_NODE_KEYS = ("id", "kind", "timestamp", "text", "tool_calls", "details")


def with_cost(row: Sums) -> dict[str, object]:
    """Return the row, with its cost as a person is to read it."""
    return {**row, "cost": formatting.cost_of(row)}


def of_thread(thread: Summary) -> dict[str, object]:
    return _only(with_cost(thread), (*_THREAD_KEYS, "cost"))


def of_session(session: ListedSession, filters: Filters) -> dict[str, object]:
    row = _only(with_cost(session), (*_SESSION_KEYS, "cost"))
    return row | {"filtered_cost": wording.filtered_cost(session)} if filters.can_split_a_session else row


def of_node(node: Node, turn: Cost | None) -> dict[str, object]:
    """Return the node without empty values. A tool call loses its `text`, which only repeats its input."""
    brief = _only(node, _NODE_KEYS)
    if turn:
        brief |= {"turn_cost_usd": turn["cost_usd"], "turn_unpriced_requests": turn["unpriced_requests"]}
    if node["kind"] == "tool_call":
        del brief["text"]
    return {key: value for key, value in brief.items() if value}


def _only(row: Mapping[str, object], keys: Sequence[str]) -> dict[str, object]:
    return {key: row[key] for key in keys}
