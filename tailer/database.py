"""Open the database in today's format, to read it or to write it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tailer.derive import views
from tailer.errors import TailerError
from tailer.store import format as file_format
from tailer.store.connection import open_read_only, snapshot, temporary_database, transaction
from tailer.store.writer import Writer, open_writer

log = logging.getLogger(__name__)


@contextmanager
def reading(path: Path, *, may_copy: bool = True) -> Iterator[sqlite3.Connection]:
    """One snapshot, whose rows have names. A file in an older format is left as it is, and read through a copy."""
    require(path)
    with ExitStack() as stack:
        db = stack.enter_context(closing(open_read_only(path)))
        if not _is_current(db):
            if not may_copy:
                raise TailerError(f"{path} is in an older format: `tailer sync` or `tailer run` upgrades it")
            log.info("%s is in an older format, which is slow to read: `tailer sync` or `tailer run` upgrades it", path)
            copy = stack.enter_context(temporary_database())
            db.backup(copy)
            with transaction(copy):
                upgrade(copy)
            db = copy
        db.row_factory = sqlite3.Row
        with snapshot(db):
            yield db


@contextmanager
def writing(path: Path, command: str) -> Iterator[Writer]:
    """Wait for the write lock, then create or upgrade the file."""
    with open_writer(path, command) as writer:
        bring_up_to_date(writer)
        yield writer


def upgrade_if_older(path: Path, command: str) -> None:
    """For a command that reads before it writes, and would otherwise read through a copy."""
    if 0 < file_format.format_of_file(path) < len(file_format.MIGRATIONS):
        with writing(path, command):
            pass


def require(path: Path) -> None:
    if not file_format.format_of_file(path):
        raise TailerError(f"no database at {path} yet: `tailer sync` or `tailer run` makes it")


def bring_up_to_date(writer: Writer) -> None:
    if not _is_current(writer.db):
        if file_format.format_of(writer.db):
            log.info("upgrading %s", writer.path)
        with writer.transaction():
            upgrade(writer.db)


def upgrade(db: sqlite3.Connection) -> None:
    """Within the caller's transaction, so that clients go from the old views to the new in one step."""
    from tailer.derive.settle import search  # Reports start faster without these.
    from tailer.derive.write import settle_again

    is_older = not file_format.is_current(db)
    if is_older:
        file_format.migrate(db)
    views.create(db)  # Settling reads one of them.
    if is_older:
        settle_again(db)
        search.index_unspaced_again(db)


def _is_current(db: sqlite3.Connection) -> bool:
    return file_format.is_current(db) and views.are_current(db)
