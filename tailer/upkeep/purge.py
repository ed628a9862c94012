"""Write the whole file anew: to leave no copy of what was erased, and to give back the space that thinning freed."""

import logging
import sqlite3
from contextlib import closing

from tailer.archive import forgotten, redactions
from tailer.derive import parser_settings, reparse, thinning
from tailer.derive.refresh import search
from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.connection import copy_into, open_temporary_copy, total_bytes
from tailer.store.guard import Replaced
from tailer.store.writer import Writer

log = logging.getLogger(__name__)

WORTH_SHRINKING = 0.05  # Of the file. Until thinning has freed that much, new rows fill the gaps.


def purge(writer: Writer) -> None:
    """Leave no copy in a row, the search index, a free page or the WAL. If this fails, the next writer finishes it."""
    _rewrite(writer, "the erased bytes stay in the file until a `tailer sync` succeeds")
    if not writer.insist_on_empty_wal():
        raise TailerError(
            "a client's open read, or a full disk, keeps the erased bytes in the file: end that, then run `tailer sync`"
        )


def finish_purge(writer: Writer) -> None:
    """After a `forget` or a `redact` that was cut short."""
    if needs_purge(writer.db):
        vacuum_if_needed(writer)


def vacuum_if_needed(writer: Writer) -> bool:
    """Scrub or shrink the file, if either is due. False on a failure, which must not keep new transcripts out."""
    try:
        if needs_purge(writer.db):
            purge(writer)
        elif _is_worth_shrinking(writer.db):
            _rewrite(writer, "the space that thinning freed stays in the file for now")
    except Replaced:
        raise
    except (TailerError, OSError) as error:
        log.warning("%s", error)
        return False
    return True


def set_purged(draft: sqlite3.Connection) -> None:
    """For a file that was just written anew."""
    thinning.set_nothing_freed(draft)
    forgotten.set_purged(draft)
    redactions.set_purged(draft)


def no_room_to_rewrite(writer: Writer) -> str:
    """The message for a full disk. The draft takes one copy of the file, and the WAL another."""
    return f"the disk is full: writing {writer.path} anew needs free space of twice its size"


def needs_purge(db: sqlite3.Connection) -> bool:
    """Whether the file may still hold bytes that were forgotten or redacted."""
    return forgotten.needs_purge(db) or redactions.needs_purge(db)


def _is_worth_shrinking(db: sqlite3.Connection) -> bool:
    return thinning.freed(db) >= WORTH_SHRINKING * total_bytes(db) and not parser_settings.any_marked(db)


def _rewrite(writer: Writer, if_it_fails: str) -> None:
    try:
        _drop_leftovers(writer)
        # Not a plain VACUUM, whose copy goes to the temporary folder: that may be small, and on another disk.
        with writer.temporary_copy() as path:
            copy_into(writer.db, path)
            with closing(open_temporary_copy(path)) as draft:
                set_purged(draft)
                writer.overwrite_with(draft)
    except sqlite3.Error as error:
        writer.truncate_wal()  # To give the room back.
        cause = no_room_to_rewrite(writer) if failures.is_full(error) else failures.explain(error, writer.path)
        raise TailerError(f"{if_it_fails}: {cause}") from None


def _drop_leftovers(writer: Writer) -> None:
    if redactions.needs_purge(writer.db):  # Stale rows may still hold the string.
        reparse.derive_now(writer.db, writer.transaction)
    with writer.transaction():
        writer.db.execute("DELETE FROM contexts WHERE id NOT IN (SELECT context_id FROM node_rows)")
        search.index_again(writer.db)
    writer.truncate_wal()
