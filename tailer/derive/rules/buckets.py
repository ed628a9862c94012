"""The units of time in which sums are kept."""

BUCKET_MS = 300_000  # Five minutes. Every usage window, and every day in any time zone, begins at the start of one.
HOUR_MS = 3_600_000
BUCKETS_IN_HOUR = HOUR_MS // BUCKET_MS
NO_HOUR = -(10**9)  # Hours count from the epoch. This one, long before any date, holds the rows that have no time.
START_OF_BUCKET = f"strftime('%Y-%m-%dT%H:%M:%fZ', {{bucket}} * {BUCKET_MS // 1000}, 'unixepoch')"  # SQL.


def bucket_of(time_ms: int | None) -> int | None:
    return None if time_ms is None else time_ms // BUCKET_MS
