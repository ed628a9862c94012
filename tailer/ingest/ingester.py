"""Read the files on disk. This is the `Source` of the daemon and of `sync`."""

import logging
from collections.abc import Collection

from tailer.config import Settings
from tailer.derive import parser_settings
from tailer.derive.rows import Rows
from tailer.ingest import rewrites
from tailer.ingest.batches import BatchWriter
from tailer.ingest.discovery import Discovery
from tailer.ingest.job import Job, Outcome, Progress
from tailer.sources import reader
from tailer.sources.beside import was_task_deleted
from tailer.store import backfill, notes
from tailer.store.archive import catalog, redactions
from tailer.store.archive.generations import Bookmark
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


class Ingester:
    """After any exception, close it and make a new one: no state is lost."""

    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer, self._db = writer, writer.db
        self.batches = BatchWriter(writer, settings, source=self)
        self.discovery = Discovery(writer, self.batches)
        self._backlog, self._owners = self.batches.backlog, self.discovery.owners
        self._mask = redactions.mask(self._db)

    @property
    def has_work(self) -> bool:
        return bool(self._owners.to_check_again) or self.batches.has_work

    def bytes_left(self) -> int:
        return self.batches.bytes_left()

    def rescan(self) -> None:
        self.discovery.rescan()
        self.batches.check_thinning_later()
        self._commit_backfill()

    def step(self) -> None:
        if self._owners.to_check_again and not self.batches.has_work:  # All the sessions of a plan are known by then.
            self.discovery.check_waiting_files()
        else:
            self.batches.step()
        self._commit_backfill()

    def log_if_rows_are_stale(self) -> None:
        """Tell the user if archived lines have to be parsed again. The daemon skips this when it retries."""
        if parser_settings.any_stale(self._db):
            log.info("bringing stored rows up to date from the archive; `tailer status` shows the progress")

    def note_if_caught_up(self) -> None:
        """Record the time if nothing is left to read, so that reports can say how old the data is."""
        if not self._backlog:
            notes.note_caught_up(self._writer.path)

    def close(self) -> None:
        self.batches.close()

    def job(self, bookmark: Bookmark, budget: int) -> Job:
        return Job(bookmark, budget, self._mask)

    def accept(self, job: Job, outcome: Outcome) -> Progress | None:
        if isinstance(outcome, OSError):
            self._store_failure(job.bookmark, outcome)
        elif isinstance(outcome, reader.Rewritten):
            self._store_rewrite(job.bookmark, str(outcome))
        elif self._was_edited_inside(job, outcome):
            self._store_rewrite(job.bookmark, "it differs from the archive")
        else:
            return outcome
        return None

    def before_commit(self, file_ids: Collection[int]) -> None:
        self._save_backfill()

    def after_commit(self, rows: Collection[Rows]) -> None:
        for of_one_file in rows:
            self._owners.note_stored(of_one_file)
        self.note_if_caught_up()

    def _commit_backfill(self) -> None:
        """Save how far the backfill has come, if no batch has done that. A file that is gone has no batch."""
        if self._backlog.backfill() != backfill.progress(self._db):
            with self._writer.transaction():
                self._save_backfill()

    def _save_backfill(self) -> None:
        if (progress := self._backlog.backfill()) != backfill.progress(self._db):
            backfill.set_progress(self._db, progress)

    def _was_edited_inside(self, job: Job, progress: Progress) -> bool:
        """Compare the whole file if it changed but did not grow. The reader checks only the two ends."""
        has_changed = progress.bookmark.stat_signature != job.bookmark.stat_signature
        if progress.chunk.size or not has_changed or not job.bookmark.position.size:
            return False
        try:
            return not rewrites.compare(self._db, job.bookmark).is_same
        except OSError:
            return True  # The failure is recorded when the rewrite is handled.

    def _store_rewrite(self, bookmark: Bookmark, why: str) -> None:
        try:
            shared = rewrites.compare(self._db, bookmark).shared
        except OSError as error:
            self._store_failure(bookmark, error)
        else:
            rewrites.begin_generation(self._writer, bookmark, shared, why)
            self._backlog.done(bookmark.file_id, behind=1)  # The next job finds out by how much.

    def _store_failure(self, bookmark: Bookmark, error: OSError) -> None:
        with self._writer.transaction():
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                if bookmark.kind.is_deleted_on_purpose and bookmark.position.size and was_task_deleted(bookmark.path):
                    # An empty generation keeps `restore` from putting the task back on the list.
                    rewrites.add_generation(self._db, bookmark, reader.Position())
                catalog.set_missing(self._db, bookmark.file_id)
                self._backlog.done(bookmark.file_id, behind=0)
            else:
                catalog.set_error(self._db, bookmark.file_id, f"unreadable: {error.strerror}")
                if self._backlog.failed(bookmark.file_id):
                    log.warning("%s: unreadable: %s", bookmark.path, error.strerror)
