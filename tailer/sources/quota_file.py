"""Append the account's limits to a file beside the database. The daemon reads that file like a transcript.

Only the status line is told the limits, and it must not write to the database.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from tailer.system.times import MILLISECOND, utc_text
from tailer.transcript import quota
from tailer.transcript.fields import mapping
from tailer.transcript.quota import QuotaReading

RECENT_BYTES = 16384  # About 100 readings.
REPEAT_AFTER = timedelta(minutes=10)  # An unchanged value is then written again, to show that it is not old.


def append_changes(path: Path, readings: Sequence[QuotaReading], requested_at: str | None) -> None:
    """Append the readings that are new. `requested_at` is the time of the session's last request, if it is known."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - RECENT_BYTES))
        end = file.read()
        recent = _readings_in(end)
        new = filter(None, (_to_append(reading, recent, requested_at) for reading in readings))
        lines = [json.dumps(_with_own_time(reading, recent)._asdict()) + "\n" for reading in new]
        if lines:
            is_torn = end and not end.endswith(b"\n")  # As after a full disk.
            # One write, so that the lines of several status lines cannot mix. On Windows, one may rarely be lost.
            file.write("".join(["\n", *lines] if is_torn else lines).encode())


def _to_append(reading: QuotaReading, recent: Sequence[QuotaReading], requested_at: str | None) -> QuotaReading | None:
    """Return the reading with the time at which it was true, or None if it adds nothing.

    A session keeps reporting the values that came with its own last response, however long ago that was.
    """
    earlier = _of_the_same_limit(reading, recent)
    last = max(earlier, key=lambda each: each.timestamp, default=None)
    if requested_at and (not last or requested_at > last.timestamp):
        reading = reading._replace(timestamp=min(requested_at, reading.timestamp))
        return None if last and _repeats_too_soon(reading, last) else reading
    # The session has made no newer request that we know of. But its subagents may have, and those only raise a value.
    is_unseen = _value(reading) not in map(_value, earlier)
    may_be_newer = not last or not requested_at or _value(reading) > _value(last)
    return reading if is_unseen and may_be_newer else None


def _with_own_time(reading: QuotaReading, recent: Sequence[QuotaReading]) -> QuotaReading:
    """Move the reading to the next free millisecond. Only their times say which of two readings is the later one."""
    taken = {each.timestamp for each in _of_the_same_limit(reading, recent)}
    while reading.timestamp in taken:
        later = datetime.fromisoformat(reading.timestamp) + MILLISECOND
        reading = reading._replace(timestamp=utc_text(later.isoformat()) or "")
    return reading


def _of_the_same_limit(reading: QuotaReading, recent: Sequence[QuotaReading]) -> list[QuotaReading]:
    return [each for each in recent if each.account == reading.account and each.name == reading.name]


def _repeats_too_soon(reading: QuotaReading, last: QuotaReading) -> bool:
    elapsed = datetime.fromisoformat(reading.timestamp) - datetime.fromisoformat(last.timestamp)
    return _value(reading) == _value(last) and elapsed < REPEAT_AFTER


def _value(reading: QuotaReading) -> tuple[str, float]:
    return reading.resets_at or "", reading.used_percentage


def _readings_in(data: bytes) -> list[QuotaReading]:
    readings = []
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):  # The first line may be cut.
            readings.append(quota.in_record(mapping(json.loads(line))))
    return list(filter(None, readings))
