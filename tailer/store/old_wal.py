"""Keep a WAL that must not stay beside the file which now has the database's name, and say where it is."""

import logging
import os
import shutil
from itertools import count
from pathlib import Path

log = logging.getLogger(__name__)


def move_aside(wal: Path) -> None:
    """Rename it. Clients that have it open go on reading it."""
    _report(wal.rename(_unused_name(wal)))


def copy_aside_and_empty(wal: Path) -> None:
    """Copy it, and empty the original: else a client that has it open would write it into the file as it closes."""
    kept = _unused_name(wal)
    try:
        kept.touch(0o600)
        with wal.open("rb") as original, kept.open("wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
    except OSError:
        wal.replace(kept)  # A rename works on a full disk too.
    else:
        os.truncate(wal, 0)
    _report(kept)


def _unused_name(wal: Path) -> Path:
    names = (f"{wal}.old" if number == 1 else f"{wal}.old.{number}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _report(kept: Path) -> None:
    log.warning(
        "the last commits to the previous database are kept in %s; "
        "if you still have that database, as NAME, rename this file to NAME-wal before you open it. "
        "If not, you can delete this file",
        kept,
    )
