"""What is happening now, and where the money went."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime

from tailer.display import formatting, text, wording
from tailer.reports import ResultRow, now, sessions, usage, windows
from tailer.reports.selection import Selection
from tailer.reports.statement import Statement
from tailer.transcript.fields import milliseconds
from tailer.transcript.projects import last_part
from tailer.web.pages.totals import totals
from tailer.web.timeline import Amount, timeline
from tailer.web.visit import Visit

DEAREST = 8
STACKS = {"model": "Model", "project": "Project", "class": "Token class"}

_LEFT_OUT = ("unlogged_cost_usd", "unlogged_tokens", "unpriced_requests")


def page(visit: Visit) -> ResultRow:
    selection, form = visit.filtered()
    if not selection:
        return form
    figures = totals(visit.db, selection)
    is_any_left_out = any(figures["total"][name] for name in _LEFT_OUT)
    left_out = usage.split(["model"], selection, _LEFT_OUT)
    rankings = {name: usage.dearest(name, selection, DEAREST) for name in ("project", "session", "skill", "mcp")}
    return {
        **form,
        **now_part(visit),
        **_cost_over_time(visit, selection),
        **figures,
        "left_out": left_out.rows(visit.db) if is_any_left_out else [],
        "left_out_sql": left_out,
        "dearest": {name: ranking.rows(visit.db) for name, ranking in rankings.items()},
        "dearest_sql": rankings,
    }


def now_part(visit: Visit) -> ResultRow:
    """The filters do not apply: a window is the whole account's."""
    moment = datetime.now(UTC)
    overview = now.overview(visit.db, moment)
    window_start = milliseconds(overview["window"]["started_at"]) if overview["window"] else None
    return {
        "now": overview,
        "window_sql": usage.in_all(now.window_from(window_start)) if window_start else None,
        "today_sql": usage.in_all(now.day_of(moment)),
        "active_sql": sessions.active_listing(moment),
        "window_seconds": windows.LENGTH // 1000,
        "active_for": sessions.ACTIVE_FOR.total_seconds(),
    }


def _cost_over_time(visit: Visit, selection: Selection) -> ResultRow:
    stack = visit.choice("stack", STACKS)
    span = timeline(selection, *usage.first_and_last(visit.db, selection))
    if stack == "class":
        statement, amounts = _by_token_class(visit, selection, span.unit)
    else:
        statement, amounts = _by_grouping(visit, selection, span.unit, stack)
    return {
        "stack": stack,
        "stacks": STACKS,
        "unit": span.unit,
        "chart": span.chart(amounts, visit.links, formatting.dollars, finest_step=0.01),
        "chart_sql": statement,
    }


def _by_token_class(visit: Visit, selection: Selection, unit: str) -> tuple[Statement, list[Amount]]:
    statement = usage.split([unit], selection, usage.CLASS_COSTS)
    return statement, [
        Amount(row[unit], wording.TOKEN_CLASSES[name], row[f"{name}_cost_usd"])
        for row in statement.rows(visit.db)
        for name in usage.TOKEN_CLASSES
    ]


def _by_grouping(visit: Visit, selection: Selection, unit: str, grouping: str) -> tuple[Statement, list[Amount]]:
    statement = usage.split([unit, grouping], selection, ["cost_usd"])
    rows = statement.rows(visit.db)
    shorten = last_part if grouping == "project" else formatting.model_name
    names = _distinct_names({row[grouping] or "" for row in rows}, shorten)
    return statement, [Amount(row[unit], names[row[grouping] or ""], row["cost_usd"]) for row in rows]


def _distinct_names(labels: set[str], shorten: Callable[[str], str]) -> dict[str, str]:
    """A label stays whole where its short form would also be another's."""
    uses = Counter(map(shorten, labels))
    return {
        label: text.one_line(shorten(label) if uses[shorten(label)] == 1 else label) or "(none)" for label in labels
    }
