"""Append the account's limits to a file beside the database. The daemon reads that file like a transcript.

Only the status line is told the limits, and it must not write to the database.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tailer.sources.layout import quota_file_of
from tailer.transcript import quota
from tailer.transcript.fields import mapping
from tailer.transcript.quota import QuotaReading

RECENT_BYTES = 8192  # About 60 readings.


def append_changes(db: Path, readings: Sequence[QuotaReading], requested_at: str | None) -> None:
    """Append the readings that are news. `requested_at` is the time of the session's last request, if it is known."""
    db.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(quota_file_of(db), "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - RECENT_BYTES))
        end = file.read()
        recent = _readings_in(end)
        lines = [json.dumps(each._asdict()) + "\n" for each in readings if _is_news(each, recent, requested_at)]
        if lines:
            is_torn = end and not end.endswith(b"\n")  # As after a full disk.
            # One write, so that the lines of several status lines cannot mix.
            file.write("".join(["\n", *lines] if is_torn else lines).encode())


def _is_news(reading: QuotaReading, recent: Sequence[QuotaReading], requested_at: str | None) -> bool:
    """Return whether the limit has changed.

    Each session keeps reporting the values that came with its own last response. So a value that is lower than the
    last one, or was seen before, counts only if this session has made a request since then.
    """
    earlier = [each for each in recent if each.name == reading.name]
    if not earlier:
        return True
    last = earlier[-1]
    if requested_at and requested_at > last.timestamp:
        return _value(reading) != _value(last)
    if _value(reading) in map(_value, earlier):
        return False
    return requested_at is None or _value(reading) > _value(last)


def _value(reading: QuotaReading) -> tuple[str, float]:
    return reading.resets_at or "", reading.used_percentage


def _readings_in(data: bytes) -> list[QuotaReading]:
    readings = []
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):  # The first line may be cut.
            readings.append(quota.in_record(mapping(json.loads(line))))
    return list(filter(None, readings))
