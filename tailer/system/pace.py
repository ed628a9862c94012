"""Decide how often to poll: often while someone works, and about once a second after a minute of silence."""

from time import monotonic

SHORTEST_PAUSE = 0.02  # Seconds. Changes come in bursts.
WORKING_PAUSE = 0.05
IDLE_PAUSE = 0.95  # Each wake-up costs a laptop some battery.
IDLE_AFTER = 60.0


class Pace:
    def __init__(self) -> None:
        self._active_at = monotonic()

    def note_activity(self) -> None:
        self._active_at = monotonic()

    @property
    def is_idle(self) -> bool:
        return monotonic() - self._active_at >= IDLE_AFTER

    def pause(self) -> float:
        silence = monotonic() - self._active_at
        return IDLE_PAUSE if self.is_idle else min(WORKING_PAUSE, SHORTEST_PAUSE + silence / 10)
