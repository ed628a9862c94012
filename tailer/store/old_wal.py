"""Keep what is left of a database that was replaced under another name: its WAL, or all of a damaged one."""

import logging
import os
import shutil
from contextlib import suppress
from glob import escape
from itertools import count
from pathlib import Path

from tailer.errors import TailerError
from tailer.store import side_files
from tailer.system import native

log = logging.getLogger(__name__)

_SAVED = {
    side_files.OLD_WAL: "A saved WAL has the last commits of a database that was replaced.",
    side_files.DAMAGED: "That is a damaged database, which `tailer rebuild` has replaced.",
}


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


def move_damaged_database_aside(db: Path) -> Path:
    """Rename a database with its WAL, and return its new name. Hold the write lock."""
    kept = _unused(str(side_files.path_of(db, side_files.DAMAGED)))
    for suffix in side_files.WAL, side_files.SHM, "":
        with suppress(FileNotFoundError):
            side_files.path_of(db, suffix).rename(f"{kept}{suffix}")
    return kept


def refuse_if_saved(db: Path) -> None:
    """Raise if a saved WAL or a damaged database lies beside this one. Text can be neither found in it nor removed."""
    for suffix, what_it_is in _SAVED.items():
        first = side_files.path_of(db, suffix)
        if saved := sorted(map(str, first.parent.glob(f"{escape(first.name)}*"))):
            raise TailerError(
                f"nothing was changed, because the text may also be in {' and '.join(saved)}. {what_it_is} "
                "Delete it, or move it away if you still need that database, and then run this again"
            )


def _unused_name(wal: Path) -> Path:
    return _unused(str(wal).removesuffix(side_files.WAL) + side_files.OLD_WAL)


def _unused(first: str) -> Path:
    names = (first if number == 1 else f"{first}.{number}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _report(kept: Path) -> None:
    log.warning(
        "the last commits to the previous database are kept in %s; "
        "if you still have that database, as NAME, rename this file to NAME-wal before you open it. "
        "If not, you can delete this file",
        kept,
    )
