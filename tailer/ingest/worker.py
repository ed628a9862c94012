"""A second process that performs jobs during a backfill, so that parsing and writing each have a core.

It holds no state and writes nothing. It ends when its pipes close, so unlike a `multiprocessing` pool it
cannot outlive a parent that was killed.
"""

import pickle
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from tailer.garbage import collect_rarely
from tailer.ingest.job import Job, perform


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        self._pipe_thread = ThreadPoolExecutor(1)  # Keeps the process fed while the caller's thread writes.

    def submit(self, jobs: list[Job]) -> Future[bytes]:
        """The result is the pickled list of outcomes."""
        return self._pipe_thread.submit(self._exchange, jobs)

    def close(self) -> None:
        """What is still unanswered fails."""
        self.process.kill()
        self._pipe_thread.shutdown()
        with suppress(BrokenPipeError), self.process:
            pass

    def _exchange(self, jobs: list[Job]) -> bytes:
        assert self.process.stdin and self.process.stdout
        pickle.dump(jobs, self.process.stdin)
        self.process.stdin.flush()
        return bytes(pickle.load(self.process.stdout))


def serve() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    collect_rarely()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            outcomes = list(map(perform, pickle.load(sys.stdin.buffer)))
            # Pickled twice, so that the parent can drain the pipe at once and unpack when it is ready.
            pickle.dump(pickle.dumps(outcomes), sys.stdout.buffer)
            sys.stdout.buffer.flush()
