"""Rebuild every table from the archive. The work is done in a new file, so it needs no damaged page."""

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
from tailer.store.writer import Writer
from tailer.upkeep import mending, purge, repair, salvage
from tailer.upkeep.repositories import Repositories


class Rebuilt(NamedTuple):
    damage: list[chunks.DamagedArchive]  # The rows of these files stay as they were.
    lost_files: list[str]  # Their paths.
    has_lost_redactions: bool


def rebuild(writer: Writer, settings: Settings) -> Rebuilt:
    """Rebuild the tables, and replace the old ones in one transaction. A kill before that changes nothing."""
    try:
        database.bring_up_to_date(writer)
    except NeedsRebuild:
        pass  # The temporary copy has the new format anyway.
    except sqlite3.Error as error:
        if not failures.is_damage(error):
            raise
    return _replace_tables(writer, settings)


def fill_from_archive(
    source: sqlite3.Connection, empty: sqlite3.Connection, settings: Settings | None = None
) -> Rebuilt:
    """Fill an empty database from another's archive.

    With `settings`, repair what can be repaired. Without them, use those that the source used, and repair nothing.
    """
    with transaction(empty):
        database.create_or_upgrade(empty)
        losses = salvage.copy_archive(source, empty)
    lost_files = _mend_and_repair(empty, losses, settings) if settings else []
    with transaction(empty):
        if settings:
            settings = apply_settings(empty, settings)
        damage = _mark_or_keep_each_generation(source, empty, is_checked=bool(settings))
        salvage.reserve_node_ids(source, empty)
    reparse.parse_stale_now(empty, partial(transaction, empty))
    with transaction(empty):
        salvage.release_unused_ids(empty)
        purge.set_purged(empty)
        if settings:  # Only now is it known when each session was last active.
            thinning.toggle(empty, thinning.due_to_toggle(empty, settings.tool_text_days))
    reparse.parse_stale_now(empty, partial(transaction, empty))
    return Rebuilt(damage, lost_files, has_lost_redactions="redactions" in losses)


def _mend_and_repair(db: sqlite3.Connection, losses: dict[str, list[salvage.Row]], settings: Settings) -> list[str]:
    with repair.viewing_folder(remembered.completed(db, settings)) as view:
        with transaction(db):
            lost_files = mending.mend(db, losses, view) if losses else []
        repair.check_and_repair(db, partial(transaction, db), generations.all_ids(db), view)
    return lost_files


def _replace_tables(writer: Writer, settings: Settings) -> Rebuilt:
    (page_size,) = writer.db.execute("PRAGMA page_size").fetchone()
    try:
        with writer.temporary_copy() as path, closing(open_temporary_copy(path, page_size)) as copy:
            rebuilt = fill_from_archive(writer.db, copy, settings)
            with transaction(copy):
                Repositories(copy, remembered.completed(copy, settings)).catch_up()
            salvage.copy_users_objects(writer.db, copy)
            writer.overwrite_with(copy)
    except sqlite3.Error as error:
        if not failures.is_full(error):
            raise
        raise TailerError(f"nothing was rebuilt: {purge.disk_full_message(writer)}") from None
    return rebuilt


def _mark_or_keep_each_generation(
    source: sqlite3.Connection, copy: sqlite3.Connection, *, is_checked: bool
) -> list[chunks.DamagedArchive]:
    found = []
    for generation_id in generations.all_ids(copy):
        is_sound = is_checked and not generations.is_known_to_be_damaged(copy, generation_id)
        damage = None if is_sound else chunks.find_damage(copy, generation_id)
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
