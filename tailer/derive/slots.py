"""The units of time that sums are kept in."""

SLOT_MS = 300_000  # The unit of the `slot` columns. Every window, and every day in any zone, begins on one.
HOUR_MS = 3_600_000
SLOTS_IN_HOUR = HOUR_MS // SLOT_MS
NO_HOUR = -(10**9)  # Hours count from the epoch. This one, long before any date, holds the rows that have no time.
START_OF_SLOT = f"strftime('%Y-%m-%dT%H:%M:%fZ', {{slot}} * {SLOT_MS // 1000}, 'unixepoch')"  # SQL.


def slot_of(time_ms: int | None) -> int | None:
    return None if time_ms is None else time_ms // SLOT_MS
