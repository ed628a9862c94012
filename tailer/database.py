"""Open the database in today's format, to read it or to write it."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tailer.errors import TailerError
from tailer.store import lock, schema
from tailer.store.connection import snapshot
from tailer.store.format import FORMAT, format_of, format_of_file, open_checked

if TYPE_CHECKING:  # Reports start faster without the modules that only a writer needs.
    from tailer.store.writer import Writer

log = logging.getLogger(__name__)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open one snapshot of the database, with rows that have named columns."""
    with open_checked(path) as db:
        if not db:
            raise _no_database(path)
        if not schema.is_current(db):
            older = f"is in an older format ({format_of(db)})"
            state = older if format_of(db) < FORMAT else "has the schema of another tailer version"
            raise TailerError(
                f"{path} {state}: `tailer sync` or a restart of the daemon upgrades it. "
                "To leave a backup as it is, read it into another database with `tailer import`"
            )
        db.row_factory = sqlite3.Row
        with snapshot(db):
            yield db


@contextmanager
def writing(path: Path, command: str) -> Iterator["Writer"]:
    """Wait for the write lock, then create or upgrade the file."""
    from tailer.store.writer import open_writer

    with open_writer(path, command) as writer:
        bring_up_to_date(writer)
        yield writer


def upgrade_if_needed(path: Path, command: str) -> None:
    """Upgrade the file now, for a command that reads it before it writes."""
    with open_checked(path) as db:
        is_older = db is not None and not schema.is_current(db)
    if is_older:
        with writing(path, command):
            pass


def require(path: Path) -> None:
    """Raise an error if there is no database yet."""
    if not format_of_file(path):
        raise _no_database(path)


def bring_up_to_date(writer: "Writer") -> None:
    """Create or upgrade the file in one transaction, so that clients go from the old views to the new in one step."""
    if not schema.is_current(writer.db):
        if format_of(writer.db):
            log.info("upgrading %s", writer.path)
            if (daemon := lock.daemon(writer.path)) and daemon.pid != os.getpid():
                log.warning("%s is of the older version, and will stop: start it again, unless it is a service", daemon)
        with writer.transaction():
            create_or_upgrade(writer.db)


def create_or_upgrade(db: sqlite3.Connection) -> None:
    """Give the database today's schema, and fill the tables that are new. The caller owns the transaction."""
    from tailer.derive.refresh import search
    from tailer.derive.write import refresh_all

    if format_of(db):
        from tailer.store.schema.upgrade import upgrade

        emptied_layers = upgrade(db)
    else:
        emptied_layers = schema.create(db)
    search.set_options(db)
    if "materialized" in emptied_layers:
        refresh_all(db)
    if "search" in emptied_layers:
        search.index_again(db)


def _no_database(path: Path) -> TailerError:
    return TailerError(f"no database at {path} yet: `tailer setup`, `tailer sync` or `tailer run` makes it")
