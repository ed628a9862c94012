"""Describe a comparison of two periods, for `usage --compare` and the web page."""

from tailer.display import formatting
from tailer.reports.filters import Days
from tailer.reports.usage.rows import Change


def days(period: Days) -> str:
    return str(period.first) if period.first == period.last else f"{period.first} to {period.last}"


def previous_cost(row: Change) -> str:
    unpriced = row["previous_unpriced_requests"] + row["previous_unpriced_unlogged_tokens"]
    return formatting.dollars(row["previous_total_cost_usd"], unpriced)


def change(row: Change) -> str:
    """Format the change in dollars, with its sign."""
    if row["change_usd"] is None:
        return formatting.dollars(None)
    rounded = round(row["change_usd"], 2)
    sign = "+" if rounded > 0 else "-" if rounded < 0 else ""
    return sign + formatting.dollars(abs(rounded))


def change_in_percent(row: Change) -> str:
    """Format the change as a share of the previous cost. A group that had no request before is "new"."""
    if row["change_ratio"] is None:
        return "new" if row["requests"] and not row["previous_requests"] else ""
    return f"{row['change_ratio']:+z,.0%}"
