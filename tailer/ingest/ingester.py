"""Work off the backlog, a batch at a time. A batch's bytes, rows and offsets are one transaction."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from tailer.config import Settings
from tailer.ingest.backlog import BATCH, SLACK, Backlog
from tailer.ingest.discovery import Discovery
from tailer.ingest.turn import Outcome, Progress, Turn, take
from tailer.ingest.worker import Worker
from tailer.sources import reader
from tailer.store import archive, catalog, derived, requests
from tailer.store.catalog import Cursor
from tailer.store.prices import PriceList
from tailer.store.writer import Writer, open_writer
from tailer.transcript.rows import Rows

log = logging.getLogger(__name__)

WORTH_A_WORKER = 3 * BATCH  # Less than this is read before one has started.
BATCHES_AHEAD = 4  # Enough to keep the worker busy while a checkpoint waits for the disk.


class Ingester:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self.writer, self._settings = writer, settings
        self._prices = PriceList.shipped(settings.prices)
        self._worker: Worker | None = None
        self._ahead: deque[tuple[list[Turn], Callable[[], list[Outcome]]]] = deque()
        self.bytes_read = 0
        self.files_read: set[int] = set()
        self.start_over()

    def start_over(self) -> None:
        """Drop all that is not committed. The store is the only state, so a sweep finds it again."""
        self.close()
        self.writer.db.rollback()
        self.backlog = Backlog()
        self.discovery = Discovery(self.writer, self._settings, self.backlog)

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None
        self._ahead.clear()

    def prepare(self) -> None:
        """Finish a `forget` that was cut short, and bring the store in line with the settings."""
        self.writer.scrub()
        if requests.stored_prices(self.writer.db).rows != self._prices.rows:
            self.writer.begin()
            requests.reprice(self.writer.db, self._prices)
        if catalog.last_roots(self.writer.db) != (roots := {root.path for root in self._settings.roots}):
            self.writer.begin()
            catalog.set_last_roots(self.writer.db, roots)

    def step(self) -> None:
        """Store one batch. Files that are being written now get a transaction of their own before it."""
        if live := self.backlog.take_live():
            self._commit(self._read_here(live))
        if self._ahead:
            turns, outcomes = self._ahead.popleft()
            batch = list(map(self._settle, turns, outcomes()))
        else:
            batch = self._read_here(self.backlog.take())
        self._read_ahead()
        self._commit(batch)

    def recheck(self) -> None:
        """Compare every file with the archive in full, to find edits that are deep inside one."""
        for file in catalog.all_known(self.writer.db).values():
            cursor = catalog.cursor(self.writer.db, file.id)
            with suppress(OSError), reader.open_file(cursor.path) as original:  # The sweep reports these.
                self.writer.begin()
                archive.mend(self.writer.db, cursor.version_id, original)
                same, shared = self._compare(cursor)
                if not same:
                    self._branch(cursor, shared, "it differs from the archive")
                self.writer.commit()

    def _turns(self, allowances: dict[int, int]) -> list[Turn]:
        db, line_limit = self.writer.db, self._settings.line_limit
        return [Turn(catalog.cursor(db, file_id), size, line_limit) for file_id, size in allowances.items()]

    def _commit(self, batch: list[Rows | None]) -> None:
        if rows := list(filter(None, batch)):
            derived.add(self.writer.db, rows, self._prices)
        self.writer.commit()

    def _read_here(self, allowances: dict[int, int]) -> list[Rows | None]:
        return [self._settle(turn, take(turn)) for turn in self._turns(allowances)]

    def _read_ahead(self) -> None:
        if not self._worker and self.backlog.size() > WORTH_A_WORKER:
            self._worker = Worker()
        while self._worker and len(self._ahead) < BATCHES_AHEAD and (turns := self._turns(self.backlog.take())):
            self._ahead.append((turns, self._worker.submit(turns)))
        if not self._ahead:
            self.close()

    def _settle(self, turn: Turn, outcome: Outcome) -> Rows | None:
        """Note in the catalog and the archive what came of a turn, and return its rows."""
        cursor = turn.cursor
        if isinstance(outcome, Progress):
            self.backlog.done(cursor.id, outcome.behind)
            return None if outcome.cursor == cursor else self._advance(cursor, outcome)
        self.writer.begin()
        if isinstance(outcome, reader.Rewritten):
            try:
                cursor = self._branch(cursor, self._compare(cursor)[1], str(outcome))
            except OSError as error:
                return self._settle(turn, error)
            turn = turn._replace(cursor=cursor, allowance=SLACK)
            return self._settle(turn, take(turn))
        if isinstance(outcome, FileNotFoundError | NotADirectoryError):
            catalog.set_missing(self.writer.db, cursor.id)
            self.backlog.done(cursor.id, 0)
        else:
            catalog.set_error(self.writer.db, cursor.id, f"unreadable: {outcome.strerror}")
            if self.backlog.failed(cursor.id):
                log.warning("%s: unreadable: %s", cursor.path, outcome.strerror)
        return None

    def _advance(self, before: Cursor, progress: Progress) -> Rows:
        self.writer.begin()
        catalog.advance(self.writer.db, progress.cursor, progress.modified)
        if progress.chunk.size:
            archive.append(self.writer.db, before.version_id, before.position.size, progress.chunk)
            self.bytes_read += progress.chunk.size
            self.files_read.add(before.id)
        if progress.rows.damage:
            (_, offset, reason, _), *others = progress.rows.damage
            more = f" (and {len(others):,} more: see the problems table)" if others else ""
            log.warning("%s, byte %d: %s%s", before.path, offset, reason, more)
        return progress.rows

    def _compare(self, cursor: Cursor) -> tuple[bool, reader.Position]:
        try:
            return reader.compare(cursor.path, archive.content(self.writer.db, cursor.version_id))
        except archive.DamagedArchive as error:
            log.warning("%s", error)
            return False, reader.Position()

    def _branch(self, cursor: Cursor, shared: reader.Position, why: str) -> Cursor:
        log.warning("%s was rewritten: %s; reading again from byte %d", cursor.path, why, shared.size)
        catalog.start_version(self.writer.db, cursor.id, shared)
        return catalog.cursor(self.writer.db, cursor.id)


@contextmanager
def open_ingester(settings: Settings, command: str) -> Iterator[Ingester]:
    with open_writer(settings.db, command) as writer, closing(Ingester(writer, settings)) as ingester:
        yield ingester
