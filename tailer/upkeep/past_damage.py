"""Run a command that reads the archive, and get it past any damage that it meets."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from tailer import database
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.archive.chunks import DamagedArchive
from tailer.store.connection import temporary_database

log = logging.getLogger(__name__)

T = TypeVar("T")


def reading_past_damage(settings: Settings, action: Callable[[sqlite3.Connection, bool], T]) -> T:
    """Return `action(db, is_last_try)`. If that meets damage, repair what can be repaired, and call it once more."""
    try:
        with database.reading(settings.db) as db:
            return action(db, False)
    except DamagedArchive:
        if _repair_in_place(settings):
            with database.reading(settings.db) as db:
                return action(db, True)
    except sqlite3.Error as error:
        if not failures.is_damage(error):
            raise
        log.warning("%s is damaged, so a mended copy is read: run `tailer rebuild`", settings.db)
    from tailer.upkeep.rebuild import fill_from_archive  # This and the import below are slow, and seldom needed.

    with database.reading(settings.db) as db, temporary_database() as copy:
        db.row_factory = None
        for path in fill_from_archive(db, copy, settings).lost_files:
            log.warning("the archive of %s is lost, unless `tailer rebuild` finds it in the backup folder", path)
        copy.row_factory = sqlite3.Row
        return action(copy, True)


def _repair_in_place(settings: Settings) -> bool:
    """Return False if the database cannot be written to, such as one on a full disk or with a damaged page."""
    from tailer.upkeep.repair import repair_all

    with suppress(TailerError, sqlite3.Error), database.writing(settings.db, "restore") as writer:
        repair_all(writer, settings)
        return True
    return False
