"""Open the database in today's format, to read it or to write it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tailer.errors import NeedsRebuild, TailerError
from tailer.store import failures, schema
from tailer.store.connection import snapshot, temporary_database, transaction
from tailer.store.format import FORMAT, format_of, format_of_file, open_checked

if TYPE_CHECKING:  # Reports start faster without the modules that only a writer needs.
    from tailer.store.writer import Writer

log = logging.getLogger(__name__)


@contextmanager
def reading(path: Path, *, may_copy: bool = True) -> Iterator[sqlite3.Connection]:
    """Open one snapshot of the database, with rows that have named columns.

    A file in an older format is not changed. It is read through an upgraded temporary copy.
    """
    with ExitStack() as stack:
        db = stack.enter_context(open_checked(path))
        if not db:
            raise _no_database(path)
        if not schema.is_current(db):
            state = "is in an older format" if format_of(db) < FORMAT else "has the schema of another tailer version"
            if not may_copy:
                raise TailerError(f"{path} {state}: `tailer sync` or `tailer run` upgrades it")
            log.info("%s %s, which is slow to read: `tailer sync` or `tailer run` upgrades it", path, state)
            copy = stack.enter_context(temporary_database())
            db.backup(copy)
            with transaction(copy):
                create_or_upgrade(copy)
            db = copy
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


def upgrade_if_older(path: Path, command: str) -> None:
    """Upgrade the file now, so that a command that reads before it writes need not read through a copy."""
    if 0 < format_of_file(path) < FORMAT:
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
        with writer.transaction():
            create_or_upgrade(writer.db)


def create_or_upgrade(db: sqlite3.Connection) -> None:
    """Give the database today's schema, and fill the tables that are new. The caller owns the transaction."""
    from tailer.derive.refresh import search
    from tailer.derive.write import refresh_all
    from tailer.store.schema.upgrade import upgrade

    is_older_format = 0 < format_of(db) < FORMAT
    try:
        emptied_layers = upgrade(db)
    except sqlite3.Error as error:
        if not (is_older_format and failures.is_mismatch(error)):
            raise
        raise NeedsRebuild(
            f"the database cannot be upgraded ({error}): a tailer from between two releases may have written it; "
            "run `tailer rebuild`, which makes the tables again from the archive"
        ) from None
    if "materialized" in emptied_layers:
        refresh_all(db)
    if "search" in emptied_layers:
        search.index_again(db)


def _no_database(path: Path) -> TailerError:
    return TailerError(f"no database at {path} yet: `tailer sync` or `tailer run` makes it")
