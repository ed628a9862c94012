"""Check, for an idle daemon, what no file event tells it. That is nearly all the work that such a daemon does."""

import os
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from tailer.sources.scan import signature_of
from tailer.store import lock, side_files

QUICK_CHECKS = 4  # Between two full ones.


class Lookout:
    def __init__(self, db: Path, other_files: Sequence[str]) -> None:
        self._bell, self._queue = (str(side_files.path_of(db, each)) for each in (side_files.BELL, side_files.QUEUE))
        self._files = [str(db), *other_files]
        self._signatures = list(map(signature_of, self._files))
        self._is_full_check = cycle([True] + [False] * QUICK_CHECKS)

    def has_news(self) -> bool:
        """Return whether a command waits to write, or a file has changed. Most calls look only for the bell."""
        if not (next(self._is_full_check) or os.access(self._bell, os.F_OK)):
            return False
        before, self._signatures = self._signatures, list(map(signature_of, self._files))
        return before != self._signatures or lock.has_anyone_in(self._queue)
