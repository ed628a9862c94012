"""Compare the cost of a period with that of the period before it."""

import calendar
import sqlite3
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.reports.filters import Days, Filters, counts_from_today, days_named, whole_days
from tailer.reports.usage import totals
from tailer.reports.usage.rows import Change, Group, Sums

EARLIEST_YEAR = 1000  # Python has no dates before the year 1, and the period before needs room.
CHANGES = tuple(name for name in Change.__annotations__ if name not in totals.SUMS)
_DAY = timedelta(1)


class Periods(NamedTuple):
    current: Days
    previous: Days


class Comparison(NamedTuple):
    total: Change
    groups: list[Group[Change]]  # The largest change comes first, whether it is up or down.


def periods_for(since: str | None, until: str | None, today: date) -> Periods:
    """Return the period that the dates name, and the one before it. With no dates, the period is this month so far.

    Whole months are compared with whole months, and a month so far with the same days of the month before. Any other
    period is compared with as many days just before it.
    """
    if since is None and until is not None:
        raise TailerError("a comparison needs a first date too")
    since = since or f"{today:%Y-%m}"
    current = Days(days_named(since, today).first, today if until is None else days_named(until, today).last)
    if current.first > current.last:
        raise TailerError(f"the period would begin on {current.first}, after it ends on {current.last}")
    if current.first.year - (current.last.year - current.first.year) < EARLIEST_YEAR:
        raise TailerError("the period is too long or too early to have one before it")

    # `today` and `6d` mean a number of days, even if they happen to begin a month.
    is_by_months = current.first.day == 1 and not counts_from_today(since)
    if is_by_months and (until is None or _ends_a_month(current.last)):
        return Periods(current, _months_before(current))
    length = current.last - current.first + _DAY
    return Periods(current, Days(current.first - length, current.first - _DAY))


def compare(db: sqlite3.Connection, by: Sequence[str], filters: Filters, periods: Periods) -> Comparison:
    """Return each group that has usage in either period. The periods replace the dates of the filters."""
    current, previous = (totals.grouped(db, by, during(days, filters)) for days in periods)
    current_of, previous_of = (
        {tuple(group.labels.items()): group.figures for group in groups} for groups in (current, previous)
    )
    nothing = totals.total([])
    groups = [
        Group(dict(labels), _beside(current_of.get(labels, nothing), previous_of.get(labels, nothing)))
        for labels in current_of | previous_of
    ]
    return Comparison(
        total=_beside(totals.total(list(current_of.values())), totals.total(list(previous_of.values()))),
        groups=sorted(groups, key=lambda group: -abs(group.figures["change_usd"] or 0)),
    )


def during(days: Days, filters: Filters) -> Filters:
    """Return the filters with their dates replaced by these days."""
    dates = whole_days(days.first, days.last, filters.zone)
    return filters._replace(start_ms=dates.start_ms, stop_ms=dates.stop_ms)


def _beside(current: Sums, previous: Sums) -> Change:
    cost, previous_cost = current["total_cost_usd"], previous["total_cost_usd"]
    change = None if cost is None or previous_cost is None else cost - previous_cost
    return {
        **current,
        "previous_requests": previous["requests"],
        "previous_unpriced_requests": previous["unpriced_requests"],
        "previous_cost_usd": previous["cost_usd"],
        "change_usd": change,
        "change_ratio": change / previous_cost if change is not None and previous_cost else None,
        "previous_total_cost_usd": previous_cost,
        "previous_unpriced_unlogged_tokens": previous["unpriced_unlogged_tokens"],
    }


def _ends_a_month(day: date) -> bool:
    return (day + _DAY).day == 1


def _months_before(days: Days) -> Days:
    """Move the days back by as many months as they touch."""
    months = 12 * (days.last.year - days.first.year) + days.last.month - days.first.month + 1
    last = days.first - _DAY if _ends_a_month(days.last) else _months_earlier(days.last, months)
    return Days(_months_earlier(days.first, months), last)


def _months_earlier(day: date, months: int) -> date:
    year, months_into_year = divmod(12 * day.year + day.month - 1 - months, 12)
    _, length = calendar.monthrange(year, months_into_year + 1)
    return date(year, months_into_year + 1, min(day.day, length))
