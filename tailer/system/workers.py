"""Run jobs in worker processes, so that long work uses more than one core.

A worker holds no state and writes nothing. It ends when its pipes close, so unlike a `multiprocessing` pool it cannot
outlive a parent that was killed.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import Any, Generic, NamedTuple, TypeVar

from tailer.system import native
from tailer.system.garbage import collect_rarely

log = logging.getLogger(__name__)

WORTH_A_WORKER = 24 * 2**20  # Bytes. Fewer are dealt with in less time than a worker needs to start.
BATCHES_AHEAD = 3  # This keeps a worker busy while a WAL checkpoint waits for the disk.
WAIT_SECONDS = 0.2  # Appends are not delayed for longer than this.
HUNG_SECONDS = 10.0  # A batch takes under a second. A wrong guess only means that the batch is done twice.

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **native.DETACHED)
        self._pipe_thread = ThreadPoolExecutor(1)  # It sends and receives while the caller's thread writes.

    def submit(self, perform: Callable[[Job], object], jobs: list[Job]) -> Future[list[bytes]]:
        """Send the jobs. The future's result has the pickled outcome of each."""
        return self._pipe_thread.submit(self._exchange, (perform, jobs))

    def close(self) -> None:
        """Kill the process. The futures that have no result yet fail."""
        self.process.kill()
        self._pipe_thread.shutdown()
        with suppress(OSError), self.process:
            pass

    def _exchange(self, request: object) -> list[bytes]:
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return list(pickle.load(self.process.stdout))


def serve() -> None:
    """Perform the jobs that arrive on stdin. This is the main function of a worker process."""
    collect_rarely()
    with suppress(EOFError, pickle.UnpicklingError, OSError):  # Each means that the parent is gone.
        while True:
            perform, jobs = pickle.load(sys.stdin.buffer)
            # Pickle twice, so that the parent can empty the pipe at once and unpack the outcome later.
            pickle.dump([pickle.dumps(perform(job)) for job in jobs], sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)  # A normal exit would try once more to write the rest.


class _Submitted(NamedTuple):
    jobs: list[Any]
    worker: Worker
    reply: Future[list[bytes]]


class ReadAhead(Generic[Job, Outcome]):
    """Keeps workers a few batches ahead of the caller. If one dies or hangs, this process does its jobs.

    One worker is enough if the caller is the slower side. More start only while the caller waits and cores are free.
    """

    def __init__(self, perform: Callable[[Job], Outcome], *, callers_cores: int = 1) -> None:
        self._perform, self._callers_cores = perform, callers_cores
        self._workers: list[Worker] = []
        self._submitted: deque[_Submitted] = deque()
        self._waited = 0.0
        self._waits_in_a_row = 0  # Batches that were not ready when the caller was.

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
        self._submitted.append(_Submitted(jobs, worker, worker.submit(self._perform, jobs)))

    def collect(self) -> list[tuple[Job, Outcome]]:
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
        return list(one_by_one(self._perform, jobs))

    def close(self) -> None:
        """End the workers. A later `submit` starts a new one."""
        for worker in list(self._workers):
            self._end(worker)

    def _needs_another_worker(self) -> bool:
        has_a_free_core = len(self._workers) + self._callers_cores < (os.cpu_count() or 1)
        are_all_busy = all(map(self._unanswered_by, self._workers))
        return has_a_free_core and are_all_busy and self._waits_in_a_row >= BATCHES_AHEAD

    def _unanswered_by(self, worker: Worker) -> int:
        return sum(batch.worker is worker and not batch.reply.done() for batch in self._submitted)

    def _end(self, worker: Worker) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            worker.close()


def one_by_one(perform: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome, from this process."""
    return ((job, perform(job)) for job in jobs)


def in_parallel(perform: Callable[[Job], Outcome], batches: Iterable[list[Job]]) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome, in order. It is for a caller that has little else to do."""
    with closing(ReadAhead(perform, callers_cores=0)) as read_ahead:
        for jobs in batches:
            while not read_ahead.has_room:
                yield from read_ahead.collect()
            read_ahead.submit(jobs)
        while read_ahead:
            yield from read_ahead.collect()
