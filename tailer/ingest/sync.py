"""Catch up once."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple, Protocol

from tailer import database
from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.ingest.ingester import Ingester
from tailer.ingest.rewrites import recheck_all
from tailer.store.writer import Writer
from tailer.upkeep.purge import finish_purge, needs_purge, vacuum_if_needed


class Work(Protocol):
    @property
    def has_work(self) -> bool: ...

    def bytes_left(self) -> int: ...

    def step(self) -> None: ...


class Summary(NamedTuple):
    bytes_read: int
    files_read: int
    problems: int  # In the whole database.


def sync(settings: Settings, *, recheck: bool = False, progress: Callable[[float], None] | None = None) -> Summary:
    """Read all that is new. After each batch, call `progress` with the share of the work that is done."""
    with database.writing(settings.db, "sync") as writer, closing(Ingester(writer, settings)) as ingester:
        remembered.log_note(writer.db, settings)
        ingester.log_if_rows_are_stale()
        finish_purge(writer)
        if recheck:
            recheck_all(writer)
        ingester.rescan()
        work_through(ingester, progress)
        ingester.note_if_caught_up()
        tidy_up(writer)
        (problems,) = writer.db.execute("SELECT count(*) FROM problems").fetchone()
        return Summary(ingester.batches.bytes_read, len(ingester.batches.files_read), problems)


def work_through(work: Work, progress: Callable[[float], None] | None) -> None:
    bytes_at_first = work.bytes_left() or 1
    while work.has_work:
        work.step()
        if progress:
            progress(1 - work.bytes_left() / bytes_at_first)


def tidy_up(writer: Writer) -> None:
    """Leave the file purged and its WAL empty."""
    vacuum_if_needed(writer)
    writer.truncate_wal()
    if needs_purge(writer.db):
        raise TailerError("the transcripts were read, but the file may still hold what was forgotten or redacted")
