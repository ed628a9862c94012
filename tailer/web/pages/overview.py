"""Show what is happening now, and where the money went."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from tailer.display import formatting, live, text, wording
from tailer.reports import ResultRow, now, quota, sessions, spending, usage, windows
from tailer.reports.filters import Filters
from tailer.reports.statement import Statement
from tailer.transcript.fields import milliseconds
from tailer.transcript.projects import last_part
from tailer.web.request import PageRequest
from tailer.web.timeline import Amount, timeline

RANKING_LENGTH = 8
STACKS = {"model": "Model", "project": "Project", "class": "Token class"}

_LEFT_OUT = ("unlogged_cost_usd", "unlogged_tokens", "unpriced_requests")


def page(request: PageRequest) -> ResultRow:
    filters, form = request.filters()
    if not filters:
        return form
    figures = totals(request.db, filters)
    is_any_left_out = any(figures["total"][name] for name in _LEFT_OUT)
    left_out = usage.split(["model"], filters, _LEFT_OUT)
    rankings = {
        name: usage.most_expensive(name, filters, RANKING_LENGTH) for name in ("project", "session", "skill", "mcp")
    }
    return {
        **form,
        **now_fragment(request),
        **_cost_over_time(request, filters),
        **figures,
        "left_out": left_out.rows(request.db) if is_any_left_out else [],
        "left_out_sql": left_out,
        "most_expensive": {name: ranking.rows(request.db) for name, ranking in rankings.items()},
        "most_expensive_sql": rankings,
    }


def now_fragment(request: PageRequest) -> ResultRow:
    """Return the open window, the limits and the active sessions. The filters do not apply to them."""
    moment = datetime.now(UTC)
    overview = now.overview(request.db, moment)
    window_start = milliseconds(overview["window"]["started_at"]) if overview["window"] else None
    shown = live.worth_showing(overview["sessions"])
    return {
        "now": overview | {"sessions": shown},
        "window_sql": usage.in_all(spending.window_from(window_start)) if window_start else None,
        "today_sql": usage.in_all(spending.day_of(moment)),
        "active_sql": sessions.listing_of([session["session_id"] for session in shown]),
        "quota_sql": quota.listing(moment),
        "window_seconds": windows.LENGTH // 1000,
        "active_for": sessions.ACTIVE_FOR.total_seconds(),
    }


def _cost_over_time(request: PageRequest, filters: Filters) -> ResultRow:
    stack = request.choice("stack", STACKS)
    span = timeline(filters, *usage.first_and_last(request.db, filters))
    if stack == "class":
        statement, amounts = _by_token_class(request, filters, span.unit)
    else:
        statement, amounts = _by_grouping(request, filters, span.unit, stack)
    return {
        "stack": stack,
        "stacks": STACKS,
        "unit": span.unit,
        "chart": span.chart(amounts, request.links, formatting.dollars, finest_step=0.01),
        "chart_sql": statement,
    }


def _by_token_class(request: PageRequest, filters: Filters, unit: str) -> tuple[Statement, list[Amount]]:
    statement = usage.split([unit], filters, usage.CLASS_COSTS)
    return statement, [
        Amount(row[unit], wording.TOKEN_CLASSES[name], row[f"{name}_cost_usd"])
        for row in statement.rows(request.db)
        for name in usage.TOKEN_CLASSES
    ]


def _by_grouping(request: PageRequest, filters: Filters, unit: str, grouping: str) -> tuple[Statement, list[Amount]]:
    statement = usage.split([unit, grouping], filters, ["cost_usd"])
    rows = statement.rows(request.db)
    shorten = last_part if grouping == "project" else formatting.model_name
    names = _distinct_names({row[grouping] or "" for row in rows}, shorten)
    return statement, [Amount(row[unit], names[row[grouping] or ""], row["cost_usd"]) for row in rows]


def _distinct_names(labels: set[str], shorten: Callable[[str], str]) -> dict[str, str]:
    """Map each label to its short form. A label stays whole if another has the same short form."""
    uses = Counter(map(shorten, labels))
    return {
        label: text.one_line(shorten(label) if uses[shorten(label)] == 1 else label) or "(none)" for label in labels
    }


def totals(db: sqlite3.Connection, filters: Filters, more_sums: Sequence[str] = ()) -> ResultRow:
    """Return the four figures at the top of the overview and of a session. `more_sums` are read in the same query."""
    total_sql = usage.in_all(filters, (*usage.SUMS, *more_sums, "cache_hit_rate"))
    rewrites_sql = usage.cache_rewrites(filters)
    sums = total_sql.row(db)
    return {
        "total": sums | usage.total([sums]),
        "total_sql": total_sql,
        "rewrites": rewrites_sql.row(db),
        "rewrites_sql": rewrites_sql,
    }
