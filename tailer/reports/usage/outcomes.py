"""Build the queries for the outcomes of tool calls and for API errors."""

import json
import sqlite3
from collections.abc import Sequence

from tailer.reports.filters import Filters
from tailer.reports.sessions.threads import node_id_column
from tailer.reports.statement import AnyRow, Statement, statement
from tailer.reports.usage import periods

OUTCOMES = ("ok", "error", "denied", "cancelled")
# The column of each sort, and its default direction.
SORTS = {
    "calls": ("calls", "desc"),
    "name": ("name COLLATE NOCASE", "asc"),
    **{name: (name, "desc") for name in ("error", "failure_rate", "denied", "cancelled", "mean_ms", "longest_ms")},
}
NO_DETAILS = "no details recorded"  # For a failed connection, Claude Code often writes an empty object.

_OF_A_CALL = (
    "started_at, name, outcome, duration_ms, input, result, session_id, agent_id, tool_use_id",
    node_id_column("tool_calls"),
)
_COUNTS = ("calls", *OUTCOMES, "timed", "under_1s", "under_10s", "under_60s")
# An error is named by its status and its type. If it has no type, the start of its message serves, as one line.
_OPENING = """replace(replace(replace(substr(message, 1, 80), char(10), ' '), char(13), ' '), char(9), ' ')
    || iif(length(message) > 80, '…', '')"""
_ERROR = f"""coalesce(nullif(trim(coalesce(status, '') || ' ' || coalesce(nullif(error_type, 'unknown'),
    {_OPENING}, '')), ''), '{NO_DETAILS}')"""


def by_tool(filters: Filters, order_by: str) -> Statement[AnyRow]:
    columns = [
        "name",
        *(f"sum({name}) AS {name}" for name in _COUNTS),
        "1.0 * sum(error) / sum(calls) AS failure_rate",
        "sum(total_ms) / sum(timed) AS mean_ms",
        "max(longest_ms) AS longest_ms",
    ]
    where = filters.conditions("started_at")
    ending = f"GROUP BY name\nORDER BY {order_by}, calls DESC, name"
    return statement(columns, "tool_sums", where, ending, parameters=filters.parameters())


def calls(tool: str, outcome: str | None, filters: Filters, *, limit: int, offset: int) -> Statement[AnyRow]:
    """Return the query for a tool's calls that have this outcome, or for all of them. The latest comes first."""
    return statement(
        _OF_A_CALL,
        "tool_calls",
        [
            "name = :tool" if tool else "coalesce(name, '') = ''",
            *(["outcome = :outcome"] if outcome else []),
            *filters.conditions("started_at"),
        ],
        f"ORDER BY started_at DESC, tool_use_id\nLIMIT {limit:d} OFFSET {offset:d}",
        parameters=filters.parameters() | {"tool": tool, "outcome": outcome},
    )


def calls_with_ids(ids: Sequence[str]) -> Statement[AnyRow]:
    where, order = ["tool_use_id IN (SELECT value FROM json_each(:ids))"], "ORDER BY started_at DESC, tool_use_id"
    return statement(_OF_A_CALL, "tool_calls", where, order, parameters={"ids": json.dumps(ids)})


def api_errors(unit: str, filters: Filters) -> Statement[AnyRow]:
    """Return the query that counts errors by period and kind. A retried request has one error for each attempt."""
    columns = [
        f"{periods.label(unit, 'timestamp')} AS {unit}",
        f"{_ERROR} AS error",
        "count(*) AS errors",
        "sum(retry_attempt IS NULL) AS gave_up",
    ]
    where = filters.conditions("timestamp")
    return statement(columns, "api_errors", where, "GROUP BY 1, 2", parameters=filters.parameters())


def first_and_last_api_error(db: sqlite3.Connection, filters: Filters) -> tuple[str | None, str | None]:
    """Return the times of the first and the last error."""
    columns = ["min(timestamp) AS first", "max(timestamp) AS last"]
    ends = statement(columns, "api_errors", filters.conditions("timestamp"), parameters=filters.parameters()).row(db)
    return ends["first"], ends["last"]


def worst_day_of_api_errors(filters: Filters) -> Statement[AnyRow]:
    """Return the query for the day with the most errors. Of several such days, it gives the latest."""
    return statement(
        [f"{periods.label('day', 'timestamp')} AS day", "count(*) AS errors"],
        "api_errors",
        ["day IS NOT NULL", *filters.conditions("timestamp")],
        "GROUP BY day\nORDER BY errors DESC, day DESC\nLIMIT 1",
        parameters=filters.parameters(),
    )


def each_api_error(error: str | None, filters: Filters, *, only_gave_up: bool) -> Statement[AnyRow]:
    """Return the query for the errors of one kind, or for all of them. The latest comes first."""
    return statement(
        ["timestamp, status, error_type, message, retry_attempt, session_id, agent_id", node_id_column("api_errors")],
        "api_errors",
        [
            *([f"{_ERROR} = :error"] if error else []),
            *(["retry_attempt IS NULL"] if only_gave_up else []),
            *filters.conditions("timestamp"),
        ],
        "ORDER BY timestamp DESC, uuid",
        parameters=filters.parameters() | {"error": error},
    )
