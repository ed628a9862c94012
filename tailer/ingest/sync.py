"""Catch up once."""

from collections.abc import Callable
from typing import NamedTuple

from tailer.config import Settings
from tailer.ingest.ingester import open_ingester


class Summary(NamedTuple):
    bytes_read: int
    files_read: int
    problems: int  # In the whole store.


def sync(settings: Settings, *, recheck: bool = False, progress: Callable[[int, int], None] | None = None) -> Summary:
    """`progress` hears the bytes read and the bytes left after each batch."""
    with open_ingester(settings, "sync") as ingester:
        ingester.prepare()
        if recheck:
            ingester.recheck()
        ingester.discovery.sweep()
        while ingester.backlog:
            ingester.step()
            if progress:
                progress(ingester.bytes_read, ingester.backlog.size())
        ingester.writer.commit()
        ingester.writer.truncate_wal()
        (problems,) = ingester.writer.db.execute("SELECT count(*) FROM problems").fetchone()
        return Summary(ingester.bytes_read, len(ingester.files_read), problems)
