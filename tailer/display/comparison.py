"""Describe a comparison of two periods, for `usage --compare` and the web page."""

from tailer.display import formatting
from tailer.reports.filters import Days
from tailer.reports.usage.rows import Change, lacks_a_price


def days(period: Days) -> str:
    return str(period.first) if period.first == period.last else f"{period.first} to {period.last}"


def previous_cost(row: Change) -> str:
    return formatting.dollars(row["previous_total_cost_usd"], _unpriced_before(row))


def change(row: Change) -> str:
    """Format the change in dollars, with its sign. A `?` follows if either cost lacks some price."""
    if row["change_usd"] is None:
        return formatting.dollars(None)
    rounded = round(row["change_usd"], 2)
    sign = "+" if rounded > 0 else "-" if rounded < 0 else ""
    return sign + formatting.dollars(abs(rounded)) + _doubt(row)


def change_in_percent(row: Change) -> str:
    """Format the change as a share of the previous cost. A group that had no usage before is "new"."""
    if row["change_ratio"] is None:
        has_usage = row["requests"] or row["unlogged_tokens"]
        return "new" if has_usage and not row["previous_requests"] and row["previous_total_cost_usd"] == 0 else ""
    return f"{row['change_ratio']:+z,.0%}{_doubt(row)}"


def _unpriced_before(row: Change) -> int:
    return row["previous_unpriced_requests"] + row["previous_unpriced_unlogged_tokens"]


def _doubt(row: Change) -> str:
    return "?" if lacks_a_price(row) or _unpriced_before(row) else ""
