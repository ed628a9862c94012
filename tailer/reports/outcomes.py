"""Build the queries for the outcomes of tool calls and for API errors."""

from tailer.reports import periods
from tailer.reports.filters import Filters
from tailer.reports.statement import Statement, statement

OUTCOMES = ("ok", "error", "denied", "cancelled")
_COUNTS = ("calls", *OUTCOMES, "timed", "under_1s", "under_10s", "under_60s")
_ERROR = "coalesce(status || ' ' || error_type, error_type, status || '', 'unknown') AS error"


def by_tool(filters: Filters) -> Statement:
    columns = [
        "name",
        *(f"sum({name}) AS {name}" for name in _COUNTS),
        "sum(total_ms) / sum(timed) AS mean_ms",
        "max(longest_ms) AS longest_ms",
    ]
    where = filters.conditions("started_at")
    ending = "GROUP BY name\nORDER BY calls DESC, name"
    return statement(columns, "tool_sums", where, ending, parameters=filters.parameters())


def calls_that_ended(outcome: str, tool: str, filters: Filters) -> Statement:
    return statement(
        ["started_at, session_id, agent_id, duration_ms, input, result"],
        "tool_calls",
        ["name = :tool", "outcome = :outcome", *filters.conditions("started_at")],
        "ORDER BY started_at DESC",
        parameters=filters.parameters() | {"tool": tool, "outcome": outcome},
    )


def api_errors(unit: str, filters: Filters) -> Statement:
    """Return the query that counts errors by period and kind. A retried request has one error for each attempt."""
    columns = [
        f"{periods.label(unit, 'timestamp')} AS {unit}",
        _ERROR,
        "count(*) AS errors",
        "sum(retry_attempt IS NULL) AS gave_up",
    ]
    where = filters.conditions("timestamp")
    return statement(columns, "api_errors", where, "GROUP BY 1, 2", parameters=filters.parameters())
