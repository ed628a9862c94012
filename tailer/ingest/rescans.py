"""When the daemon rescans. The pause follows what a rescan costs, so that a large store is rescanned less often."""

from time import monotonic

SHORTEST_PAUSE = 2.0  # Seconds.
DOUBTFUL_SHARE = 0.05  # The share of time spent on rescans while the watcher cannot be relied on,
ROUTINE_SHARE = 0.0005  # and while it can.


class RescanTimer:
    """The first rescan is due at once."""

    def __init__(self, longest_pause: float) -> None:
        self._longest_pause = longest_pause
        self._due_if_doubtful = self._due_anyway = 0.0

    def seconds_left(self, *, watcher_is_doubtful: bool) -> float:
        return (self._due_if_doubtful if watcher_is_doubtful else self._due_anyway) - monotonic()

    def rescanned(self, seconds_taken: float) -> None:
        self._due_if_doubtful = monotonic() + self._pause(seconds_taken / DOUBTFUL_SHARE)
        self._due_anyway = monotonic() + self._pause(seconds_taken / ROUTINE_SHARE)

    def _pause(self, affordable: float) -> float:
        return min(self._longest_pause, max(SHORTEST_PAUSE, affordable))
