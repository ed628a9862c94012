"""Work off the backlog, a batch at a time. A batch's bytes, rows and offsets are one transaction.

Parsing needs the GIL, while indexing, committing and compressing do not. So each batch is parsed while
a helper thread commits the one before, and inserted while a helper compresses it.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tailer.config import Settings
from tailer.ingest.backlog import TURN, Backlog
from tailer.ingest.discovery import Discovery
from tailer.ingest.parse import parse, resume_from
from tailer.sources import reader
from tailer.store import archive, catalog, derived, requests
from tailer.store.catalog import Cursor
from tailer.store.prices import PriceList
from tailer.store.writer import Writer, open_writer
from tailer.transcript.rows import Rows

log = logging.getLogger(__name__)


class _Progress(NamedTuple):
    cursor: Cursor
    rows: Rows
    chunk: Future[archive.Chunk] | None
    behind: int
    modified: int


_Outcome = _Progress | reader.Rewritten | OSError


class Ingester:
    def __init__(self, writer: Writer, settings: Settings, helpers: ThreadPoolExecutor) -> None:
        self.writer, self._settings, self._helpers = writer, settings, helpers
        self._prices = PriceList.shipped(settings.prices)
        self.bytes_read = 0
        self.files_read: set[int] = set()
        self.start_over()

    def start_over(self) -> None:
        """Drop all that is not committed. The store is the only state, so a sweep finds it again."""
        self.writer.db.rollback()
        self.backlog = Backlog()
        self.discovery = Discovery(self.writer, self._settings, self.backlog)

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
        """Read one batch. While the backlog has more, its commit is left to the next step."""
        turns = [(catalog.cursor(self.writer.db, id), allowance) for id, allowance in self.backlog.take().items()]
        commit = self._helpers.submit(self.writer.commit)
        try:
            outcomes = [(cursor, self._read(cursor, allowance)) for cursor, allowance in turns]
        finally:
            commit.result()  # These cursors are only true if that commit went through.
        for cursor, outcome in outcomes:
            self._write(cursor, outcome)
        if not self.backlog:
            self.writer.commit()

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

    def _read(self, cursor: Cursor, allowance: int) -> _Outcome:
        try:
            got = reader.read(cursor.path, cursor.position, resume_from(cursor), allowance)
        except (reader.Rewritten, OSError) as error:
            return error
        chunk = self._helpers.submit(archive.pack, got.fresh) if got.fresh else None
        data = got.unparsed + got.fresh
        rows, cursor = parse(cursor, data, self._settings.line_limit, at_end=not got.behind)
        cursor = cursor._replace(position=got.position, stamp=None if got.behind else got.stamp)
        return _Progress(cursor, rows, chunk, got.behind, got.modified)

    def _write(self, cursor: Cursor, outcome: _Outcome) -> None:
        if isinstance(outcome, _Progress) and outcome.cursor == cursor:
            return self.backlog.done(cursor.id, 0)
        self.writer.begin()
        match outcome:
            case _Progress():
                self._store(cursor, outcome)
            case reader.Rewritten():
                try:
                    cursor = self._branch(cursor, self._compare(cursor)[1], str(outcome))
                except OSError as error:
                    return self._write(cursor, error)
                self._write(cursor, self._read(cursor, TURN))
            case FileNotFoundError() | NotADirectoryError():
                catalog.set_missing(self.writer.db, cursor.id)
                self.backlog.done(cursor.id, 0)
            case OSError():
                catalog.set_error(self.writer.db, cursor.id, f"unreadable: {outcome.strerror}")
                if self.backlog.failed(cursor.id):
                    log.warning("%s: unreadable: %s", cursor.path, outcome.strerror)
        return None

    def _store(self, before: Cursor, progress: _Progress) -> None:
        derived.add(self.writer.db, progress.rows, self._prices)
        catalog.advance(self.writer.db, progress.cursor, progress.modified)
        if progress.chunk:
            archive.append(self.writer.db, before.version_id, before.position.size, progress.chunk.result())
            self.bytes_read += progress.chunk.result().size
            self.files_read.add(before.id)
        if progress.rows.damage:
            (offset, first), *others = progress.rows.damage
            more = f" (and {len(others):,} more; see the problems table)" if others else ""
            log.warning("%s, byte %d: %s%s", before.path, offset, first.reason, more)
        self.backlog.done(before.id, progress.behind)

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
    with open_writer(settings.db, command) as writer, ThreadPoolExecutor(2, "tailer-helper") as helpers:
        yield Ingester(writer, settings, helpers)
