"""Write the backlog to the database, one batch at a time, wherever its bytes come from.

A batch's bytes, rows and bookmarks are stored in one transaction.
"""

import logging
from collections.abc import Collection, Iterable
from typing import Protocol, cast

from tailer.config import Settings
from tailer.config.apply import apply_settings
from tailer.derive import parser_settings, reparse, thinning, write
from tailer.derive.rows import ProblemRow, Rows
from tailer.ingest.backlog import Backlog
from tailer.ingest.job import Job, Outcome, Performed, Progress, perform
from tailer.sources import reader
from tailer.sources.scan import FoundFile
from tailer.store.archive import catalog, chunks, generations, redactions
from tailer.store.archive.generations import Bookmark
from tailer.store.writer import Writer
from tailer.system import workers
from tailer.upkeep.repositories import Repositories

log = logging.getLogger(__name__)


class Source(Protocol):
    """Where the bytes come from. It puts its files on the backlog, and is asked about each batch."""

    def job(self, bookmark: Bookmark, budget: int) -> Job:
        """Return the job that reads a file's next bytes."""

    def accept(self, job: Job, outcome: Outcome) -> Progress | None:
        """Return the progress to store. Or else handle the failure, tell the backlog, and return None."""

    def before_commit(self, file_ids: Collection[int]) -> None:
        """Write what has to be committed together with these files' bytes."""

    def after_commit(self, rows: Collection[Rows]) -> None:
        """Take note of the rows that are now stored."""


class BatchWriter:
    """After any exception, close it and make a new one: no state is lost."""

    def __init__(self, writer: Writer, settings: Settings, source: Source) -> None:
        self._writer, self._db, self._source = writer, writer.db, source
        with writer.transaction():
            self.settings = apply_settings(self._db, settings)
            self._repositories = Repositories(self._db, self.settings)
            self._repositories.catch_up()
        self.backlog = Backlog()
        self._read_ahead = workers.ReadAhead(perform)
        self._may_have_to_thin = False
        self.bytes_read = 0
        self.files_read: set[int] = set()

    @property
    def has_work(self) -> bool:
        return bool(self.backlog) or self._may_have_to_thin or parser_settings.any_stale(self._db)

    def bytes_left(self) -> int:
        return self.backlog.size() + parser_settings.bytes_left(self._db)

    def add_file(self, found: FoundFile, session_id: str | None) -> int:
        """Add a file with an empty first generation, and return its id. Without `session_id`, its name gives that."""
        file_id = catalog.add(self._db, found)
        if session_id:
            catalog.set_session(self._db, file_id, session_id)
        looks_quiet = thinning.looks_quiet(found, self.settings.tool_text_days)
        current = parser_settings.current(self.settings.line_limit, looks_quiet)
        generations.begin(self._db, file_id, reader.Position(), current)
        return file_id

    def check_thinning_later(self) -> None:
        self._may_have_to_thin = self.settings.tool_text_days is not None

    def step(self) -> None:
        """Store what is being written now, and then one batch of whatever else is most urgent."""
        self.store_live()
        if self.backlog:
            advances = self._advances(self._next_of_backfill())
            self._keep_workers_busy(not_yet_stored=advances.values())
            self._store(advances)
        elif self._may_have_to_thin:
            self._thin()
        elif stale_batch := reparse.read_batch(self._db):
            rows = [each.rows for each in stale_batch.values() if isinstance(each, reparse.Parsed)]
            with self._writer.transaction():
                reparse.store_batch(self._db, stale_batch)
                self._repositories.look_up_sessions_of(rows)
            self._source.after_commit(rows)

    def store_live(self) -> None:
        self._store(self._advances(workers.one_by_one(perform, self._jobs(self.backlog.next_live_batch()))))

    def close(self) -> None:
        self._read_ahead.close()

    def _thin(self) -> None:
        if generation_ids := thinning.due_to_toggle(self._db, self.settings.tool_text_days):
            with self._writer.transaction():
                thinning.toggle(self._db, generation_ids)
        self._may_have_to_thin = False

    def _jobs(self, budgets: dict[int, int], not_yet_stored: Iterable[Progress] = ()) -> list[Job]:
        latest = {progress.bookmark.file_id: progress.bookmark for progress in not_yet_stored}
        return [
            self._source.job(latest.get(file_id) or generations.bookmark_of_file(self._db, file_id), budget)
            for file_id, budget in budgets.items()
        ]

    def _next_of_backfill(self) -> Performed:
        if self._read_ahead:
            return self._read_ahead.collect()
        jobs = self._jobs(self._next_budgets())
        self._keep_workers_busy()  # A worker can start up while this process does the first batch.
        return workers.one_by_one(perform, jobs)

    def _next_budgets(self) -> dict[int, int]:
        """The first batch is small, and so is the worker's first. The writer would wait for a larger one."""
        return self.backlog.next_batch(is_small=not (self.bytes_read or self._read_ahead))

    def _keep_workers_busy(self, not_yet_stored: Collection[Progress] = ()) -> None:
        """Let the workers read ahead of the batch that is being stored. If storing fails, their work is discarded."""
        if self._read_ahead.has_worker or self.backlog.size() > workers.WORTH_A_WORKER:
            while self._read_ahead.has_room and (jobs := self._jobs(self._next_budgets(), not_yet_stored)):
                self._read_ahead.submit(jobs)
        if not self._read_ahead:
            self._read_ahead.close()

    def _advances(self, batch: Performed) -> dict[Bookmark, Progress]:
        """Return the progress to store, keyed by the bookmark where it began."""
        advances = {}
        for job, outcome in batch:
            if progress := self._source.accept(job, outcome):
                self.backlog.done(job.bookmark.file_id, progress.behind)
                if progress.bookmark != job.bookmark:
                    advances[job.bookmark] = progress
        return advances

    def _store(self, advances: dict[Bookmark, Progress]) -> None:
        if not advances:
            return
        db = self._db
        rows = [progress.rows for progress in advances.values() if progress.rows]
        may_share = all(chunks.can_share(db, progress.chunk) for progress in advances.values())
        with self._writer.transaction():
            for before, progress in advances.items():
                generations.advance(db, progress.bookmark)
                catalog.set_read(db, before.file_id, progress.bookmark.stat_signature, progress.modified)
                if progress.revised:
                    revised_from = before.position.size - len(progress.revised)
                    chunks.overwrite(db, before.generation_id, revised_from, progress.revised)
                    redactions.set_needs_purge(db)  # Freed pages still hold the first half of the redacted string.
                if progress.chunk.size:
                    chunks.append(db, before.generation_id, before.position.size, progress.chunk, may_share=may_share)
            empty_generations = {before.generation_id for before in advances if not before.position.size}
            write.replace(db, rows, empty_generations)
            self._repositories.look_up_sessions_of(rows)
            for before, progress in advances.items():
                reparse.learn_session(db, before, progress.bookmark)
            self._source.before_commit([before.file_id for before in advances])
        for before, progress in advances.items():
            if progress.chunk.size:
                self.bytes_read += progress.chunk.size
                self.files_read.add(before.file_id)
                self._may_have_to_thin |= before.is_thin  # Its session may be active again.
            if progress.rows:
                _log_problems(before.path, progress.rows)
        self._source.after_commit(rows)


def _log_problems(path: str, rows: Rows) -> None:
    if problems := cast(list[ProblemRow], rows.by_type.get(ProblemRow)):
        first, *others = problems
        more = f" (and {len(others):,} more: see the problems table)" if others else ""
        log.warning("%s, byte %d: %s%s", path, first.byte_offset, first.reason, more)
