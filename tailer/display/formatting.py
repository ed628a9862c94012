"""Format numbers, money, times and names for people to read."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tailer.reports.usage.rows import Cost, lacks_a_price


def compact(number: float, units: str = "kMGT", suffix: str = "") -> str:
    """Format a number with at most four digits, such as 999, 12.3k or 153.3M."""
    for unit in ("", *units):
        if number < 999.95 or unit == units[-1]:
            break
        number /= 1000
    return f"{number:.{1 if unit else 0}f}{' ' if suffix else ''}{unit}{suffix}"


def size(number: int) -> str:
    return compact(number, suffix="B")


def tokens(number: int) -> str:
    return compact(number, "kMB")


def dollars(cost: float | None, unpriced: int = 0) -> str:
    """Format a cost. A `+` marks a sum that leaves out unpriced usage, and `?` an unknown cost."""
    return "?" if cost is None else f"${cost:,.2f}{'+' if unpriced else ''}"


def duration(seconds: float) -> str:
    """Format a duration in at most two units, such as 40s, 12m, 3h 05m or 9d 4h."""
    seconds = max(0, int(seconds))
    minutes = seconds // 60
    hours = minutes // 60
    if hours >= 24:
        return f"{hours // 24}d {hours % 24}h"
    if hours:
        return f"{hours}h {minutes % 60:02}m"
    return f"{minutes}m" if minutes else f"{seconds}s"


def hours(seconds: float) -> str:
    """Format time that was worked. It has no days, since a day of work is not 24 hours."""
    return duration(seconds) if seconds < 3600 else f"{seconds // 3600:,.0f}h {seconds % 3600 // 60:02.0f}m"


def milliseconds(count: float) -> str:
    if count < 1000:
        return f"{count:.0f} ms"
    return f"{count / 1000:.1f} s" if count < 60_000 else duration(count / 1000)


def since(timestamp: str) -> str:
    return duration(time.time() - datetime.fromisoformat(timestamp).timestamp())


def ago(timestamp: str) -> str:
    return f"{since(timestamp)} ago"


def as_of(caught_up_at: str | None) -> str:
    return f"as of {ago(caught_up_at) if caught_up_at else 'the last sync'}"


def cost_of(row: Cost) -> str:
    """Format the total cost. Unlogged usage belongs to no turn or subagent, so those have only `cost_usd`."""
    figures: Mapping[str, Any] = row
    return dollars(figures["total_cost_usd" if "total_cost_usd" in row else "cost_usd"], lacks_a_price(row))


def model_name(model: str | None) -> str:
    return (model or "").removeprefix("claude-")


def number(count: float) -> str:
    return f"{count:,.0f}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    """Format a number with its noun, such as "1 file" or "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return "once" if number == 1 else f"{number:,} times"


def local_time(timestamp: str | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
    """Format a UTC timestamp in local time. A missing or invalid one gives an empty text."""
    try:
        return datetime.fromisoformat(timestamp or "").astimezone().strftime(pattern)
    except (ValueError, OverflowError, OSError):
        return ""


def day_and_time(timestamp: str) -> str:
    """Format a near time, such as "at 14:30" for today, or else "on Thu 31 Dec at 14:30"."""
    is_today = local_time(timestamp, "%Y-%m-%d") == time.strftime("%Y-%m-%d")
    return local_time(timestamp, "at %H:%M" if is_today else "on %a %d %b at %H:%M")


def masked(secret: str) -> str:
    """Show enough of a secret to tell it from another, and at most a fifth of it."""
    shown = min(4, len(secret) // 10)
    return f"{secret[:shown]}…{secret[len(secret) - shown :]}, {counted(len(secret), 'character')}"
