"""Read JSON values by type. Nothing here raises: a value of the wrong type is treated as absent."""

import re
from typing import Any

Json = dict[str, Any]

MAX_COUNT = 2**40  # Far above any real count, and millions of them still sum within 64 bits.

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
