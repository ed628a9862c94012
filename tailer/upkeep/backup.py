"""Copy the database while it is in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from tailer import database
from tailer.errors import TailerError
from tailer.store import failures, side_files
from tailer.store.connection import copy_into, open_read_only
from tailer.system import native, progress
from tailer.system.new_file import new_file


def backup(source: Path, target: Path) -> None:
    """Write a copy as one file in the source's format, with mode 0600. It appears whole or not at all."""
    database.require(source)
    for name in target, side_files.path_of(target, side_files.WAL):  # SQLite would apply that WAL to the copy.
        if os.path.lexists(name):
            raise TailerError(f"{name} exists: give another name, or remove it first")
    try:
        with new_file(target) as copy, closing(open_read_only(source)) as db:
            progress.report("Copying", 0)
            copy_into(db, Path(copy.name))
            progress.report("Copying", 0.8)
            native.flush_to_disk(copy.fileno())
            progress.report("Copying", 1)
    except OSError as error:
        raise TailerError(f"cannot write to {target}: {error.strerror}") from None
    except sqlite3.Error as error:
        if not failures.is_full(error):
            raise
        raise TailerError(f"cannot write to {target}: the disk is full") from None
