"""Run jobs in worker processes during a backfill, so that parsing and writing each have a core.

A worker holds no state and writes nothing. It ends when its pipes close, so unlike a `multiprocessing` pool it cannot
outlive a parent that was killed.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

from tailer.ingest.job import Job, Performed, perform, perform_all
from tailer.system import native
from tailer.system.garbage import collect_rarely

log = logging.getLogger(__name__)

BATCHES_AHEAD = 3  # This keeps a worker busy while a WAL checkpoint waits for the disk.
WAIT_SECONDS = 0.2  # Appends are not delayed for longer than this.
HUNG_SECONDS = 10.0  # A batch takes under a second. A wrong guess only means that the batch is done twice.


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **native.DETACHED)
        self._pipe_thread = ThreadPoolExecutor(1)  # It sends and receives while the caller's thread writes.

    def submit(self, jobs: list[Job]) -> Future[list[bytes]]:
        """Send the jobs. The future's result has the pickled outcome of each."""
        return self._pipe_thread.submit(self._exchange, jobs)

    def close(self) -> None:
        """Kill the process. The futures that have no result yet fail."""
        self.process.kill()
        self._pipe_thread.shutdown()
        with suppress(OSError), self.process:
            pass

    def _exchange(self, jobs: list[Job]) -> list[bytes]:
        assert self.process.stdin and self.process.stdout
        pickle.dump(jobs, self.process.stdin)
        self.process.stdin.flush()
        return list(pickle.load(self.process.stdout))


def serve() -> None:
    """Perform the jobs that arrive on stdin. This is the main function of a worker process."""
    collect_rarely()
    with suppress(EOFError, pickle.UnpicklingError, OSError):  # Each means that the parent is gone.
        while True:
            # Pickle twice, so that the parent can empty the pipe at once and unpack the outcome later.
            pickle.dump([pickle.dumps(perform(job)) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)  # A normal exit would try once more to write the rest.


class _Submitted(NamedTuple):
    jobs: list[Job]
    worker: Worker
    reply: Future[list[bytes]]


class ReadAhead:
    """Keeps workers a few batches ahead of the writer. If one dies or hangs, this process does its jobs.

    One worker is enough if the writer is the slower side. More start only while the writer waits and cores are free.
    """

    def __init__(self) -> None:
        self._workers: list[Worker] = []
        self._submitted: deque[_Submitted] = deque()
        self._waited = 0.0
        self._waits_in_a_row = 0  # Batches that were not ready when the writer was.

    def __bool__(self) -> bool:
        return bool(self._submitted)

    @property
    def has_worker(self) -> bool:
        return bool(self._workers)

    @property
    def has_room(self) -> bool:
        return len(self._submitted) < BATCHES_AHEAD

    def submit(self, jobs: list[Job]) -> None:
        if not self._workers or self._needs_another_worker():
            self._workers.append(Worker())
            self._waits_in_a_row = 0
        worker = min(self._workers, key=self._unanswered_by)
        self._submitted.append(_Submitted(jobs, worker, worker.submit(jobs)))

    def collect(self) -> Performed:
        """Return the oldest batch, or an empty list if it is not ready yet."""
        jobs, worker, reply = self._submitted[0]
        was_ready = reply.done() and not self._waited
        if wait([reply], WAIT_SECONDS).not_done:
            self._waited += WAIT_SECONDS
            if self._waited < HUNG_SECONDS:
                return []
            log.warning("the worker (pid %d) does not answer; replacing it", worker.process.pid)
            self._end(worker)
        self._submitted.popleft()
        self._waited = 0
        self._waits_in_a_row = 0 if was_ready else self._waits_in_a_row + 1
        if not reply.exception():
            return list(zip(jobs, map(pickle.loads, reply.result()), strict=True))
        self._end(worker)
        return perform_all(jobs)

    def end_workers(self) -> None:
        for worker in list(self._workers):
            self._end(worker)

    def _needs_another_worker(self) -> bool:
        has_a_free_core = len(self._workers) + 1 < (os.cpu_count() or 1)
        are_all_busy = all(map(self._unanswered_by, self._workers))
        return has_a_free_core and are_all_busy and self._waits_in_a_row >= BATCHES_AHEAD

    def _unanswered_by(self, worker: Worker) -> int:
        return sum(batch.worker is worker and not batch.reply.done() for batch in self._submitted)

    def _end(self, worker: Worker) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            worker.close()
