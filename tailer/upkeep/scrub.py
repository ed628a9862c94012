"""Choose what to check for damage today. Each day has its share of the archive and of the backup folder."""

import os
import sqlite3
import time
from typing import NamedTuple, Self
from zlib import crc32

from tailer.store.archive import generations

DAYS = 28
_SECONDS_IN_DAY = 24 * 3600


class Scrub(NamedTuple):
    day: int  # Since the epoch. Once this is done, all shares up to that day are checked.
    shares: frozenset[int]

    @classmethod
    def after(cls, checked_day: int | None) -> Self:
        """Return the shares of the days since then. A laptop that was off catches up."""
        today = int(time.time() // _SECONDS_IN_DAY)
        first = today + 1 if checked_day is None else max(checked_day, today - DAYS) + 1
        return cls(today, frozenset(day % DAYS for day in range(first, today + 1)))

    @classmethod
    def of_everything(cls) -> Self:
        return cls.after(0)

    def has_file(self, path: str) -> bool:
        return bool(self.shares) and crc32(os.fsencode(path)) % DAYS in self.shares

    def generation_ids(self, db: sqlite3.Connection) -> list[int]:
        """Add those that are known to be damaged, since a good copy may have come since."""
        due = [each for each in generations.all_ids(db) if each % DAYS in self.shares] if self.shares else []
        return sorted({*due, *generations.known_to_be_damaged(db)})
