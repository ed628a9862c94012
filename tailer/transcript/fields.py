"""Read JSON values by type. Nothing here raises: a value of the wrong type is treated as absent."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
MAX_COUNT = 2**40  # Far above any real count, and millions of them still sum within 64 bits.

# A time that matches is valid in any month, so it needs no parsing. The 29th to the 31st are parsed.
_PLAINLY_UTC = re.compile(
    r"2\d\d\d-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d\d\dZ", re.ASCII
).fullmatch
_COUNT_AS_TEXT = re.compile(r"\s*(\d{1,20})(?:\.0)?\s*", re.ASCII).fullmatch  # Not "1.000", which may be a thousand.


def string(value: object) -> str | None:
    return value if type(value) is str else None


def storable(value: object) -> str | None:
    """Return a string with its NULs replaced, because SQLite's `LIKE` and `length` stop at a NUL."""
    return value.replace("\0", "\ufffd") if type(value) is str else None


def flag(value: object) -> bool | None:
    return value if type(value) is bool else None


def count(value: object) -> int | None:
    if type(value) is float and value.is_integer():  # In JSON, 12.0 and 12 are the same number.
        value = int(value)
    elif type(value) is str and (digits := _COUNT_AS_TEXT(value)):  # Some gateways write counts as text.
        value = int(digits[1])
    return value if type(value) is int and 0 <= value < MAX_COUNT else None


def number(value: object) -> float | None:
    if type(value) is float or type(value) is int:
        return float(value) if 0 <= value < MAX_COUNT else None
    return None


def mapping(value: object) -> Json:
    return value if type(value) is dict else {}


def moment(value: object) -> datetime | None:
    """Return a UTC time from epoch milliseconds or ISO text. Text without a zone is read as UTC."""
    try:
        if type(value) is str:
            parsed = datetime.fromisoformat(value)
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        if type(value) is int or type(value) is float:
            return EPOCH + value * MILLISECOND
    except (ValueError, OverflowError):
        pass
    return None


def milliseconds(value: object) -> int | None:
    time = moment(value)
    return None if time is None else (time - EPOCH) // MILLISECOND


def utc_text(value: object) -> str | None:
    """Return a time in the form `2026-09-01T12:00:00.000Z`, which sorts correctly as text."""
    if type(value) is str and _PLAINLY_UTC(value):
        return value
    time = moment(value)
    return None if time is None else time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
