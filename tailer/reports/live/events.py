"""Read the nodes that were stored after a cursor, as the events of `tailer tail`."""

import json
import sqlite3
from collections.abc import Collection
from functools import cache
from typing import cast

from tailer.reports.filters import Filters
from tailer.reports.live.rows import ActiveSession, CostSoFar, NodeEvent, StateEvent
from tailer.reports.sessions import threads
from tailer.reports.sessions.rows import Call, CallInput
from tailer.reports.statement import statement
from tailer.reports.usage import totals
from tailer.reports.usage.rows import Sums

FAILED = "failed"  # In a filter, it stands for the failed calls and the API errors.

_OF_KINDS = "kind IN (SELECT value FROM json_each(:kinds))"
_HAS_FAILED = "has_error OR kind = 'api_error'"
_COLUMNS = ("id", "uuid", "session_id", "agent_id", "kind", "timestamp", "text", "has_error")
_PROJECT = "(SELECT project FROM sessions WHERE sessions.session_id = nodes.session_id) AS project"
_IS_COPY = "id IN (SELECT node_id FROM copies) AS is_copy"
# A list of ids makes SQLite start from them. With a range and a filter, it would read the filter's whole sessions.
_IN_IDS = "id IN (SELECT value FROM json_each(:ids))"


def node_events(db: sqlite3.Connection, ids: range, filters: Filters, kinds: Collection[str]) -> list[NodeEvent]:
    """Return an event for each node with one of these ids that passes the filters. No kinds means all kinds."""
    where = [_IN_IDS, *filters.conditions("timestamp")]
    if kinds:
        where.append(f"({_OF_KINDS} OR {_HAS_FAILED})" if FAILED in kinds else _OF_KINDS)
    parameters = filters.parameters() | {"ids": json.dumps(list(ids)), "kinds": json.dumps(list(kinds))}
    query = statement([*_COLUMNS, _PROJECT, _IS_COPY], "nodes", where, "ORDER BY id", parameters=parameters)

    @cache
    def cost_so_far(session_id: str | None) -> CostSoFar:
        return _cost(totals.spent(db, Filters(session_id=session_id or "")))

    events: list[NodeEvent] = []
    for node in threads.with_details(db, db.execute(*query).fetchall()):
        node["tool_calls"] = list(map(_without_result, node["tool_calls"]))
        events.append(cast(NodeEvent, {"event": "node", **node, **cost_so_far(node["session_id"])}))
    return events


def state_event(session: ActiveSession, timestamp: str | None) -> StateEvent:
    """Return the event for a row of `now`. `timestamp` is used if the client does not say when the state began."""
    return {
        "event": "state",
        "session_id": session["session_id"],
        "state": session["state"],
        "waiting_for": session["waiting_for"],
        "pending_call": session["pending_call"],
        "tmux": session["tmux"],
        "title": session["title"],
        "project": session["project"],
        "timestamp": session["state_since"] or timestamp,
        **_cost(session),
    }


def _cost(sums: Sums) -> CostSoFar:
    return {
        "session_cost_usd": sums["cost_usd"],
        "session_unpriced_requests": sums["unpriced_requests"],
        "session_total_cost_usd": sums["total_cost_usd"],
        "session_unpriced_unlogged_tokens": sums["unpriced_unlogged_tokens"],
    }


def _without_result(call: Call) -> CallInput:
    return {"tool_use_id": call["tool_use_id"], "name": call["name"], "input": call["input"]}
