"""A second process that takes turns during a backfill, so that parsing and writing each have a core.

It holds no state and writes nothing. It ends when its pipes close, so unlike a `multiprocessing` pool it
cannot outlive a parent that was killed.
"""

import gc
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tailer.ingest.turn import Outcome, Turn, take


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        self._courier = ThreadPoolExecutor(1)  # Keeps the process fed while this thread writes.

    def submit(self, turns: list[Turn]) -> Callable[[], list[Outcome]]:
        """Call the result to wait for the outcomes. If the process has died, that takes the turns here."""
        reply = self._courier.submit(self._exchange, turns)
        return lambda: list(map(take, turns)) if reply.exception() else pickle.loads(reply.result())

    def close(self) -> None:
        self._process.kill()
        self._courier.shutdown(cancel_futures=True)
        with suppress(BrokenPipeError), self._process:
            pass

    def _exchange(self, turns: list[Turn]) -> bytes:
        assert self._process.stdin and self._process.stdout
        pickle.dump(turns, self._process.stdin)
        self._process.stdin.flush()
        return bytes(pickle.load(self._process.stdout))


def serve() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.set_threshold(100_000)  # Rows are many, short-lived and free of cycles.
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            # Pickled twice, so that the parent can drain the pipe at once and unpack when it is ready.
            pickle.dump(pickle.dumps(list(map(take, pickle.load(sys.stdin.buffer)))), sys.stdout.buffer)
            sys.stdout.buffer.flush()
