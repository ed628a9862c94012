"""Show the outcomes and durations of tool calls, and the API errors."""

from collections import Counter

from tailer.display import formatting, text
from tailer.reports import ResultRow, outcomes, usage
from tailer.web.request import PageRequest
from tailer.web.timeline import Amount, timeline


def page(request: PageRequest) -> ResultRow:
    filters, form = request.filters()
    if not filters:
        return form
    sort = request.sort(outcomes.SORTS)
    tools = outcomes.by_tool(filters, sort.order_by)
    span = timeline(filters, *usage.first_and_last(request.db, filters))
    errors = outcomes.api_errors(span.unit, filters)
    error_rows = errors.rows(request.db)
    amounts = [Amount(row[span.unit], text.one_line(row["error"]), row["errors"]) for row in error_rows]
    return form | {
        "tools": tools.rows(request.db),
        "tools_sql": tools,
        "sort": sort,
        "unit": span.unit,
        "errors": _by_kind(error_rows),
        "errors_sql": errors,
        "chart": span.chart(amounts, request.links, formatting.number, finest_step=1, known_series=()),
    }


def _by_kind(rows: list[ResultRow]) -> list[ResultRow]:
    """Add up the errors of all periods by kind, the most common first."""
    errors: Counter[str] = Counter()
    gave_up: Counter[str] = Counter()
    for row in rows:
        errors[row["error"]] += row["errors"]
        gave_up[row["error"]] += row["gave_up"]
    return [{"error": kind, "errors": count, "gave_up": gave_up[kind]} for kind, count in errors.most_common()]
