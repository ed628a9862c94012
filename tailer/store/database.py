"""Open the file: refuse what is not ours, migrate what is older."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from tailer.errors import TailerError

APPLICATION_ID = int.from_bytes(b"TAIL")
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("[0-9]*"))


def open_reader(path: Path) -> sqlite3.Connection:
    """A connection that cannot write. Before SQLite 3.51.3, a second one that can may corrupt the WAL."""
    version = format_version(path)
    if not version:
        raise TailerError(f"no database at {path} yet: `tailer sync` or `tailer run` makes it")
    if version < len(MIGRATIONS):
        raise TailerError(f"{path} is in an older format: `tailer sync` or `tailer run` upgrades it")
    connection = _read_only(path)
    connection.row_factory = sqlite3.Row
    return connection


def open_writer(path: Path) -> sqlite3.Connection:
    """The one connection that writes. Hold the lock first."""
    version = format_version(path)
    if not version:
        path.touch(0o600)  # SQLite gives the WAL the same mode.
        path.chmod(0o600)
    elif not os.access(path, os.W_OK):
        raise TailerError(f"cannot write to {path}: Permission denied")
    connection = sqlite3.connect(path, timeout=0.5, isolation_level=None, check_same_thread=False)
    connection.executescript("""
        PRAGMA page_size = 8192;
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL; -- A power cut may undo the last commits, offsets included.
        PRAGMA cache_size = -16000;
        PRAGMA wal_autocheckpoint = 4000; -- Several batches of a backfill: each checkpoint waits for the disk.
        PRAGMA journal_size_limit = 64000000;
        PRAGMA secure_delete = OFF; -- Some builds have it on. `forget` erases by other means.
    """)
    if version < len(MIGRATIONS):
        migrate(connection)
    return connection


def format_version(path: Path) -> int:
    """0 for a file that is absent or empty. Raises for one that this version must leave alone."""
    if not path.exists():
        return 0
    if not path.is_file():
        raise TailerError(f"{path} is not a file")
    connection = _read_only(path)
    try:
        owner, version, objects = connection.execute("""
            SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version
        """).fetchone()
        if owner != APPLICATION_ID and (owner or version or objects):
            raise TailerError(f"{path} is not a tailer database")
        applied = connection.execute("SELECT count(*) FROM _sqlite_migrations").fetchone()[0] if objects else 0
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise TailerError(f"{path} is not a tailer database") from None
        raise
    finally:
        connection.close()
    if max(version, applied) > len(MIGRATIONS):
        raise TailerError(f"{path} was written by a newer tailer: upgrade to open it")
    return int(version)


def migrate(connection: sqlite3.Connection) -> None:
    """Apply each pending folder of SQL files, all in one transaction."""
    import sqlite_utils  # It takes as long to import as a whole report takes to run.

    migrations = sqlite_utils.Migrations("tailer")
    for folder in MIGRATIONS:

        @migrations(name=folder.name)
        def apply(db: sqlite_utils.Database, folder: Path = folder) -> None:
            for script in sorted(folder.glob("*.sql")):
                for statement in _statements(script.read_text(encoding="utf-8")):
                    db.execute(statement)

    db = sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
    with db.atomic():
        migrations.apply(db)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _statements(script: str) -> Iterator[str]:
    """Inside a transaction, sqlite-utils' `executescript` looks for the end after each character: 0.3 s here."""
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            yield statement
            statement = ""
    yield statement


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)
