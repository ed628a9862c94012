"""Dates as people type them. No I/O."""

import calendar
import re
from datetime import date, timedelta
from typing import NamedTuple

from tailer.errors import TailerError

SPELLINGS = "2026-09-01, 2026-09, today, yesterday or 7d"
_EARLIEST, _LATEST = date(2, 1, 1), date(9998, 1, 1)  # Any zone can convert these.

_DAYS_AGO = re.compile(r"(\d{1,5})[dD]", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", re.ASCII)


class Days(NamedTuple):
    first: date
    last: date


def days_named(text: str, today: date) -> Days:
    """One day, or all of a month."""
    try:
        first, last = _parse(text.strip(), today)
    except ValueError:
        raise TailerError(f"{text!r} is not a date like {SPELLINGS}") from None
    return Days(_in_range(first), _in_range(last))


def _parse(text: str, today: date) -> Days:
    if ago := _DAYS_AGO.fullmatch({"today": "0d", "yesterday": "1d"}.get(text.lower(), text)):
        day = today - timedelta(int(ago[1]))
    elif parts := _YEAR_FIRST.fullmatch(text):
        year, month = int(parts[1]), int(parts[2])
        if not parts[3]:
            _, length = calendar.monthrange(year, month)
            return Days(date(year, month, 1), date(year, month, length))
        day = date(year, month, int(parts[3]))
    else:
        day = date.fromisoformat(text)
    return Days(day, day)


def _in_range(day: date) -> date:
    return min(max(day, _EARLIEST), _LATEST)
