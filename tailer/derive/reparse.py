"""Parse archived bytes again, a batch at a time, after an upgrade or a change of settings.

A generation's rows are stale from `stale_from` on. Each batch replaces the rows of the bytes that it read and moves
that offset, in one transaction. So a kill loses one batch at most, and every line always has its old rows or its new.
"""

import logging
import sqlite3
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

from tailer.derive import parser_settings, session_files, write
from tailer.derive.parsing import parse, resume_from
from tailer.derive.rows import Rows
from tailer.store.archive import catalog, chunks, generations
from tailer.store.archive.generations import Bookmark
from tailer.system import progress, workers

log = logging.getLogger(__name__)

BATCH_BYTES = 2 * 2**20  # Appends wait for one batch.
FILE_BYTES = 8 * 1024  # Each file counts as at least this much, which limits the files in a batch.
_PARSING = "Parsing the archive"


class Parsed(NamedTuple):
    before: Bookmark
    rows: Rows
    after: Bookmark
    is_finished: bool

    @property
    def size(self) -> int:
        return self.after.byte_offset - self.before.byte_offset


class _Stale(NamedTuple):
    """The next stale bytes of a generation."""

    bookmark: Bookmark
    data: bytes
    is_finished: bool


Batch = dict[int, Parsed | chunks.DamagedArchive]  # By generation.


def read_batch(db: sqlite3.Connection, only: Collection[int] | None = None) -> Batch:
    """Parse the next stale bytes, oldest generation first. The batch is empty once there are none.

    Call this outside a transaction: SQLite refuses to write in one that has met a damaged page.
    """
    pieces, damage = _load(db, _stale_bookmarks(db, only), BATCH_BYTES)
    return damage | {piece.bookmark.generation_id: _parse(piece) for piece in pieces}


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
    """Parse all that is stale, for a command that cannot leave this work to the daemon. A worker parses ahead."""
    total = bytes_left = sum(each.position.size - each.byte_offset for each in _stale_bookmarks(db, only))
    batch = read_batch(db, only)
    with closing(workers.ReadAhead(_parse)) as read_ahead:
        while batch:
            progress.report(_PARSING, 1 - bytes_left / (total or 1))
            if total > workers.WORTH_A_WORKER:  # No append waits for these batches, so they can be larger.
                pieces, _ = _load(db, _bookmarks_after(db, only, batch), 4 * BATCH_BYTES)
                read_ahead.submit(pieces)
            with transaction():
                store_batch(db, batch)
            bytes_left -= sum(each.size for each in batch.values() if isinstance(each, Parsed))
            batch = _collect(db, read_ahead) or read_batch(db, only)
    progress.report(_PARSING, 1)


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


def _stale_bookmarks(db: sqlite3.Connection, only: Collection[int] | None) -> Iterator[Bookmark]:
    """Yield the oldest first. No cursor stays open in between, since that would block a WAL checkpoint."""
    query, generation_id = "SELECT min(id) FROM generations WHERE stale_from IS NOT NULL AND id > ?", 0
    while generation_id := db.execute(query, [generation_id]).fetchone()[0]:
        if (only is None or generation_id in only) and (bookmark := _stale_bookmark(db, generation_id)):
            yield bookmark


def _stale_bookmark(db: sqlite3.Connection, generation_id: int) -> Bookmark | None:
    query = "SELECT stale_from, stale_skipping FROM generations WHERE id = ?"
    offset, skipping = db.execute(query, [generation_id]).fetchone()
    bookmark = generations.bookmark(db, generation_id)
    return None if offset is None else bookmark._replace(byte_offset=offset, skipping=skipping)


def _bookmarks_after(db: sqlite3.Connection, only: Collection[int] | None, batch: Batch) -> Iterator[Bookmark]:
    """Yield the stale bookmarks as they will most likely be once the batch is stored."""
    for bookmark in _stale_bookmarks(db, only):
        outcome = batch.get(bookmark.generation_id)
        if outcome is None:
            yield bookmark
        elif isinstance(outcome, Parsed) and not outcome.is_finished:
            yield bookmark._replace(byte_offset=outcome.after.byte_offset, skipping=outcome.after.skipping)


def _collect(db: sqlite3.Connection, read_ahead: workers.ReadAhead[_Stale, Parsed]) -> Batch:
    """Return what was parsed ahead, without what the last batch has put out of date."""
    batch: Batch = {}
    while read_ahead:
        for piece, parsed in read_ahead.collect():
            if piece.bookmark == _stale_bookmark(db, piece.bookmark.generation_id):
                batch[piece.bookmark.generation_id] = parsed
    return batch


def _load(db: sqlite3.Connection, bookmarks: Iterable[Bookmark], room: int) -> tuple[list[_Stale], Batch]:
    """Return the bytes for one batch, and the damage that was met."""
    pieces = []
    damage: Batch = {}
    for bookmark in bookmarks:
        try:
            pieces.append(_load_piece(db, bookmark))
        except chunks.DamagedArchive as error:
            damage[bookmark.generation_id] = error
        room -= max(FILE_BYTES, min(BATCH_BYTES, bookmark.position.size - bookmark.byte_offset))
        if room <= 0:
            break
    return pieces, damage


def _load_piece(db: sqlite3.Connection, bookmark: Bookmark) -> _Stale:
    if not bookmark.kind.has_lines:
        data = b"" if resume_from(bookmark) else b"".join(chunks.content(db, bookmark.generation_id))
        return _Stale(bookmark, data, is_finished=True)
    data = _whole_lines(db, bookmark)
    return _Stale(bookmark, data, is_finished=bookmark.byte_offset + len(data) == bookmark.position.size)


def _parse(piece: _Stale) -> Parsed:
    bookmark, data, is_finished = piece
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
