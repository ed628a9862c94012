"""How the tools fared, and the API's errors."""

from collections import Counter
from functools import partial

from tailer.display import formatting, text
from tailer.reports import ResultRow, outcomes, usage
from tailer.web.timeline import Amount, timeline
from tailer.web.visit import Visit


def page(visit: Visit) -> ResultRow:
    selection, form = visit.filtered()
    if not selection:
        return form
    tools = outcomes.by_tool(selection)
    span = timeline(selection, *usage.first_and_last(visit.db, selection))
    errors = outcomes.api_errors(span.unit, selection)
    error_rows = errors.rows(visit.db)
    amounts = [Amount(row[span.unit], text.one_line(row["error"])[:60], row["errors"]) for row in error_rows]
    return form | {
        "tools": tools.rows(visit.db),
        "tools_sql": tools,
        "calls_sql": partial(outcomes.calls_that_ended, selection=selection),
        "unit": span.unit,
        "errors": _by_kind(error_rows),
        "errors_sql": errors,
        "chart": span.chart(amounts, visit.links, formatting.number, finest_step=1),
    }


def _by_kind(rows: list[ResultRow]) -> list[ResultRow]:
    """The chart's rows, added up over time. The commonest comes first."""
    errors: Counter[str] = Counter()
    gave_up: Counter[str] = Counter()
    for row in rows:
        errors[row["error"]] += row["errors"]
        gave_up[row["error"]] += row["gave_up"]
    return [{"error": kind, "errors": count, "gave_up": gave_up[kind]} for kind, count in errors.most_common()]
