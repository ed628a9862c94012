"""Open connections and transactions. Each transaction is a `with` block: nothing else begins or ends one."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import failures, side_files

PAGE_SIZE = 8192
WAL_LIMIT = 32 * 2**20  # Bytes. It holds several batches, because each WAL checkpoint waits for the disk.
LOCK_WAIT_SECONDS = 5.0
WRITER_WAIT_SECONDS = 0.5  # For each try.
STEPS_BETWEEN_CHECKS = 10_000  # How often a query with a time limit checks the clock.


def open_read_only(path: Path, timeout: float = LOCK_WAIT_SECONDS) -> sqlite3.Connection:
    """Open a connection that cannot write. Before SQLite 3.51.3, a second one that can write may corrupt the WAL."""
    path = path.resolve()
    uri = f"{_uri(path)}?mode=ro"
    try:
        return _connect_and_read(uri, timeout)
    except sqlite3.Error as error:
        if not failures.cannot_create_wal_files(error):
            raise
    # The folder is read-only, or the disk is full. SQLite can then keep the index of the WAL in its own memory.
    if all(side_files.path_of(path, suffix).exists() for suffix in (side_files.SHM, side_files.WAL)):
        return _connect(f"{uri}&readonly_shm=1", timeout)
    if wal_size(path):
        raise TailerError(f"{path} has changes in its -wal file: copy both to a folder that can be written to")
    return _connect(f"{uri}&immutable=1", timeout)  # No writer is open, or it would have made those files.


def open_read_write(path: Path, client_wait: float = 0) -> sqlite3.Connection:
    """Open the only connection that writes. Take the write lock first.

    A backup is not in WAL mode, and can switch to it only while no client reads. Wait `client_wait` seconds for that.
    """
    db = _connect(_uri(path.absolute()), timeout=max(client_wait, WRITER_WAIT_SECONDS))
    try:
        db.executescript(f"""
            PRAGMA page_size = {PAGE_SIZE};
            PRAGMA fullfsync = ON; -- These two are for macOS, whose plain fsync leaves data in the drive's cache.
            PRAGMA checkpoint_fullfsync = ON;
            PRAGMA journal_mode = WAL;
            PRAGMA busy_timeout = {1000 * WRITER_WAIT_SECONDS:.0f};
            PRAGMA synchronous = NORMAL; -- A power cut may undo the last commits, offsets included.
            PRAGMA cache_size = -16000;
            PRAGMA temp_store = MEMORY; -- The temporary folder may be small.
            PRAGMA wal_autocheckpoint = 0; -- The writer runs each one itself, so that the guard knows of it.
            PRAGMA journal_size_limit = {WAL_LIMIT}; -- The WAL's size then shows when a WAL checkpoint is due.
            PRAGMA secure_delete = OFF; -- Some builds have it on. `forget` erases by other means.
        """)
    except sqlite3.Error:
        db.close()
        raise
    return db


def close_without_checkpoint(db: sqlite3.Connection) -> None:
    """Close the connection without writing to the file. The last connection normally runs a WAL checkpoint."""
    # The interrupt stops that WAL checkpoint before its first page. `setconfig` would need Python 3.12.
    db.interrupt()
    db.close()


def leave_wal_files(path: Path) -> None:
    """Create the -wal and -shm files, if possible. A connection that cannot write does not delete them as it closes."""
    with suppress(sqlite3.Error, TailerError):
        open_read_only(path).close()


def open_temporary_copy(path: Path, page_size: int = PAGE_SIZE) -> sqlite3.Connection:
    return _open_disposable(_uri(path.absolute()), page_size)


@contextmanager
def temporary_database() -> Iterator[sqlite3.Connection]:
    """Yield an empty database in the temporary folder. SQLite deletes it, even after a kill.

    It is for readers, which may not be allowed to write beside the database.
    """
    try:
        with closing(_open_disposable("", PAGE_SIZE)) as db:
            yield db
    except sqlite3.Error as error:
        if not failures.is_full(error):
            raise
        raise TailerError("no room for a copy in the temporary folder: set SQLITE_TMPDIR to a larger one") from None


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Run the block in a transaction: after a kill, either all its writes are there or none."""
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        db.rollback()


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """Let the block read one consistent snapshot."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


def limit_time(db: sqlite3.Connection, seconds: float, check: Callable[[], None] = lambda: None) -> None:
    """Interrupt any query that is still running after `seconds`, or as soon as `check` raises an exception."""
    deadline = time.monotonic() + seconds

    def is_over() -> bool:
        check()
        return time.monotonic() > deadline

    db.set_progress_handler(is_over, STEPS_BETWEEN_CHECKS)


def copy_into(db: sqlite3.Connection, empty_file: Path) -> None:
    """Write a consistent copy that has no free page, and so no trace of what was deleted."""
    try:
        db.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(empty_file.absolute())])
    finally:
        Path(f"{empty_file}-journal").unlink(missing_ok=True)  # SQLite leaves it if the disk fills.


def total_bytes(db: sqlite3.Connection) -> int:
    """Return the size that the file has after a WAL checkpoint."""
    return int(db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0])


def free_bytes(db: sqlite3.Connection) -> int:
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    return int(db.execute(query).fetchone()[0])


def wal_size(path: Path) -> int:
    try:
        return side_files.path_of(path, side_files.WAL).stat().st_size
    except FileNotFoundError:
        return 0


def _uri(path: Path) -> str:
    """Return the URI of an absolute path. SQLite takes no host name, so that of a Windows share goes into the path."""
    after_scheme = path.as_uri().removeprefix("file://")
    return f"file://{after_scheme}" if after_scheme.startswith("/") else f"file:////{after_scheme}"


def _open_disposable(uri: str, page_size: int) -> sqlite3.Connection:
    """Open a database that does not have to survive a crash."""
    db = _connect(uri)
    db.executescript(f"""
        PRAGMA page_size = {page_size};
        PRAGMA journal_mode = MEMORY;
        PRAGMA synchronous = OFF;
        PRAGMA cache_size = -64000;
        PRAGMA temp_store = MEMORY;
    """)
    return db


def _connect_and_read(uri: str, timeout: float) -> sqlite3.Connection:
    """Connect and read once, since only then does SQLite open or create the -wal and -shm files."""
    db = _connect(uri, timeout)
    try:
        db.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error:
        db.close()
        raise
    return db


def _connect(uri: str, timeout: float = LOCK_WAIT_SECONDS) -> sqlite3.Connection:
    return sqlite3.connect(
        uri,
        uri=True,
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=512,  # One append runs about as many different statements as the default cache holds.
    )
