"""Decide when the daemon rescans its roots."""

from time import monotonic

SHORTEST_PAUSE = 2.0  # Seconds between rescans.
UNRELIABLE_SHARE = 0.05  # The share of time spent on rescans while the watcher is unreliable.
DOUBTFUL_SHARE = 0.0005  # The same, if it has ever missed a change, as on a network disk.
ROUTINE_SHARE = 0.00002  # The same, if it has not.


class RescanTimer:
    """The first rescan is due at once, and a slower rescan is followed by a longer pause."""

    def __init__(self, longest_pause: float) -> None:
        self._longest_pause = longest_pause
        self._due_if_unreliable = self._due_anyway = 0.0

    def seconds_left(self, *, watcher_is_unreliable: bool) -> float:
        return (self._due_if_unreliable if watcher_is_unreliable else self._due_anyway) - monotonic()

    def rescanned(self, seconds_taken: float, *, has_watcher_missed: bool) -> None:
        self._due_if_unreliable = monotonic() + self._pause(seconds_taken / UNRELIABLE_SHARE)
        share = DOUBTFUL_SHARE if has_watcher_missed else ROUTINE_SHARE
        self._due_anyway = monotonic() + self._pause(seconds_taken / share)

    def _pause(self, affordable: float) -> float:
        return min(self._longest_pause, max(SHORTEST_PAUSE, affordable))
