"""Erase whole sessions. The materialized rows are refreshed, so a fork takes over the requests that it repeats."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from itertools import chain

from tailer.archive import catalog, forgotten, generations
from tailer.archive.catalog import ArchivedFile
from tailer.derive import parser_settings, reparse, session_files, write
from tailer.parse.rows import TABLES, ByteRange
from tailer.store.writer import Writer

_THREADS = "SELECT id FROM threads WHERE session_id IN (SELECT value FROM json_each(:sessions))"


def others_in_files_of(db: sqlite3.Connection, sessions: dict[str, list[ArchivedFile]]) -> list[str]:
    """Return the other sessions that have lines in these sessions' files, and will lose those copies."""
    generation_ids = _generations_of(db, chain.from_iterable(sessions.values()))
    found = {
        other for generation_id in generation_ids for other in session_files.sessions_with_lines_in(db, generation_id)
    }
    return sorted(found - sessions.keys())


def forget(writer: Writer, sessions: dict[str, list[ArchivedFile]]) -> list[str]:
    """Erase the sessions in one transaction. Return the other sessions whose files still hold copies of the records."""
    db = writer.db
    files = [file for files in sessions.values() for file in files]
    # An earlier release left these behind when it erased their sessions.
    files += [file for file in catalog.sidecars_without_session(db) if forgotten.has_file(db, file.name)]
    own_generations = _generations_of(db, files)
    other_generations_with_lines = _generations_with_lines_of(db, sessions) - own_generations
    # Another session's node may have had its first copy here, and has to be found again in its other files.
    to_parse_again = _generations_with_lines_of(db, others_in_files_of(db, sessions)) - own_generations
    with_copies = _owners(db, other_generations_with_lines | _generations_with_copies(db, sessions)) - sessions.keys()

    with writer.transaction():
        forgotten.add(db, sessions, [file.name for file in files])
        # Erase from the end backwards, so that no node has to be renumbered.
        for byte_ranges in reversed(list(write.in_batches(db, sorted(own_generations)))):
            write.erase(db, byte_ranges)
        for generation_id in other_generations_with_lines:
            _erase_lines(db, generation_id, sessions)
        for file in files:
            catalog.delete(db, file.id)
        db.execute(f"DELETE FROM threads WHERE id IN ({_THREADS})", {"sessions": json.dumps(list(sessions))})
        parser_settings.mark_stale(db, to_parse_again)
    reparse.parse_stale_now(db, writer.transaction, only=to_parse_again)
    return sorted(with_copies)


def _generations_of(db: sqlite3.Connection, files: Iterable[ArchivedFile]) -> set[int]:
    return {generation_id for file in files for generation_id in generations.of_file(db, file.id)}


def _generations_with_lines_of(db: sqlite3.Connection, session_ids: Collection[str]) -> set[int]:
    return {
        generation_id
        for session in session_ids
        for generation_id in session_files.generations_with_lines_of(db, session)
    }


def _generations_with_copies(db: sqlite3.Connection, session_ids: Collection[str]) -> set[int]:
    """Return the generations that have the same uuids, as forks do. This scans one index, far less than a purge."""
    query = f"""
        SELECT DISTINCT generation_id FROM node_rows INDEXED BY node_rows_by_uuid
        WHERE uuid IN (SELECT uuid FROM node_rows WHERE thread_id IN ({_THREADS}))"""
    return {generation_id for (generation_id,) in db.execute(query, {"sessions": json.dumps(list(session_ids))})}


def _owners(db: sqlite3.Connection, generation_ids: Collection[int]) -> set[str]:
    checkpoints = [generations.checkpoint(db, generation_id) for generation_id in generation_ids]
    return {checkpoint.session_id or checkpoint.path for checkpoint in checkpoints}


def _erase_lines(db: sqlite3.Connection, generation_id: int, session_ids: Collection[str]) -> None:
    """Erase the rows of these sessions' lines. The bytes stay, so that the file can be restored exactly."""
    tables = [table for table in TABLES if table.has_thread]
    query = " UNION ".join(
        f"SELECT byte_offset FROM {table.name} WHERE generation_id = :generation AND thread_id IN ({_THREADS})"
        for table in tables
    )
    offsets = db.execute(query, {"generation": generation_id, "sessions": json.dumps(list(session_ids))})
    write.erase(db, [ByteRange(generation_id, offset, offset + 1) for (offset,) in offsets], tables)
