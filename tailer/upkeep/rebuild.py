"""Rebuild every table from the archive. The work is done in a new file, so it needs no damaged page."""

import logging
import sqlite3
from contextlib import closing
from functools import partial
from typing import NamedTuple

from tailer import database
from tailer.config import Settings, remembered
from tailer.config.apply import apply_settings
from tailer.derive import parser_settings, reparse, thinning, write
from tailer.derive.refresh import search
from tailer.errors import NeedsRebuild, TailerError
from tailer.store import failures
from tailer.store.archive import chunks, generations
from tailer.store.connection import open_temporary_copy, transaction
from tailer.store.format import format_of
from tailer.store.writer import Writer, open_writer
from tailer.upkeep import purge, salvage
from tailer.upkeep.repositories import Repositories

log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    nodes: int
    damage: list[chunks.DamagedArchive]  # The rows of these files stay as they were.


def rebuild(settings: Settings) -> Rebuilt:
    """Rebuild the tables, and replace the old ones in one transaction. A kill before that changes nothing."""
    database.require(settings.db)
    with open_writer(settings.db, "rebuild") as writer:
        try:
            database.bring_up_to_date(writer)
        except NeedsRebuild:
            pass  # The temporary copy has the new format anyway.
        except sqlite3.Error as error:
            if not failures.is_damage(error):
                raise
        damage = _replace_tables(writer, settings)
        purge.vacuum_if_needed(writer)
        if not writer.truncate_wal():
            log.warning(
                "a client's open read, or a full disk, keeps the new tables in %s-wal until the next `tailer sync` "
                "or `tailer run`: do not delete that file",
                settings.db.resolve(),
            )
        remembered.log_note(writer.db, settings)
        (nodes,) = writer.db.execute("SELECT count(*) FROM node_rows").fetchone()
        return Rebuilt(nodes, damage)


def fill_from_archive(
    source: sqlite3.Connection, empty: sqlite3.Connection, settings: Settings | None = None
) -> list[chunks.DamagedArchive]:
    """Fill an empty database from another's archive. Without `settings`, use those that the source used."""
    with transaction(empty):
        database.create_or_upgrade(empty)
        salvage.copy_archive(source, empty)
        if settings:
            settings = apply_settings(empty, settings)
        damage = _mark_or_keep_each_generation(source, empty)
        salvage.reserve_node_ids(source, empty)
    reparse.parse_stale_now(empty, partial(transaction, empty))
    with transaction(empty):
        salvage.release_unused_ids(empty)
        purge.set_purged(empty)
        if settings:  # Only now is it known when each session was last active.
            thinning.toggle(empty, thinning.due_to_toggle(empty, settings.tool_text_days))
    reparse.parse_stale_now(empty, partial(transaction, empty))
    return damage


def _replace_tables(writer: Writer, settings: Settings) -> list[chunks.DamagedArchive]:
    (page_size,) = writer.db.execute("PRAGMA page_size").fetchone()
    try:
        with writer.temporary_copy() as path, closing(open_temporary_copy(path, page_size)) as copy:
            damage = fill_from_archive(writer.db, copy, settings)
            with transaction(copy):
                Repositories(copy, remembered.completed(copy, settings)).catch_up()
            salvage.copy_users_objects(writer.db, copy)
            writer.overwrite_with(copy)
    except sqlite3.Error as error:
        if not failures.is_full(error):
            raise
        raise TailerError(f"nothing was rebuilt: {purge.disk_full_message(writer)}") from None
    return damage


def _mark_or_keep_each_generation(source: sqlite3.Connection, copy: sqlite3.Connection) -> list[chunks.DamagedArchive]:
    found = []
    for generation_id in generations.all_ids(copy):
        damage = chunks.find_damage(copy, generation_id)
        if not damage:
            generations.set_damaged_at(copy, generation_id, None)
            parser_settings.mark_stale(copy, [generation_id])
        elif format_of(source) > 1:  # The rows of format 1 have another shape.
            reparse.give_up(copy, generation_id, damage)
            salvage.copy_parsed_rows(source, copy, generation_id)
            found.append(damage)
        else:
            raise TailerError(
                "the archive is damaged, and this tailer cannot repair a file of format 1: "
                "put a backup in the file's place, or run `tailer rebuild` with the release that writes format 2"
            )
    if found:
        write.refresh_all(copy)
        search.index_again(copy)
    return found
