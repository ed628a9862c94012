"""Catch up once."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from tailer import database
from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.ingest.exchange.run import Wishes, exchange, prepare_new_database
from tailer.ingest.ingester import Ingester
from tailer.ingest.rewrites import recheck_all
from tailer.ingest.work import work_through
from tailer.store.writer import Writer
from tailer.upkeep.purge import finish_purge, needs_purge, vacuum_if_needed
from tailer.upkeep.repair import repair_all


class Summary(NamedTuple):
    bytes_read: int
    files_read: int
    problems: int  # In the whole database.


def sync(settings: Settings, *, recheck: bool = False, progress: Callable[[float], None] | None = None) -> Summary:
    """Read all that is new. After each batch, call `progress` with the share of the work that is done."""
    with database.writing(settings.db, "sync") as writer:
        prepare_new_database(writer, settings)
        finish_purge(writer)
        if recheck:
            repair_all(writer, settings)
            recheck_all(writer)
        with closing(Ingester(writer, settings)) as ingester:
            remembered.log_note(writer.db, settings)
            ingester.log_if_rows_are_stale()
            ingester.rescan()
            work_through(ingester, progress)
            ingester.note_if_caught_up()
        exchanged = exchange(writer, settings, Wishes(checks_all=recheck, progress=progress))
        tidy_up(writer)
        exchanged.require_erasures()
        (problems,) = writer.db.execute("SELECT count(*) FROM problems").fetchone()
        bytes_read = ingester.batches.bytes_read + exchanged.bytes_read
        return Summary(bytes_read, len(ingester.batches.files_read) + exchanged.files_read, problems)


def tidy_up(writer: Writer) -> None:
    """Leave the file purged and its WAL empty."""
    vacuum_if_needed(writer)
    writer.truncate_wal()
    if needs_purge(writer.db):
        raise TailerError("the transcripts were read, but the file may still hold what was forgotten or redacted")
