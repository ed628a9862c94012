"""Keep a WAL under another name when its database was replaced, and log where it is."""

import logging
import os
import shutil
from glob import escape
from itertools import count
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import side_files
from tailer.system import native

log = logging.getLogger(__name__)


def move_aside(wal: Path) -> None:
    """Rename the WAL. Clients that have it open can still read it."""
    _report(wal.rename(_unused_name(wal)))


def copy_aside_and_empty(wal: Path) -> None:
    """Copy the WAL and empty the original. Otherwise a client that has it open writes it to the file as it closes."""
    kept = _unused_name(wal)
    try:
        kept.touch(0o600)
        with wal.open("rb") as original, kept.open("wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            native.flush_to_disk(copy.fileno())
    except OSError:
        wal.replace(kept)  # A rename works on a full disk too.
    else:
        os.truncate(wal, 0)
    _report(kept)


def refuse_if_saved(db: Path) -> None:
    """Raise if a saved WAL lies beside the database. Text can be neither found in it nor removed from it."""
    first = side_files.path_of(db, side_files.OLD_WAL)
    if saved := sorted(map(str, first.parent.glob(f"{escape(first.name)}*"))):
        raise TailerError(
            f"nothing was changed, because the text may also be in {' and '.join(saved)}. "
            "A saved WAL has the last commits of a database that was replaced. Delete it, or move it away if you still "
            "need that database, and then run this again"
        )


def _unused_name(wal: Path) -> Path:
    first = str(wal).removesuffix(side_files.WAL) + side_files.OLD_WAL
    names = (first if number == 1 else f"{first}.{number}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _report(kept: Path) -> None:
    log.warning(
        "the last commits to the previous database are kept in %s; "
        "if you still have that database, as NAME, rename this file to NAME-wal before you open it. "
        "If not, you can delete this file",
        kept,
    )
