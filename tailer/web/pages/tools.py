"""Show the outcomes and durations of tool calls, and the API errors."""

from collections import Counter
from itertools import pairwise

from tailer.display import formatting, text
from tailer.reports.filters import Filters
from tailer.reports.statement import AnyRow
from tailer.reports.usage import outcomes
from tailer.web.request import PageData, PageRequest
from tailer.web.timeline import Amount, timeline


def page(request: PageRequest) -> PageData:
    filters, form = request.filters()
    if not filters:
        return form
    sort = request.sort(outcomes.SORTS)
    tools = outcomes.by_tool(filters, sort.order_by)
    tool_rows: list[AnyRow] = [tool | {"speeds": _calls_by_speed(tool)} for tool in tools.rows(request.db)]
    return {
        **form,
        **_api_errors(request, filters),
        "tools": tool_rows,
        "outcome_totals": [sum(tool[outcome] for tool in tool_rows) for outcome in outcomes.OUTCOMES],
        "speed_totals": [sum(counts) for counts in zip(*(tool["speeds"] for tool in tool_rows), strict=True)],
        "tools_sql": tools,
        "sort": sort,
    }


def _api_errors(request: PageRequest, filters: Filters) -> PageData:
    span = timeline(filters, *outcomes.first_and_last_api_error(request.db, filters))
    errors = outcomes.api_errors(span.unit, filters)
    error_rows = errors.rows(request.db)
    amounts = [Amount(row[span.unit], text.one_line(row["error"]), row["errors"]) for row in error_rows]
    worst_days = outcomes.worst_day_of_api_errors(filters).rows(request.db)
    return {
        "worst_day": worst_days[0] if worst_days else None,
        "unit": span.unit,
        "errors": _by_kind(error_rows),
        "errors_sql": errors,
        "chart": span.chart(amounts, request.links, formatting.number, finest_step=1, known_series=()),
    }


def _calls_by_speed(tool: AnyRow) -> list[int]:
    """Return how many calls took under 1 s, 1 to 10 s, 10 to 60 s, and longer."""
    running_totals = [0, tool["under_1s"], tool["under_10s"], tool["under_60s"], tool["timed"]]
    return [more - fewer for fewer, more in pairwise(running_totals)]


def _by_kind(rows: list[AnyRow]) -> list[AnyRow]:
    """Add up the errors of all periods by kind, the most common first."""
    errors: Counter[str] = Counter()
    gave_up: Counter[str] = Counter()
    for row in rows:
        errors[row["error"]] += row["errors"]
        gave_up[row["error"]] += row["gave_up"]
    return [{"error": kind, "errors": count, "gave_up": gave_up[kind]} for kind, count in errors.most_common()]
