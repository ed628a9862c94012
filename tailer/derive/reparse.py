"""Parse archived bytes again, a batch at a time, after an upgrade or a change of settings.

A generation's rows are stale from `stale_from` on. Each batch replaces the rows of the bytes that it read and moves
that offset, in one transaction. So a kill loses one batch at most, and every line always has its old rows or its new.
"""

import logging
import sqlite3
import sys
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import NamedTuple

from tailer.derive import parser_settings, session_files, write
from tailer.derive.parsing import parse, resume_from
from tailer.derive.rows import Rows
from tailer.store.archive import catalog, chunks, generations
from tailer.store.archive.generations import Bookmark

log = logging.getLogger(__name__)

BATCH_BYTES = 2 * 2**20  # Appends wait for one batch.
FILE_BYTES = 8 * 1024  # Each file counts as at least this much, which limits the files in a batch.


class Parsed(NamedTuple):
    before: Bookmark
    rows: Rows
    after: Bookmark
    is_finished: bool


Batch = dict[int, Parsed | chunks.DamagedArchive]  # By generation.


def read_batch(db: sqlite3.Connection, only: Collection[int] | None = None) -> Batch:
    """Parse the next stale bytes, oldest generation first. The batch is empty once there are none.

    Call this outside a transaction: SQLite refuses to write in one that has met a damaged page.
    """
    batch: Batch = {}
    room = BATCH_BYTES
    marked = "SELECT id, stale_from, stale_skipping FROM generations WHERE stale_from IS NOT NULL ORDER BY id"
    for generation_id, offset, skipping in db.execute(marked):
        if only is not None and generation_id not in only:
            continue
        bookmark = generations.bookmark(db, generation_id)._replace(byte_offset=offset, skipping=skipping)
        try:
            batch[generation_id] = _parse_next(db, bookmark)
        except chunks.DamagedArchive as damage:
            batch[generation_id] = damage
        room -= max(FILE_BYTES, bookmark.position.size - offset)
        if room <= 0:
            break
    return batch


def store_batch(db: sqlite3.Connection, batch: Batch) -> None:
    for generation_id, outcome in batch.items():
        if isinstance(outcome, Parsed):
            _advance(db, outcome)
        else:
            log.warning("%s; until then its rows stay as they are", outcome)
            give_up(db, generation_id, outcome)
    parsed = [outcome for outcome in batch.values() if isinstance(outcome, Parsed)]
    write.replace(db, [outcome.rows for outcome in parsed])
    for outcome in parsed:
        learn_session(db, outcome.before, outcome.after)


def parse_stale_now(
    db: sqlite3.Connection, transaction: Callable[[], AbstractContextManager[None]], only: Collection[int] | None = None
) -> None:
    """Parse all that is stale, for a command that cannot leave this work to the daemon."""
    while batch := read_batch(db, only):
        with transaction():
            store_batch(db, batch)


def give_up(db: sqlite3.Connection, generation_id: int, damage: chunks.DamagedArchive) -> None:
    """Stop parsing a damaged generation again. Its rows stay, since they may now be the only copy."""
    generations.set_damaged_at(db, generation_id, damage.byte_offset)
    db.execute("UPDATE generations SET stale_from = NULL WHERE id = ?", [generation_id])


def learn_session(db: sqlite3.Connection, before: Bookmark, after: Bookmark) -> None:
    """Store a file's session once a line names it, and mark the lines before that to be parsed again."""
    if after.session_id != before.session_id:
        catalog.set_session(db, after.file_id, after.session_id)
        without_session = session_files.generations_with_lines_of(db, None)
        parser_settings.mark_stale(db, without_session.intersection(generations.of_file(db, after.file_id)))


def _parse_next(db: sqlite3.Connection, bookmark: Bookmark) -> Parsed:
    if bookmark.kind.has_lines:
        data = _whole_lines(db, bookmark)
        is_finished = bookmark.byte_offset + len(data) == bookmark.position.size
    else:
        data = b"" if resume_from(bookmark) else b"".join(chunks.content(db, bookmark.generation_id))
        is_finished = True
    rows, after = parse(bookmark, data, at_end=is_finished)
    if is_finished:  # An earlier parser may have got further into an unfinished line.
        rows = rows._replace(byte_range=rows.byte_range._replace(stop=sys.maxsize))
    return Parsed(bookmark, rows, after, is_finished)


def _whole_lines(db: sqlite3.Connection, bookmark: Bookmark) -> bytes:
    """Read one batch of bytes, and on to the end of that line or until the line is over the limit."""
    data = bytearray()
    for piece in chunks.own_bytes(db, bookmark.generation_id, start=bookmark.byte_offset):
        search_from = max(BATCH_BYTES, len(data))
        data += piece
        if end := data.find(b"\n", search_from) + 1:
            return bytes(data[:end])
        if len(data) > BATCH_BYTES + bookmark.line_limit:
            break
    return bytes(data)


def _advance(db: sqlite3.Connection, parsed: Parsed) -> None:
    after = parsed.after
    db.execute(
        "UPDATE generations SET stale_from = ?, stale_skipping = ? WHERE id = ?",
        [None if parsed.is_finished else after.byte_offset, after.skipping, after.generation_id],
    )
    if parsed.is_finished:
        generations.advance(db, after)
