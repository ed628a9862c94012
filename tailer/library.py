"""Let a Python program read and follow the database."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tailer import config, database
from tailer.errors import Restart, TailerError
from tailer.store.connection import open_read_only

if TYPE_CHECKING:
    from tailer.live.stream import Stream
    from tailer.reports.live.rows import Event


def connect(path: str | os.PathLike[str] | None = None) -> sqlite3.Connection:
    """Open the database read-only. By default it is the one that the commands use.

    Raise `TailerError` if there is none yet, or if it is not of this version's format.
    """
    file = _database_at(path)
    with database.reading(file):
        return open_read_only(file)


def follow(after: int | None = None, *, path: str | os.PathLike[str] | None = None) -> "Iterator[Event]":
    """Yield the events of `tailer tail --json` for ever: from now on, or after the node with the id `after`."""
    from tailer.live.stream import EventFilter, Stream, cursor_for

    if after is not None and (type(after) is not int or after < 0):
        raise ValueError(f"after must be the id of a node, or 0, and not {after!r}")
    file = _database_at(path)
    with database.reading(file) as db:
        cursor = cursor_for(db, after)
    # This function is no generator itself, so that "now" is the time of the call, and not of the first `next`.
    return _events_of(Stream(file, cursor, EventFilter(), with_present_waits=False))


def _events_of(stream: "Stream") -> "Iterator[Event]":
    try:
        for events in stream.batches():
            yield from events
    except Restart:  # A command starts itself again. Someone else's program must decide that for itself.
        raise TailerError("tailer was upgraded: start this program again, with the last id as `after`") from None


def _database_at(path: str | os.PathLike[str] | None) -> Path:
    if path is not None:
        return config.absolute_path(os.fspath(path))
    return config.load(os.environ.get("TAILER_CONFIG"), os.environ.get("TAILER_DB")).db
