"""Process the backlog, one batch at a time. A batch's bytes, rows and checkpoints are stored in one transaction."""

import logging
from collections.abc import Collection, Iterable
from typing import cast

from tailer.config import Settings
from tailer.config.apply import apply_settings
from tailer.derive import parser_settings, reparse, thinning, write
from tailer.derive.rows import ProblemRow, Rows
from tailer.ingest import rewrites
from tailer.ingest.backlog import BATCH, Backlog
from tailer.ingest.discovery import Discovery
from tailer.ingest.job import Job, Performed, Progress, perform_all
from tailer.ingest.worker import ReadAhead
from tailer.sources import reader
from tailer.sources.beside import was_task_deleted
from tailer.sources.layout import is_imported
from tailer.store import backfill, freshness
from tailer.store.archive import catalog, chunks, generations, redactions
from tailer.store.archive.generations import Checkpoint
from tailer.store.writer import Writer

log = logging.getLogger(__name__)

WORTH_A_WORKER = 3 * BATCH  # A smaller backlog is read in less time than a worker needs to start.


class Ingester:
    """Reads files into the database. After any exception, close it and make a new one: no state is lost."""

    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer, self._db = writer, writer.db
        with writer.transaction():
            settings = apply_settings(self._db, settings)
        self._settings = settings
        self._backlog = Backlog()
        self._discovery = Discovery(writer, settings, self._backlog)
        self._read_ahead = ReadAhead()
        self._mask = redactions.mask(self._db)
        self._may_have_to_thin = False
        self.bytes_read = 0
        self.files_read: set[int] = set()

    @property
    def has_work(self) -> bool:
        has_files = bool(self._backlog or self._discovery.owners.to_check_again)
        return has_files or self._may_have_to_thin or parser_settings.any_stale(self._db)

    def folders_beside_projects(self) -> list[str]:
        return self._discovery.beside.existing()

    @property
    def links(self) -> set[str]:
        return self._discovery.links

    @property
    def watcher_missed_a_change(self) -> bool:
        return bool(self._discovery.missed_by_watcher)

    def bytes_left(self) -> int:
        return self._backlog.size() + parser_settings.bytes_left(self._db)

    def rescan(self) -> None:
        self._discovery.rescan()
        self._may_have_to_thin = self._settings.tool_text_days is not None
        self._commit_backfill()

    def notice(self, paths: Iterable[str]) -> bool:
        """Check the paths that the watcher named. Return True if a rescan is needed to find the other changes."""
        return self._discovery.notice(paths)

    def step(self) -> None:
        """Store what is being written now, and then one batch of whatever else is most urgent."""
        self._store(self._advances(perform_all(self._jobs(self._backlog.next_live_batch()))))
        if self._backlog:
            advances = self._advances(self._next_of_backfill())
            self._keep_workers_busy(not_yet_stored=advances.values())
            self._store(advances)
        elif self._may_have_to_thin:
            self._thin()
        elif stale_batch := reparse.read_batch(self._db):
            with self._writer.transaction():
                reparse.store_batch(self._db, stale_batch)
            for outcome in stale_batch.values():
                if isinstance(outcome, reparse.Parsed):
                    self._discovery.owners.note_stored(outcome.rows)
        elif self._discovery.owners.to_check_again:  # This comes last, so that all the sessions of a plan are known.
            self._discovery.check_waiting_files()
        self._commit_backfill()

    def log_if_rows_are_stale(self) -> None:
        """Tell the user if archived lines have to be parsed again. The daemon skips this when it retries."""
        if parser_settings.any_stale(self._db):
            log.info("bringing stored rows up to date from the archive; `tailer status` shows the progress")

    def note_if_caught_up(self) -> None:
        """Record the time if nothing is left to read, so that reports can say how old the data is."""
        if not self._backlog:
            freshness.note_caught_up(self._writer.path)

    def close(self) -> None:
        self._read_ahead.end_workers()

    def _backfill(self) -> backfill.Backfill | None:
        return self._backlog.backfill()

    def _commit_backfill(self) -> None:
        """Save how far the backfill has come, if no batch has done that. A file that is gone has no batch."""
        if self._backfill() != backfill.progress(self._db):
            with self._writer.transaction():
                self._save_backfill()

    def _save_backfill(self) -> None:
        if (progress := self._backfill()) != backfill.progress(self._db):
            backfill.set_progress(self._db, progress)

    def _thin(self) -> None:
        if generation_ids := thinning.due_to_toggle(self._db, self._settings.tool_text_days):
            with self._writer.transaction():
                thinning.toggle(self._db, generation_ids)
        self._may_have_to_thin = False

    def _jobs(self, budgets: dict[int, int], not_yet_stored: Iterable[Progress] = ()) -> list[Job]:
        latest = {progress.checkpoint.file_id: progress.checkpoint for progress in not_yet_stored}
        return [
            self._job(latest.get(file_id) or generations.checkpoint_of_file(self._db, file_id), budget)
            for file_id, budget in budgets.items()
        ]

    def _job(self, checkpoint: Checkpoint, budget: int) -> Job:
        return Job(checkpoint, budget, self._mask)

    def _next_of_backfill(self) -> Performed:
        if self._read_ahead:
            return self._read_ahead.collect()
        jobs = self._jobs(self._backlog.next_batch(is_small=not self.bytes_read))
        self._keep_workers_busy()  # A worker can start up while this process does the first batch.
        return perform_all(jobs)

    def _keep_workers_busy(self, not_yet_stored: Collection[Progress] = ()) -> None:
        """Let the workers read ahead of the batch that is being stored. If storing fails, their work is discarded."""
        if self._read_ahead.has_worker or self._backlog.size() > WORTH_A_WORKER:
            while self._read_ahead.has_room and (jobs := self._jobs(self._backlog.next_batch(), not_yet_stored)):
                self._read_ahead.submit(jobs)
        if not self._read_ahead:
            self._read_ahead.end_workers()

    def _advances(self, batch: Performed) -> dict[Checkpoint, Progress]:
        """Return the progress to store, keyed by the checkpoint where it began. Handle rewrites and failures."""
        advances = {}
        for job, outcome in batch:
            if isinstance(outcome, Progress) and self._was_edited_inside(job, outcome):
                outcome = reader.Rewritten("it differs from the archive")
            if isinstance(outcome, Progress):
                self._backlog.done(job.checkpoint.file_id, outcome.behind)
                if outcome.checkpoint != job.checkpoint:
                    advances[job.checkpoint] = outcome
            elif isinstance(outcome, reader.Rewritten):
                self._store_rewrite(job.checkpoint, str(outcome))
            else:
                self._store_failure(job.checkpoint, outcome)
        return advances

    def _was_edited_inside(self, job: Job, progress: Progress) -> bool:
        """Compare the whole file if it changed but did not grow. The reader checks only the two ends."""
        has_changed = progress.checkpoint.stat_signature != job.checkpoint.stat_signature
        if job.packed or progress.chunk.size or not has_changed or not job.checkpoint.position.size:
            return False
        try:
            return not rewrites.compare(self._db, job.checkpoint).is_same
        except OSError:
            return True  # The failure is recorded when the rewrite is handled.

    def _store(self, advances: dict[Checkpoint, Progress]) -> None:
        if not advances:
            return
        db = self._db
        with self._writer.transaction():
            for before, progress in advances.items():
                generations.advance(db, progress.checkpoint)
                catalog.set_read(db, before.file_id, progress.checkpoint.stat_signature, progress.modified)
                if is_imported(before.path):
                    catalog.set_missing(db, before.file_id)
                if progress.revised:
                    revised_from = before.position.size - len(progress.revised)
                    chunks.overwrite(db, before.generation_id, revised_from, progress.revised)
                    redactions.set_needs_purge(db)  # Freed pages still hold the first half of the redacted string.
                if progress.chunk.size:
                    chunks.append(db, before.generation_id, before.position.size, progress.chunk)
            write.replace(db, [progress.rows for progress in advances.values() if progress.rows])
            for before, progress in advances.items():
                reparse.learn_session(db, before, progress.checkpoint)
            self._save_backfill()
        for before, progress in advances.items():
            if progress.chunk.size:
                self.bytes_read += progress.chunk.size
                self.files_read.add(before.file_id)
                self._may_have_to_thin |= before.is_thin  # Its session may be active again.
            if progress.rows:
                _log_problems(before.path, progress.rows)
                self._discovery.owners.note_stored(progress.rows)
        self.note_if_caught_up()

    def _store_rewrite(self, checkpoint: Checkpoint, why: str) -> None:
        try:
            shared = rewrites.compare(self._db, checkpoint).shared
        except OSError as error:
            self._store_failure(checkpoint, error)
        else:
            rewrites.begin_generation(self._writer, checkpoint, shared, why)
            self._backlog.done(checkpoint.file_id, behind=1)  # The next job finds out by how much.

    def _store_failure(self, checkpoint: Checkpoint, error: OSError) -> None:
        with self._writer.transaction():
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                if checkpoint.kind == "task" and checkpoint.position.size and was_task_deleted(checkpoint.path):
                    # An empty generation keeps `restore` from putting the task back on the list.
                    rewrites.add_generation(self._db, checkpoint, reader.Position())
                catalog.set_missing(self._db, checkpoint.file_id)
                self._backlog.done(checkpoint.file_id, behind=0)
            else:
                catalog.set_error(self._db, checkpoint.file_id, f"unreadable: {error.strerror}")
                if self._backlog.failed(checkpoint.file_id):
                    log.warning("%s: unreadable: %s", checkpoint.path, error.strerror)


def _log_problems(path: str, rows: Rows) -> None:
    if problems := cast(list[ProblemRow], rows.by_type.get(ProblemRow)):
        first, *others = problems
        more = f" (and {len(others):,} more: see the problems table)" if others else ""
        log.warning("%s, byte %d: %s%s", path, first.byte_offset, first.reason, more)
