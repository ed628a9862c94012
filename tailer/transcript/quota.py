"""Read the account's limits from the status line's input, the lines that it keeps, and a refusal. No I/O."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from tailer.system.times import utc_text
from tailer.transcript.fields import Json, mapping, number, storable, string

FIVE_HOUR, SEVEN_DAY = "five_hour", "seven_day"
KEY = "key"  # The credential of requests that count against no limit.
MOST_LIMITS = 20

_FURTHEST_RESET = 400 * 86_400  # Seconds.
_HIGHEST_PERCENTAGE = 1000  # The request that fills a limit can take it past 100.
_DECIMALS = 6  # Claude Code multiplies a share by 100, which can make 57 into 56.99999999999999.
_is_name = re.compile(r"[\w-]{1,64}", re.ASCII).fullmatch


class QuotaReading(NamedTuple):
    """A line of the quota file has these keys. Times are UTC text."""

    timestamp: str
    name: str
    used_percentage: float
    resets_at: str | None
    account: str | None = None  # The config folder of the client.


def in_status_input(status_input: Json, now: datetime, account: str) -> Iterator[QuotaReading]:
    """Yield the limits that are valid. An idle session keeps reporting a limit that has since reset, which is not."""
    for name, limit in list(mapping(status_input.get("rate_limits")).items())[:MOST_LIMITS]:
        resets_at = number(mapping(limit).get("resets_at"))
        if resets_at is not None and not 0 < resets_at - now.timestamp() < _FURTHEST_RESET:
            continue
        times = {"timestamp": now.isoformat(), "resets_at": resets_at and 1000 * resets_at}
        if reading := in_record(mapping(limit) | times | {"name": name, "account": account}):
            yield reading


def in_refusal(record: Json, account: str | None) -> QuotaReading | None:
    """Return the limit that refused a request, given the line of a transcript that reports it."""
    limit = mapping(record.get("quotaLimits"))
    resets_at = number(limit.get("resetsAt"))
    if limit.get("status") != "rejected" or not resets_at:
        return None
    fields = {"name": limit.get("rateLimitType"), "used_percentage": 100, "resets_at": 1000 * resets_at}
    return in_record(fields | {"timestamp": record.get("timestamp"), "account": account})


def in_record(record: Json) -> QuotaReading | None:
    """Return the reading in a line of the quota file, or None if it is not valid.

    Some versions of Claude Code give the time of the reset in place of the percentage (anthropics/claude-code#52326).
    """
    timestamp, name = utc_text(record.get("timestamp")), string(record.get("name")) or ""
    percentage = number(record.get("used_percentage"))
    if not timestamp or not _is_name(name) or percentage is None or percentage > _HIGHEST_PERCENTAGE:
        return None
    resets_at, account = utc_text(record.get("resets_at")), storable(record.get("account"))
    return QuotaReading(timestamp, name, round(percentage, _DECIMALS), resets_at, account)
