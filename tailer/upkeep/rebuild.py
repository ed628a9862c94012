"""Derive every table again from the archive alone, in a fresh file, so that no damaged page is needed."""

import logging
import sqlite3
from contextlib import closing
from functools import partial
from typing import NamedTuple

from tailer import database
from tailer.archive import chunks, versions
from tailer.config import Settings
from tailer.derive import editions, stale, thinning, write
from tailer.derive.apply import apply_settings
from tailer.derive.settle import search
from tailer.errors import TailerError
from tailer.store import failures
from tailer.store import format as file_format
from tailer.store.connection import open_draft, transaction
from tailer.store.writer import Writer, open_writer
from tailer.upkeep import salvage, scrub

log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    nodes: int
    damage: list[chunks.DamagedArchive]  # The rows of these files stay as they were.


def rebuild(settings: Settings) -> Rebuilt:
    """Clients see the old tables until the new ones replace them in one transaction. A kill changes nothing."""
    database.require(settings.db)
    with open_writer(settings.db, "rebuild") as writer:
        try:
            database.bring_up_to_date(writer)
        except sqlite3.Error as error:
            if not failures.is_damage(error):  # Damage is what we are here for: the draft is upgraded instead.
                raise
        damage = _replace_tables(writer, settings)
        scrub.tidy(writer)
        if not writer.truncate_wal():
            log.warning(
                "a client's open read, or a full disk, keeps the new tables in %s-wal until the next `tailer sync` "
                "or `tailer run`: do not delete that file",
                settings.db.resolve(),
            )
        (nodes,) = writer.db.execute("SELECT count(*) FROM records").fetchone()
        return Rebuilt(nodes, damage)


def derive_afresh(
    source: sqlite3.Connection, empty: sqlite3.Connection, settings: Settings | None = None
) -> list[chunks.DamagedArchive]:
    """Fill a database from another's archive. With no `settings`, by those that the source used."""
    with transaction(empty):
        file_format.migrate(empty, up_to=file_format.format_of(source))
        salvage.copy_archive(source, empty)
        database.upgrade(empty)
        if settings:
            apply_settings(empty, settings)
        damage = _mark_or_keep_each_version(source, empty)
        salvage.reserve_node_ids(source, empty)
    stale.derive_now(empty, partial(transaction, empty))
    with transaction(empty):
        salvage.release_unused_ids(empty)
        scrub.set_scrubbed(empty)
        if settings:  # Only now is it known when each session was last active.
            thinning.toggle(empty, thinning.due_to_toggle(empty, settings.tool_text_days))
    stale.derive_now(empty, partial(transaction, empty))
    return damage


def _replace_tables(writer: Writer, settings: Settings) -> list[chunks.DamagedArchive]:
    (page_size,) = writer.db.execute("PRAGMA page_size").fetchone()
    try:
        with writer.draft() as path, closing(open_draft(path, page_size)) as draft:
            damage = derive_afresh(writer.db, draft, settings)
            writer.overwrite_with(draft)
    except sqlite3.Error as error:
        if not failures.is_full(error):
            raise
        raise TailerError(f"nothing was rebuilt: {scrub.no_room_to_rewrite(writer)}") from None
    return damage


def _mark_or_keep_each_version(source: sqlite3.Connection, copy: sqlite3.Connection) -> list[chunks.DamagedArchive]:
    found = []
    for (version_id,) in copy.execute("SELECT id FROM versions").fetchall():
        damage = chunks.find_damage(copy, version_id)
        if not damage:
            versions.set_damaged_at(copy, version_id, None)
            editions.mark(copy, [version_id])
        elif file_format.is_current(source):
            stale.give_up(copy, version_id, damage)
            salvage.copy_owned_rows(source, copy, version_id)
            found.append(damage)
        else:
            raise TailerError("both the archive and the tables are damaged: put a backup in the file's place")
    if found:
        write.settle_again(copy)
        search.index_again(copy)
    return found
