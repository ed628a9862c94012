"""Check, for an idle daemon, what no file event tells it. Each call has to be cheap, since it comes every second."""

from collections.abc import Sequence
from itertools import cycle

from tailer.sources.scan import signature_of
from tailer.store import lock


class Lookout:
    def __init__(self, queue_file: str, others: Sequence[str]) -> None:
        self._queue_file = queue_file
        self._signatures = {path: signature_of(path) for path in others}
        self._in_turn = cycle(others)

    def has_news(self) -> bool:
        """Return whether a command waits to write, or one of the other files has changed. Those take turns."""
        path = next(self._in_turn)
        before, self._signatures[path] = self._signatures[path], signature_of(path)
        return before != self._signatures[path] or lock.has_anyone_in(self._queue_file)
