"""Keep workers a few batches ahead of the writer. If one dies or hangs, its jobs are done here and another starts.

One is enough for a writer that is the slower of the two. More start only while it has to wait, and cores are free.
"""

import logging
import os
import pickle
from collections import deque
from concurrent.futures import Future, wait
from typing import NamedTuple

from tailer.ingest.job import Job, Performed, perform_all
from tailer.ingest.worker import Worker

log = logging.getLogger(__name__)

BATCHES_AHEAD = 4  # Enough to keep a worker busy while a checkpoint waits for the disk.
WAIT_SECONDS = 0.2  # Appends are not held up for longer than this.
HUNG_SECONDS = 10.0  # A batch takes a fraction of a second. If this is wrong, the only cost is doing it twice.


class _Submitted(NamedTuple):
    jobs: list[Job]
    worker: Worker
    reply: Future[bytes]


class ReadAhead:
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
        """The oldest batch, or nothing if it is not ready yet."""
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
            return list(zip(jobs, pickle.loads(reply.result()), strict=True))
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
