"""Work off the backlog, a batch at a time. A batch's bytes, rows and offsets are one transaction.

Parsing needs the GIL, while SQLite and zstd do not. So a helper thread inserts, indexes and commits each
batch while the next is parsed, and compresses that one while its statements are planned.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tailer.config import Settings
from tailer.ingest.backlog import SLACK, Backlog
from tailer.ingest.discovery import Discovery
from tailer.ingest.parse import parse, resume_from
from tailer.sources import reader
from tailer.store import archive, catalog, derived, requests
from tailer.store.catalog import Cursor
from tailer.store.prices import PriceList
from tailer.store.writer import Writer, open_writer
from tailer.transcript.rows import Rows

log = logging.getLogger(__name__)


class _Turn(NamedTuple):
    """What came of reading one file."""

    before: Cursor
    after: Cursor
    reading: reader.Reading
    rows: Rows


class Ingester:
    def __init__(self, writer: Writer, settings: Settings, helper: ThreadPoolExecutor) -> None:
        self.writer, self._settings, self._helper = writer, settings, helper
        self._prices = PriceList.shipped(settings.prices)
        self.bytes_read = 0
        self.files_read: set[int] = set()
        self.start_over()

    def start_over(self) -> None:
        """Drop all that is not committed. The store is the only state, so a sweep finds it again."""
        self.writer.rollback()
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
        db = self.writer.db
        allowances = {catalog.cursor(db, file_id): size for file_id, size in self.backlog.take().items()}
        commit = self._helper.submit(self.writer.commit)
        try:
            outcomes = {cursor: self._read(cursor, allowance) for cursor, allowance in allowances.items()}
        finally:
            commit.result()  # Those cursors are true only if this commit went through.
        if turns := [turn for cursor, outcome in outcomes.items() if (turn := self._settle(cursor, outcome))]:
            self.writer.begin()
            chunks = self._helper.map(archive.pack, [turn.reading.fresh for turn in turns])
            self.writer.defer(derived.plan(db, [turn.rows for turn in turns], self._prices))
            for turn, chunk in zip(turns, chunks, strict=True):
                self._advance(turn, chunk)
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

    def _read(self, cursor: Cursor, allowance: int) -> _Turn | reader.Rewritten | OSError:
        try:
            reading = reader.read(cursor.path, cursor.position, resume_from(cursor), allowance)
        except (reader.Rewritten, OSError) as error:
            return error
        at_end = not reading.behind
        rows, after = parse(cursor, reading.unparsed + reading.fresh, self._settings.line_limit, at_end=at_end)
        after = after._replace(position=reading.position, stamp=reading.stamp if at_end else None)
        return _Turn(cursor, after, reading._replace(unparsed=b""), rows)

    def _settle(self, cursor: Cursor, outcome: _Turn | reader.Rewritten | OSError) -> _Turn | None:
        """Deal with a file that is rewritten, gone or unreadable. Returns what there is to store."""
        if isinstance(outcome, _Turn):
            self.backlog.done(cursor.id, outcome.reading.behind)
            return outcome if outcome.after != outcome.before else None
        self.writer.begin()
        if isinstance(outcome, reader.Rewritten):
            try:
                cursor = self._branch(cursor, self._compare(cursor)[1], str(outcome))
            except OSError as error:
                return self._settle(cursor, error)
            return self._settle(cursor, self._read(cursor, SLACK))
        if isinstance(outcome, FileNotFoundError | NotADirectoryError):
            catalog.set_missing(self.writer.db, cursor.id)
            self.backlog.done(cursor.id, 0)
        else:
            catalog.set_error(self.writer.db, cursor.id, f"unreadable: {outcome.strerror}")
            if self.backlog.failed(cursor.id):
                log.warning("%s: unreadable: %s", cursor.path, outcome.strerror)
        return None

    def _advance(self, turn: _Turn, chunk: archive.Chunk) -> None:
        catalog.advance(self.writer.db, turn.after, turn.reading.modified)
        if chunk.size:
            archive.append(self.writer.db, turn.before.version_id, turn.before.position.size, chunk)
            self.bytes_read += chunk.size
            self.files_read.add(turn.before.id)
        if turn.rows.damage:
            (offset, first), *others = turn.rows.damage
            more = f" (and {len(others):,} more: see the problems table)" if others else ""
            log.warning("%s, byte %d: %s%s", turn.before.path, offset, first.reason, more)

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
    with open_writer(settings.db, command) as writer, ThreadPoolExecutor(1, "tailer-helper") as helper:
        yield Ingester(writer, settings, helper)
