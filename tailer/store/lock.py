"""Allow one writer at a time. The daemon releases the write lock while a command waits for it.

Each lock is one of the `side_files`. The kernel drops a lock when its holder dies, however that happens.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from tailer.errors import TailerError
from tailer.store.side_files import BELL, DAEMON_LOCK, QUEUE, WRITE_LOCK, path_of
from tailer.system import native

DAEMON = "run"
POLL_SECONDS = 0.02
BRIEF_WAIT_SECONDS = 0.2  # A report holds a lock for an instant, to see whether anyone else does.
QUIET_WAIT_SECONDS = 3.0  # The daemon releases the lock within this time.
LONGEST_WAIT_SECONDS = 600.0


class Holder(NamedTuple):
    pid: int
    command: str

    def __str__(self) -> str:
        return f"`tailer {self.command}` (pid {self.pid})"


_UNNAMED = Holder(pid=0, command="")


class InUse(TailerError):
    pass


@contextmanager
def as_writer(db: Path, command: str) -> Iterator[None]:
    """Hold the write lock. A command waits for it. The daemon has other work, so it gets `InUse` instead."""
    with _open(db, WRITE_LOCK) as lock:
        if not _acquire_soon(lock):
            if command == DAEMON:
                raise InUse(f"{db} is in use by {_holder_named_in(lock)}")
            _wait_in_queue(db, lock)
        _write_holder(lock, command)
        if command == DAEMON and _holder(db, DAEMON_LOCK) == _UNNAMED:
            with _open(db, DAEMON_LOCK) as daemons_lock:
                _write_holder(daemons_lock, DAEMON)
        yield


@contextmanager
def as_daemon(db: Path) -> Iterator[None]:
    """Hold the daemon's lock. If the disk is too full to name the holder, `as_writer` names it later."""
    with _open(db, DAEMON_LOCK) as lock:
        if not _acquire_soon(lock):
            raise TailerError(f"{db} is in use by {_holder_named_in(lock)}; stop that first")
        _write_holder(lock, DAEMON)
        yield


@contextmanager
def as_single_instance(db: Path, command: str, suffix: str) -> Iterator[None]:
    """Hold a lock that lets only one process run this command on the database."""
    with _open(db, suffix) as lock:
        if not _acquire_soon(lock):
            raise TailerError(f"{_holder_named_in(lock)} is already running for {db}; stop that first")
        _write_holder(lock, command)
        yield


def has_anyone_in(queue_file: str) -> bool:
    """Return whether a command is waiting to write."""
    with suppress(FileNotFoundError), open(queue_file, "rb", buffering=0) as queue:
        return not native.try_lock(queue.fileno(), shared=False)
    return False


def is_held(db: Path) -> bool:
    """Return whether the daemon or a command is writing."""
    return _holder(db, WRITE_LOCK) is not None


def daemon(db: Path) -> Holder | None:
    """Return the daemon, if one is running. Its pid is 0 if it could not write to its lock file."""
    holder = _holder(db, DAEMON_LOCK)
    return holder and holder._replace(command=DAEMON)


def has_instance(db: Path, suffix: str) -> bool:
    """Return whether a process holds the lock file with this suffix."""
    return _holder(db, suffix) is not None


def _wait_in_queue(db: Path, lock: TextIO) -> None:
    import logging  # The status line imports this module, and has to start fast.

    with _open(db, QUEUE) as queue, _ringing(db):
        _acquire_soon(queue, QUIET_WAIT_SECONDS, shared=True)  # The daemon takes it for an instant, to test it.
        if _acquire_soon(lock, QUIET_WAIT_SECONDS):
            return
        logging.getLogger(__name__).info("waiting for %s", _holder_named_in(lock))
        if not _acquire_soon(lock, LONGEST_WAIT_SECONDS):
            raise InUse(f"{db} is still in use by {_holder_named_in(lock)}; try again once that is done")


@contextmanager
def _ringing(db: Path) -> Iterator[None]:
    """Make an idle daemon look at the queue at once. Without this it does so every few seconds."""
    with suppress(OSError):
        path_of(db, BELL).touch(0o600)
    try:
        yield
    finally:
        with suppress(OSError):
            path_of(db, BELL).unlink()


def _holder(db: Path, suffix: str) -> Holder | None:
    with suppress(OSError), open(path_of(db, suffix)) as lock:
        return None if _acquire(lock, shared=True) else _holder_named_in(lock)
    return None


def _open(db: Path, suffix: str) -> TextIO:
    try:
        db.parent.mkdir(0o700, parents=True, exist_ok=True)
        return open(path_of(db, suffix), "a+", opener=lambda path, flags: os.open(path, flags, 0o600))
    except OSError as error:
        raise TailerError(f"cannot write to {db}: {error.strerror}") from None


def _acquire(lock: TextIO, *, shared: bool = False) -> bool:
    return native.try_lock(lock.fileno(), shared=shared)


def _acquire_soon(lock: TextIO, seconds: float = BRIEF_WAIT_SECONDS, *, shared: bool = False) -> bool:
    deadline = time.monotonic() + seconds
    while not _acquire(lock, shared=shared):
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _write_holder(lock: TextIO, command: str) -> None:
    with suppress(OSError):  # A full disk may have no room for the name. The lock works without it.
        lock.truncate(0)
        os.write(lock.fileno(), f"{os.getpid()} {command}\n".encode())


def _holder_named_in(lock: TextIO) -> Holder:
    os.lseek(lock.fileno(), 0, os.SEEK_SET)
    pid, _, command = os.read(lock.fileno(), 100).decode().strip().partition(" ")
    return Holder(int(pid or 0), command)
