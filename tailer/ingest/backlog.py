"""Track the files that have unread bytes, and choose which of them to read next."""

import math
import time
from collections.abc import Iterable

from tailer.store.backfill import Backfill
from tailer.system.times import utc_text

BATCH = 8 * 2**20  # About how much goes into one transaction.
SMALL_BATCH = 2 * 2**20  # The same for live files, and for the first batch of a backfill, which people wait for.
SLACK = 32 * 1024  # This allows for growth since the last `stat`, and limits the number of files in a batch.
LONGEST_BACKOFF = 60.0


class Backlog:
    def __init__(self) -> None:
        self._behind: dict[int, int] = {}  # Bytes to read for each file id.
        self._reading: dict[int, int] = {}  # The same for the files that are being read now.
        self._modified: dict[int, float] = {}  # When each file was last written, until it is read to its end.
        self._live: set[int] = set()
        self._retry_at: dict[int, float] = {}
        self._backoff: dict[int, float] = {}

    def __contains__(self, file_id: int) -> bool:
        return file_id in self._behind or file_id in self._reading or file_id in self._retry_at

    def __bool__(self) -> bool:
        return bool(self._behind or self._reading or self._due())

    def size(self) -> int:
        return sum(self._behind.values())

    def backfill(self) -> Backfill | None:
        """Return how far the backfill has come, or None if no more is left than the next live batch."""
        left = self._modified.keys() - self._backoff.keys()  # A file that keeps failing must not make it last for ever.
        are_only_appends = left <= self._live and self.size() + sum(self._reading.values()) <= SMALL_BATCH
        if not left or are_only_appends:
            return None
        latest = min(max(self._modified.values()), time.time())  # A file's time can be wrong.
        next_minute = 60 * math.ceil(latest / 60)  # Reports show no seconds.
        return Backfill(files_left=len(self._modified), complete_since=utc_text(1000 * next_minute) or "")

    def add(self, file_id: int, behind: int, *, modified: float | None = None, live: bool = False) -> None:
        """Queue a file. A `live` one is being written now, and goes ahead of the backfill until it is caught up.

        The backfill reads the files with the latest `modified` first, and those without one last.
        """
        if file_id not in self._retry_at:
            self._behind[file_id] = max(0, behind)
            if modified is not None:
                self._modified[file_id] = max(0, modified)
            if live:
                self._live.add(file_id)

    def next_batch(self, *, is_small: bool = False) -> dict[int, int]:
        """Return the files that were written last, with a byte budget for each. Call `done` or `failed` for each."""
        for file_id in self._due():
            del self._retry_at[file_id]
            self.add(file_id, 0)
        newest_first = sorted(self._behind, key=lambda file_id: -self._modified.get(file_id, -1))
        # Live files come last here. While a worker has one, its next append waits behind several batches.
        live_last = sorted(newest_first, key=self._live.__contains__)
        return self._fill_batch(live_last, SMALL_BATCH if is_small else BATCH)

    def next_live_batch(self) -> dict[int, int]:
        """Return a batch, like `next_batch`, of the live files that are least behind."""
        return self._fill_batch(sorted(self._live - self._reading.keys(), key=self._behind.__getitem__), SMALL_BATCH)

    def done(self, file_id: int, behind: int) -> None:
        del self._reading[file_id]
        self._backoff.pop(file_id, None)
        if behind:
            self.add(file_id, behind)
        elif file_id not in self._behind:
            self._live.discard(file_id)
            self._modified.pop(file_id, None)

    def failed(self, file_id: int) -> bool:
        """Retry the file later, with twice the previous delay. Return True if this is its first failure in a row."""
        last = self._backoff.get(file_id, 0)
        del self._reading[file_id]
        self._behind.pop(file_id, None)
        self._live.discard(file_id)
        self._backoff[file_id] = min(2 * last or 1, LONGEST_BACKOFF)
        self._retry_at[file_id] = time.monotonic() + self._backoff[file_id]
        return not last

    def _fill_batch(self, file_ids: Iterable[int], room: int) -> dict[int, int]:
        batch = {}
        for file_id in file_ids:
            if file_id not in self._reading:
                # More from one file would raise the peak of memory. With a fixed share, equal files give equal chunks.
                batch[file_id] = min(self._behind[file_id] + SLACK, SMALL_BATCH)
                if (room := room - batch[file_id]) <= 0:
                    break
        for file_id in batch:
            self._reading[file_id] = self._behind.pop(file_id)
        return batch

    def _due(self) -> list[int]:
        return [file_id for file_id, when in self._retry_at.items() if when <= time.monotonic()]
