"""One writer for each database. The kernel drops the lock when its holder dies, however that happens."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from tailer.errors import TailerError


class Holder(NamedTuple):
    pid: int
    command: str


@contextmanager
def hold(db: Path, command: str) -> Iterator[None]:
    with open(_lock_path(db), "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as lock:
        for _ in range(10):  # A report may be holding it for an instant, to see who does.
            if _acquire(lock, fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
            pid, other = _read(lock)
            raise TailerError(f"{db} is in use by `tailer {other}` (pid {pid}); stop that first")
        lock.truncate(0)
        print(os.getpid(), command, file=lock, flush=True)
        yield


def holder(db: Path) -> Holder | None:
    try:
        with open(_lock_path(db)) as lock:
            return None if _acquire(lock, fcntl.LOCK_SH) else _read(lock)
    except OSError:
        return None


def _lock_path(db: Path) -> str:
    return f"{db.resolve()}.lock"


def _acquire(lock: TextIO, mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _read(lock: TextIO) -> Holder:
    lock.seek(0)
    pid, _, command = lock.read().strip().partition(" ")
    return Holder(int(pid or 0), command)
