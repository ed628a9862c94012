"""`tailer rebuild`: make the tables again, and take from the backup folder whatever damage has cost."""

import logging
import os
import sqlite3
from typing import NamedTuple

from tailer import database
from tailer.config import Settings, remembered
from tailer.errors import CannotOpen
from tailer.ingest.exchange.new_database import prepare_new_database
from tailer.ingest.exchange.run import Wishes, exchange
from tailer.sources.layout import IMPORTED
from tailer.store import failures, lock, old_wal
from tailer.store.archive import chunks
from tailer.store.writer import Writer, open_writer
from tailer.upkeep import purge, repair
from tailer.upkeep.rebuild import Rebuilt, rebuild

log = logging.getLogger(__name__)


class Recovered(NamedTuple):
    nodes: int
    damage: list[chunks.DamagedArchive]  # The rows of these files stay as they were.
    losses: list[str]  # A sentence for each.


def recover(settings: Settings) -> Recovered:
    try:
        database.require(settings.db)
        with open_writer(settings.db, "rebuild") as writer:
            return _finish(writer, settings, rebuild(writer, settings))
    except (CannotOpen, sqlite3.Error, ValueError, TypeError) as error:  # A damaged page can give any value.
        if (isinstance(error, sqlite3.Error) and failures.is_transient(error)) or not _has_own_backups(settings):
            raise
    return _fill_new_database(settings)


def _has_own_backups(settings: Settings) -> bool:
    """Return whether this database has written to the folder. So the file was ours, whatever it looks like now."""
    with repair.viewing_folder(settings) as view:
        return bool(view and any(map(view.is_ours, view.machines)))


def _fill_new_database(settings: Settings) -> Recovered:
    with lock.as_writer(settings.db, "rebuild"):
        kept = old_wal.move_damaged_database_aside(settings.db)
    log.warning(
        "%s is beyond repair, so a new one is filled from the backup folder. The old one is now %s. "
        "Only it has your own tables, and what was stored before `exclude` covered it",
        settings.db,
        kept,
    )
    with database.writing(settings.db, "rebuild") as writer:
        prepare_new_database(writer, settings)
        return _finish(writer, settings, Rebuilt(damage=[], lost_files=[], has_lost_redactions=False))


def _finish(writer: Writer, settings: Settings, rebuilt: Rebuilt) -> Recovered:
    db = writer.db
    exchanged = exchange(writer, settings, Wishes())
    purge.vacuum_if_needed(writer)
    if not writer.truncate_wal():
        log.warning(
            "a client's open read, or a full disk, keeps the new tables in %s-wal until the next `tailer sync` "
            "or `tailer run`: do not delete that file",
            settings.db.resolve(),
        )
    remembered.log_note(db, settings)
    paths = [path for (path,) in db.execute("SELECT path FROM catalog")]
    losses = [
        f"the archive of {lost} is lost" + ("; `tailer sync` reads the file again" if os.path.exists(lost) else "")
        for lost in rebuilt.lost_files
        if not any(path.endswith(lost.removeprefix(IMPORTED)) for path in paths)
    ]
    if rebuilt.has_lost_redactions and not exchanged.is_reached:
        losses.append("the list of redactions was damaged: run `tailer redact` with those strings again")
    (nodes,) = db.execute("SELECT count(*) FROM node_rows").fetchone()
    return Recovered(nodes, rebuilt.damage, losses)
