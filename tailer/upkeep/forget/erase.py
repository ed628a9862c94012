"""Carry out a plan. The materialized rows are refreshed, so a fork takes over the requests that it repeats."""

import json
import sqlite3
from collections.abc import Collection, Mapping

from tailer.derive import parser_settings, reparse, session_files, write
from tailer.derive.refresh import places, refreshing, usage_hours
from tailer.derive.rows import TABLES, ByteRange
from tailer.sources.layout import is_beside, session_in_name, transcript_of_sidecar
from tailer.store.archive import catalog, checkouts, forgotten, generations, pruned
from tailer.store.archive.catalog import ArchivedFile
from tailer.store.writer import Writer
from tailer.system import progress
from tailer.team import local
from tailer.upkeep.forget.plan import Plan

_THREADS = "SELECT id FROM threads WHERE session_id IN (SELECT value FROM json_each(:sessions))"


def erase(writer: Writer, plan: Plan, decisions: Mapping[str, forgotten.Decision] = {}) -> None:
    """Erase the sessions in one transaction. Their bytes stay in free pages until the purge.

    A pruned session keeps the rows of its lines in other sessions' files. A forgotten one loses those too.
    `decisions` are another machine's, which keep their own times.
    """
    db = writer.db
    files = [file for files in plan.sessions.values() for file in files] + _sidecars_left_behind(db)
    own_generations = {generation_id for file in files for generation_id in generations.of_file(db, file.id)}
    elsewhere = {each: session_files.generations_with_lines_of(db, each) - own_generations for each in plan.sessions}
    gone = [session_id for session_id in plan.sessions if not (plan.is_pruning and elsewhere[session_id])]
    # A node that stays may have had its first copy here, and has to be found again in its other files.
    staying = session_files.sessions_with_lines_in_files(db, files).difference(gone)
    to_parse_again = session_files.generations_with_lines_of_any(db, staying) - own_generations

    with writer.transaction():
        with refreshing(db):
            places.archive_inferred(db)
        _keep_out(db, plan)
        forgotten.decide(db, decisions)
        for file, owner in plan.shared.items():
            catalog.set_session(db, file.id, owner)
        # Without positions, no batch has to number the rest of a thread again.
        db.execute(f"DELETE FROM positions WHERE thread_id IN ({_THREADS})", {"sessions": json.dumps(gone)})
        batches = list(write.in_batches(db, sorted(own_generations)))
        # The threads that stay keep their positions. From the end backwards, none of their nodes is renumbered.
        for byte_ranges in progress.each("Erasing", batches[::-1]):
            write.erase(db, byte_ranges)
        for generation_id in {generation_id for session_id in gone for generation_id in elsewhere[session_id]}:
            _erase_lines(db, generation_id, gone)
        for file in files:
            catalog.delete(db, file.id)
        db.execute(f"DELETE FROM threads WHERE id IN ({_THREADS})", {"sessions": json.dumps(gone)})
        parser_settings.mark_stale(db, to_parse_again)
    reparse.parse_stale_now(db, writer.transaction, only=to_parse_again)


def _keep_out(db: sqlite3.Connection, plan: Plan) -> None:
    if plan.is_pruning:
        local.keep_usage(db, plan.sessions)
        for session_id, files in plan.sessions.items():
            pruned.add(db, session_id, files)
    else:
        names = [file.name for files in plan.sessions.values() for file in files]
        names += plan.unarchived_names
        forgotten.add(db, plan.sessions, [name for name in names if not session_in_name(name) and not is_beside(name)])
        checkouts.remove(db, plan.sessions)
        pruned.remove(db, plan.sessions)
        pruned.remove_usage(db, plan.sessions)
        usage_hours.invalidate_all(db)


def _sidecars_left_behind(db: sqlite3.Connection) -> list[ArchivedFile]:
    """Return the sidecars that an earlier release kept when it erased their sessions."""
    return [
        file
        for file in catalog.sidecars_without_session(db)
        if forgotten.keeps_out(db, file.name, None) and not catalog.has_name(db, transcript_of_sidecar(file.name))
    ]


def _erase_lines(db: sqlite3.Connection, generation_id: int, session_ids: Collection[str]) -> None:
    """Erase the rows of these sessions' lines. The bytes stay, so that the file can be restored exactly."""
    tables = [table for table in TABLES if table.has_thread]
    query = " UNION ".join(
        f"SELECT byte_offset FROM {table.name} WHERE generation_id = :generation AND thread_id IN ({_THREADS})"
        for table in tables
    )
    offsets = db.execute(query, {"generation": generation_id, "sessions": json.dumps(list(session_ids))})
    write.erase(db, [ByteRange(generation_id, offset, offset + 1) for (offset,) in offsets], tables)
