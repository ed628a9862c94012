"""The file's format: refuse what is not ours, and migrate the tables of what is older."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.connection import open_read_only

OLDEST_SQLITE = (3, 37)  # The first with STRICT tables.
APPLICATION_ID = int.from_bytes(b"TAIL")
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("[0-9]*"))


def format_of_file(path: Path) -> int:
    """0 for a file that is absent or empty. Raises for one that this version must leave alone."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise TailerError(f"this Python has SQLite {sqlite3.sqlite_version}: use one with SQLite {needed} or later")
    if not path.exists():
        return 0
    if not path.is_file():
        raise TailerError(f"{path} is not a file")
    try:
        with closing(open_read_only(path)) as db:
            owner, version, objects = db.execute("""
                SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                FROM pragma_application_id, pragma_user_version
            """).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise TailerError(f"{path} is not a tailer database") from None
        if failures.is_damage(error):
            raise TailerError(f"{path} is cut short, or its schema is damaged: put a backup in its place") from None
        raise
    if owner != APPLICATION_ID and (owner or version or objects):
        raise TailerError(f"{path} is not a tailer database")
    if version > len(MIGRATIONS):
        raise TailerError(f"{path} was written by a newer tailer: upgrade to open it")
    return int(version)


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def is_current(db: sqlite3.Connection) -> bool:
    return format_of(db) == len(MIGRATIONS)


def migrate(db: sqlite3.Connection, up_to: int | None = None) -> None:
    """Apply each pending folder of SQL files, within the caller's transaction."""
    import sqlite_utils  # It takes as long to import as a whole report takes to run.

    folders = MIGRATIONS[:up_to]
    migrations = sqlite_utils.Migrations("tailer")
    for folder in folders:

        @migrations(name=folder.name)
        def apply(_: sqlite_utils.Database, folder: Path = folder) -> None:
            for script in sorted(folder.glob("*.sql")):
                for statement in statements(script):
                    db.execute(statement)

    migrations.apply(sqlite_utils.Database(db, execute_plugins=False, recursive_triggers=False))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(folders)}")


def statements(script: Path) -> Iterator[str]:
    """One by one: sqlite3's `executescript` would commit, and sqlite-utils' takes quadratic time."""
    statement = ""
    for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if statement.strip():
        yield statement
