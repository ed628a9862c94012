"""Build the SQL that turns a UTC time into its hour, day, week or month."""

import sqlite3
from datetime import datetime, tzinfo
from functools import cache

_LABELS = {
    "hour": "strftime('%Y-%m-%dT%H:00', {time}, {to_zone})",
    "day": "date({time}, {to_zone})",
    "week": "date({time}, {to_zone}, '-6 days', 'weekday 1')",
    "month": "strftime('%Y-%m', {time}, {to_zone})",
}
UNITS = tuple(_LABELS)


def label(unit: str, column: str, zone: tzinfo | None = None) -> str:
    """Return the SQL expression for the period of a time column.

    SQLite knows only local time. For another zone, call `register_utc_offset` first.
    """
    return _LABELS[unit].format(time=column, to_zone="'localtime'" if zone is None else f"utc_offset({column})")


def register_utc_offset(db: sqlite3.Connection, zone: tzinfo | None) -> None:
    """Add the SQL function `utc_offset(time)`, which returns text such as `+05:30`."""

    @cache
    def utc_offset(time: str | None) -> str | None:
        moment = in_zone(time, zone)
        return moment.isoformat(timespec="minutes")[len("2026-09-01T12:00") :] if moment else None

    db.create_function("utc_offset", 1, utc_offset, deterministic=True)


def in_zone(time: str | None, zone: tzinfo | None) -> datetime | None:
    try:
        return datetime.fromisoformat(time or "").astimezone(zone)
    except (ValueError, OverflowError, OSError):  # The time is missing, or is outside the system's range.
        return None
