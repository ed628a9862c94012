"""Read the nodes that were stored after a cursor, as the events of `tailer tail`."""

import json
import sqlite3
from collections.abc import Collection
from functools import cache

from tailer.reports import ResultRow
from tailer.reports.filters import Filters
from tailer.reports.sessions import threads
from tailer.reports.statement import statement
from tailer.reports.usage import totals

FAILED = "failed"  # In a filter, it stands for the failed calls and the API errors.

_OF_KINDS = "kind IN (SELECT value FROM json_each(:kinds))"
_HAS_FAILED = "has_error OR kind = 'api_error'"
_COLUMNS = ("id", "uuid", "session_id", "agent_id", "kind", "timestamp", "text", "has_error")
_PROJECT = "(SELECT project FROM sessions WHERE sessions.session_id = nodes.session_id) AS project"
_IS_COPY = """EXISTS (
    SELECT 1 FROM threads AS parent CROSS JOIN node_rows AS original ON original.thread_id = parent.id
    WHERE parent.session_id = (SELECT forked_from FROM sessions WHERE sessions.session_id = nodes.session_id)
        AND parent.agent_id IS NULL AND original.uuid = nodes.uuid) AS is_copy"""
# A list of ids makes SQLite start from them. With a range and a filter, it would read the filter's whole sessions.
_IN_IDS = "id IN (SELECT value FROM json_each(:ids))"


def node_events(db: sqlite3.Connection, ids: range, filters: Filters, kinds: Collection[str]) -> list[ResultRow]:
    """Return an event for each node with one of these ids that passes the filters. No kinds means all kinds."""
    where = [_IN_IDS, *filters.conditions("timestamp")]
    if kinds:
        where.append(f"({_OF_KINDS} OR {_HAS_FAILED})" if FAILED in kinds else _OF_KINDS)
    parameters = filters.parameters() | {"ids": json.dumps(list(ids)), "kinds": json.dumps(list(kinds))}
    query = statement([*_COLUMNS, _PROJECT, _IS_COPY], "nodes", where, "ORDER BY id", parameters=parameters)

    @cache
    def cost_so_far(session_id: str | None) -> ResultRow:
        return _cost(totals.spent(db, Filters(session_id=session_id or "")))

    return [
        {"event": "node", **node, "tool_calls": list(map(_without_result, node["tool_calls"]))}
        | cost_so_far(node["session_id"])
        for node in threads.with_details(db, db.execute(*query).fetchall())
    ]


def state_event(session: ResultRow, timestamp: str | None) -> ResultRow:
    """Return the event for a row of `now`. `timestamp` is used if the client does not say when the state began."""
    keys = ("session_id", "state", "waiting_for", "pending_call", "tmux", "title", "project")
    when = session["state_since"] or timestamp
    return {"event": "state", **{key: session[key] for key in keys}, "timestamp": when, **_cost(session)}


def _cost(sums: ResultRow) -> ResultRow:
    return {"session_cost_usd": sums["cost_usd"], "session_unpriced_requests": sums["unpriced_requests"]}


def _without_result(call: ResultRow) -> ResultRow:
    """Leave out the result, which is an event of its own."""
    return {key: call[key] for key in ("tool_use_id", "name", "input")}
