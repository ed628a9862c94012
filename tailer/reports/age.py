"""Find out how old the data is. The status line uses this, so it must import little."""

from pathlib import Path
from typing import NamedTuple

from tailer.store import freshness, lock


class DataAge(NamedTuple):
    has_daemon: bool  # While a daemon runs, the data is current.
    caught_up_at: str | None  # When a writer last had nothing left to read.


def data_age(db_path: Path) -> DataAge:
    return DataAge(lock.daemon(db_path) is not None, freshness.caught_up_at(db_path))
