"""Keep a worker a few batches ahead of the writer. If it dies or hangs, its jobs are done here and another starts."""

import logging
import pickle
from collections import deque
from concurrent.futures import Future, wait
from typing import NamedTuple

from tailer.ingest.job import Job, Outcome, perform
from tailer.ingest.worker import Worker

log = logging.getLogger(__name__)

BATCHES_AHEAD = 4  # Enough to keep the worker busy while a checkpoint waits for the disk.
WAIT_SECONDS = 0.2  # Appends are not held up for longer than this.
HUNG_SECONDS = 10.0  # A batch takes a fraction of a second. If this is wrong, the only cost is doing it twice.


class _Submitted(NamedTuple):
    jobs: list[Job]
    worker: Worker
    reply: Future[bytes]


class ReadAhead:
    def __init__(self) -> None:
        self._worker: Worker | None = None
        self._submitted: deque[_Submitted] = deque()
        self._waited = 0.0

    def __bool__(self) -> bool:
        return bool(self._submitted)

    @property
    def has_worker(self) -> bool:
        return self._worker is not None

    @property
    def has_room(self) -> bool:
        return len(self._submitted) < BATCHES_AHEAD

    def submit(self, jobs: list[Job]) -> None:
        self._worker = self._worker or Worker()
        self._submitted.append(_Submitted(jobs, self._worker, self._worker.submit(jobs)))

    def collect(self) -> list[tuple[Job, Outcome]]:
        """The oldest batch, or nothing if it is not ready yet."""
        jobs, worker, reply = self._submitted[0]
        if wait([reply], WAIT_SECONDS).not_done:
            self._waited += WAIT_SECONDS
            if self._waited < HUNG_SECONDS:
                return []
            log.warning("the worker (pid %d) does not answer; replacing it", worker.process.pid)
            self.end_worker()
        self._submitted.popleft()
        self._waited = 0
        if not reply.exception():
            return list(zip(jobs, pickle.loads(reply.result()), strict=True))
        if worker is self._worker:
            self.end_worker()
        return [(job, perform(job)) for job in jobs]

    def end_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None
