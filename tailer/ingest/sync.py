"""Catch up once."""

from contextlib import closing
from typing import NamedTuple

from tailer import database
from tailer.config import Settings, remembered
from tailer.errors import TailerError
from tailer.ingest.batches import BatchWriter
from tailer.ingest.exchange.new_database import prepare_new_database
from tailer.ingest.exchange.run import Wishes, exchange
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


def sync(settings: Settings, *, recheck: bool = False) -> Summary:
    """Read all that is new."""
    with database.writing(settings.db, "sync") as writer:
        prepare_new_database(writer, settings)
        finish_purge(writer)
        if recheck:
            repair_all(writer, settings)
            recheck_all(writer)
        reads: list[BatchWriter] = []

        def read_transcripts() -> None:
            with closing(Ingester(writer, settings)) as ingester:
                if not reads:
                    remembered.log_note(writer.db, settings)
                    ingester.log_if_rows_are_stale()
                ingester.rescan()
                work_through(ingester, "Reading")
                ingester.note_if_caught_up()
            reads.append(ingester.batches)

        read_transcripts()
        # Another machine may have let a session in again.
        wishes = Wishes(checks_all=recheck, after_adopting=read_transcripts)
        exchanged = exchange(writer, settings, wishes)
        tidy_up(writer)
        exchanged.require_erasures()
        (problems,) = writer.db.execute("SELECT count(*) FROM problems").fetchone()
        bytes_read = sum(each.bytes_read for each in reads) + exchanged.bytes_read
        return Summary(bytes_read, sum(len(each.files_read) for each in reads) + exchanged.files_read, problems)


def tidy_up(writer: Writer) -> None:
    """Leave the file purged and its WAL empty."""
    vacuum_if_needed(writer)
    writer.truncate_wal()
    if needs_purge(writer.db):
        raise TailerError("the transcripts were read, but the file may still hold what was forgotten or redacted")
