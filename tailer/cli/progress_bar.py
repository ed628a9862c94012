"""Draw the progress of a long command on stderr, if that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Lock, Timer

from tailer.display import text
from tailer.system import progress

DELAY = 0.5  # Seconds. Quicker work shows nothing.
WIDTH = 20


@contextmanager
def showing_progress() -> Iterator[None]:
    if sys.stderr.isatty():
        with closing(_Bar()) as bar, progress.shown_by(bar.show):
            yield
    else:
        yield


class _Bar:
    def __init__(self) -> None:
        self._wanted = self._drawn = ""
        self._is_due = False
        self._lock = Lock()
        self._timer = Timer(DELAY, self._begin)  # One step of the work may take longer than the delay.
        self._timer.start()

    def show(self, label: str, share: float) -> None:
        share = max(0, share)  # The work can grow.
        self._wanted = f"{label}  [{'#' * int(WIDTH * share):-<{WIDTH}}] {int(100 * share):3}%" if share < 1 else ""
        self._draw()

    def close(self) -> None:
        self._timer.cancel()
        self.show("", 1)

    def _begin(self) -> None:
        self._is_due = True
        self._draw()

    def _draw(self) -> None:
        """Leave the cursor at the start of the line, so that a message takes the bar's place."""
        with self._lock:
            line = self._wanted
            if self._is_due and line != self._drawn:
                sys.stderr.write(line.ljust(len(self._drawn))[: text.terminal_width() - 1] + "\r")
                sys.stderr.flush()
                self._drawn = line
