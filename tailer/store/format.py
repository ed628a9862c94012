"""Read the file's format number, and refuse a file that is not a tailer database."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tailer.errors import CannotOpen, TailerError
from tailer.store import failures, side_files
from tailer.store.connection import open_read_only

OLDEST_SQLITE = (3, 37)  # The first with STRICT tables.
APPLICATION_ID = int.from_bytes(b"TAIL")
FORMAT = 4  # Stored as `PRAGMA user_version`.
# Builds of one format can differ too. Raise this with each change to the schema or the parser, and never lower it.
REVISION = 8
REVISION_VIEW = "tailer_revision"  # A view is read with the schema, so no damaged page can hide it.

_WAY_OUT = "`tailer rebuild` fills a new one from the backup folder. If there is none, put a backup in its place"


def format_of_file(path: Path) -> int:
    """Return the format number, or 0 if the file is absent or empty. Raise if this release must not open it."""
    with open_checked(path) as db:
        return format_of(db) if db else 0


@contextmanager
def open_checked(path: Path) -> Iterator[sqlite3.Connection | None]:
    """Open the file to read it. Give None if it is absent or empty, and raise if this release must not open it."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise TailerError(f"this Python has SQLite {sqlite3.sqlite_version}: use one with SQLite {needed} or later")
    if not path.exists():
        yield None
        return
    if not path.is_file():
        raise TailerError(f"{path} is not a file")
    with ExitStack() as stack:
        try:
            db = stack.enter_context(closing(open_read_only(path)))
            ((owner, version, objects),) = db.execute("""
                SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                FROM pragma_application_id, pragma_user_version
            """)
        except UnicodeDecodeError:  # SQLite's message quotes the damaged bytes.
            raise CannotOpen(f"{path} has a damaged schema: {_WAY_OUT}") from None
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                was_ours = side_files.path_of(path, side_files.BACKUP_NOTE).exists()
                how = f"has a damaged first page: {_WAY_OUT}" if was_ours else "is not a tailer database"
                raise CannotOpen(f"{path} {how}") from None
            if failures.is_damage(error):
                raise CannotOpen(f"{path} is cut short, or its schema is damaged: {_WAY_OUT}") from None
            raise
        if owner != APPLICATION_ID and (owner or version or objects):
            raise TailerError(f"{path} is not a tailer database")
        if version > FORMAT or _revision_of(db) > REVISION:
            raise TailerError(f"{path} was written by a newer tailer: upgrade to open it")
        yield db if version else None


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _revision_of(db: sqlite3.Connection) -> int:
    is_stored = db.execute("SELECT 1 FROM sqlite_schema WHERE type = 'view' AND name = ?", [REVISION_VIEW]).fetchone()
    return int(db.execute(f"SELECT revision FROM {REVISION_VIEW}").fetchone()[0]) if is_stored else 0
