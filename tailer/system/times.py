"""Convert between the three forms of a time: text, milliseconds and `datetime`. What is no time gives None."""

import re
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# A time that matches is valid in any month, so it needs no parsing. The 29th to the 31st are parsed.
_PLAINLY_UTC = re.compile(
    r"2\d\d\d-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d\d\dZ", re.ASCII
).fullmatch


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
