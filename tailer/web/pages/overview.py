"""Show what is happening now, and where the money went."""

import sqlite3
from collections import Counter
from datetime import UTC, date, datetime

from tailer.display import formatting, text, wording
from tailer.errors import TailerError
from tailer.reports.filters import Filters, days_named
from tailer.reports.labels import NO_LABEL
from tailer.reports.live import now, quota
from tailer.reports.sessions import listing
from tailer.reports.usage import comparison, spending, totals, windows
from tailer.reports.usage.rows import Sums
from tailer.system.times import milliseconds
from tailer.web.request import PageData, PageRequest
from tailer.web.timeline import Amount, timeline

RANKING_LENGTH = 8
MOST_MOVERS = 5
STACKS = {"model": "Model", "project": "Project", "class": "Token class"}

_LEFT_OUT = ("unlogged_cost_usd", "unlogged_tokens", "unpriced_requests", "unpriced_unlogged_tokens")


def page(request: PageRequest) -> PageData:
    filters, form = request.filters()
    if not filters:
        return form | now_fragment(request)
    figures = top_figures(request.db, filters)
    model_names = _model_names(totals.all_models(request.db))
    is_any_left_out = any(figures["total"][name] for name in _LEFT_OUT)
    left_out = totals.split(["model"], filters, _LEFT_OUT)
    rankings = {
        name: totals.most_expensive(name, filters, RANKING_LENGTH) for name in ("project", "session", "skill", "mcp")
    }
    return {
        **form,
        **now_fragment(request),
        **_cost_over_time(request, filters, model_names),
        "model_names": model_names,
        **figures,
        **_compared(request, filters),
        "months": {month: _spent_in(request, filters, month) for month in (form["this_month"], form["last_month"])},
        "left_out": left_out.rows(request.db) if is_any_left_out else [],
        "left_out_sql": left_out,
        "most_expensive": {name: ranking.rows(request.db) for name, ranking in rankings.items()},
        "most_expensive_sql": rankings,
    }


def now_fragment(request: PageRequest) -> PageData:
    """Return the open window, the limits and the active sessions. The filters do not apply to them."""
    moment = datetime.now(UTC)
    overview = now.overview(request.db, moment)
    window_start = milliseconds(overview["window"]["started_at"]) if overview["window"] else None
    return {
        "project_names": request.project_names,
        "now": overview,
        "window_sql": window_start and totals.in_all(spending.usage_of_window(request.db, window_start).filters),
        "today_sql": totals.in_all(spending.day_of(moment)),
        "active_sql": listing.query_of([session["session_id"] for session in overview["sessions"]]),
        "quota_sql": quota.listing(moment),
        "window_seconds": windows.LENGTH // 1000,
        "active_for": listing.ACTIVE_FOR.total_seconds(),
    }


def _compared(request: PageRequest, filters: Filters) -> PageData:
    """Return the change from the period before, with the projects and the models that moved most."""
    try:
        periods = comparison.periods_for(request.text("since"), request.text("until"), date.today())
    except TailerError as error:
        return {"why_not_compared": str(error)}
    compared = {name: comparison.compare(request.db, [name], filters, periods) for name in ("project", "model")}
    current, previous = (comparison.during(days, filters) for days in periods)
    return {
        "periods": periods,
        "is_period_over": periods.current.last < date.today(),
        "change": compared["project"].total,
        "movers": {name: [group.as_row() for group in each.groups[:MOST_MOVERS]] for name, each in compared.items()},
        "current_sql": totals.split(list(compared), current, ["total_cost_usd"]),
        "previous_sql": totals.split(list(compared), previous, ["total_cost_usd"]),
    }


def _spent_in(request: PageRequest, filters: Filters, month: str) -> Sums:
    return totals.spent(request.db, comparison.during(days_named(month, date.today()), filters))


def _cost_over_time(request: PageRequest, filters: Filters, model_names: dict[str, str]) -> PageData:
    stack = request.choice("stack", STACKS)
    span = timeline(filters, *totals.first_and_last(request.db, filters))
    if stack == "class":
        names = wording.PARTS_OF_TOTAL
        statement = totals.split([span.unit], filters, totals.PARTS_OF_TOTAL)
        rows = statement.rows(request.db)
        amounts = [Amount(row[span.unit], names[key], row[f"{key}_cost_usd"]) for row in rows for key in names]
    else:
        names = request.project_names if stack == "project" else model_names
        names = {key: text.one_line(name) for key, name in names.items()}
        statement = totals.split([span.unit, stack], filters, ["total_cost_usd"])
        rows = statement.rows(request.db)
        amounts = [Amount(row[span.unit], names.get(row[stack], NO_LABEL), row["total_cost_usd"]) for row in rows]
    known = list(names.values())
    return {
        "stack": stack,
        "stacks": STACKS,
        "unit": span.unit,
        "chart": span.chart(amounts, request.links, formatting.dollars, finest_step=0.01, known_series=known),
        "chart_sql": statement,
    }


def _model_names(models: list[str]) -> dict[str, str]:
    """Map each model to its short name. A name stays whole if another model has the same short one."""
    short = {model: formatting.model_name(model) for model in models}
    uses = Counter(short.values())
    return {model: name if uses[name] == 1 else model for model, name in short.items()}


def top_figures(db: sqlite3.Connection, filters: Filters) -> PageData:
    """Return the sums at the top of the overview and of a session."""
    total_sql = totals.in_all(filters, (*totals.SUMS, "cache_hit_rate"))
    sums = total_sql.row(db)
    return {
        "total": {**sums, **totals.total([sums])},
        "total_sql": total_sql,
    }
