"""Use a disk that may be slow or gone. A call on it cannot be interrupted, so another thread makes each one."""

from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, TypeVar, cast

from tailer.errors import TailerError

PATIENCE = 20.0  # Seconds without a sign of life.
POLL_SECONDS = 0.02
AHEAD = 4  # How many errands may wait for the disk while the caller goes on.

T = TypeVar("T")

_last_thread: dict[Path, Thread] = {}  # If it hangs, no second one is sent after it.


class Unreachable(TailerError):
    """The folder as a whole cannot be used now."""


class Errands:
    def __init__(self, folder: Path, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called often while errands run. It may do other work, or raise to give up."""
        self._folder, self._meanwhile = folder, meanwhile
        self._errands: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._thread: Thread | None = None
        self._open = 0  # How many errands have not been answered.
        self._is_closed = False
        self._last_sign = self._last_turn = monotonic()

    def run(self, errand: Callable[[], T]) -> T:
        """Return the errand's result, or raise its error. Do not call this inside a transaction."""
        return cast(T, self._send(errand, may_be_open=0))

    def start(self, errand: Callable[[], None]) -> None:
        """Let an errand run while the caller prepares the next. They end in order, and this one must not fail."""
        self._send(errand, may_be_open=AHEAD)

    def note_progress(self) -> None:
        """Call this between the steps of an errand. One that was given up ends here, so it changes nothing later."""
        if self._is_closed:
            raise self._no_answer()
        self._last_sign = monotonic()

    def close(self) -> None:
        self._is_closed = True
        self._errands.put(None)

    def _send(self, errand: Callable[[], Any], may_be_open: int) -> Any:
        self.note_progress()
        self._errands.put(errand)
        self._open += 1
        self._start_thread()
        result = None
        while self._open > may_be_open:
            try:
                result = self._wait()
            except BaseException:
                self.close()
                raise
            self._open -= 1
            if isinstance(result, Exception):
                raise result
        return result

    def _wait(self) -> Any:
        while True:
            if monotonic() > self._last_turn + POLL_SECONDS:
                self._meanwhile()
                self._last_turn = monotonic()
            self._start_thread()
            try:
                return self._results.get(timeout=POLL_SECONDS)
            except Empty:
                if monotonic() > self._last_sign + PATIENCE:
                    raise self._no_answer() from None

    def _start_thread(self) -> None:
        earlier = _last_thread.get(self._folder)
        if not self._thread and not (earlier and earlier.is_alive()):
            self._thread = _last_thread[self._folder] = Thread(target=self._serve, daemon=True)
            self._thread.start()

    def _serve(self) -> None:
        while errand := self._errands.get():
            try:
                self._results.put(errand())
            except Exception as error:
                self._results.put(error)

    def _no_answer(self) -> Unreachable:
        return Unreachable("its disk does not answer")
