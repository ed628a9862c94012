"""Vacuum the database, to purge every copy of what was erased, or to return free space."""

import logging
import sqlite3
from contextlib import closing

from tailer.derive import parser_settings, reparse, thinning
from tailer.derive.refresh import search
from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.archive import backup_files, forgotten, pruned, redactions
from tailer.store.connection import copy_into, free_bytes, open_temporary_copy, total_bytes
from tailer.store.guard import Replaced
from tailer.store.writer import Writer
from tailer.system import progress

log = logging.getLogger(__name__)

# Shares of the file. Until that much is free, new rows fill the gaps.
WORTH_SHRINKING = 0.05  # Freed by thinning, which leaves most pages partly filled.
MOST_FREE_PAGES = 0.25  # Freed by anything, such as an upgrade.
_REWRITING = "Rewriting the database"


def purge(writer: Writer) -> None:
    """Remove erased bytes from the rows, search index, free pages and WAL. On failure, the next writer finishes it."""
    _vacuum(writer, "the erased bytes stay in the file until a `tailer sync` succeeds")
    if not writer.truncate_wal_with_retries():
        raise TailerError(
            "a client's open read, or a full disk, keeps the erased bytes in the file: end that, then run `tailer sync`"
        )


def finish_purge(writer: Writer) -> None:
    """Finish the purge of a `forget` or `redact` that was interrupted."""
    if needs_purge(writer.db):
        vacuum_if_needed(writer)


def vacuum_if_needed(writer: Writer) -> bool:
    """Purge or shrink the file if needed. On failure, log it and return False, so that reading can continue."""
    try:
        if needs_purge(writer.db):
            purge(writer)
        elif _is_worth_shrinking(writer.db):
            _vacuum(writer, "the free space stays in the file for now")
            writer.truncate_wal()  # It holds the whole file.
    except Replaced:
        raise
    except (TailerError, OSError) as error:
        log.warning("%s", error)
        return False
    return True


def set_purged(copy: sqlite3.Connection) -> None:
    """Record, in a newly written copy, that nothing is left to purge or to shrink."""
    thinning.set_nothing_freed(copy)
    forgotten.set_purged(copy)
    pruned.set_purged(copy)
    redactions.set_purged(copy)


def disk_full_message(writer: Writer) -> str:
    """Return the message for a full disk. The temporary copy needs the file's size, and the WAL needs it again."""
    return f"the disk is full: rewriting {writer.path} needs free space of twice its size"


def needs_purge(db: sqlite3.Connection) -> bool:
    """Return whether the file may still hold bytes that were forgotten, pruned or redacted."""
    return forgotten.needs_purge(db) or pruned.needs_purge(db) or redactions.needs_purge(db)


def _is_worth_shrinking(db: sqlite3.Connection) -> bool:
    size = total_bytes(db)
    has_gaps = thinning.freed(db) >= WORTH_SHRINKING * size or free_bytes(db) >= MOST_FREE_PAGES * size
    return has_gaps and not parser_settings.any_stale(db)


def _vacuum(writer: Writer, if_it_fails: str) -> None:
    try:
        _drop_leftovers(writer)
        progress.report(_REWRITING, 0.6)
        # A plain VACUUM would put its copy in the temporary folder, which may be small and on another disk.
        with writer.temporary_copy() as path:
            copy_into(writer.db, path)
            with closing(open_temporary_copy(path)) as copy:
                set_purged(copy)
                progress.report(_REWRITING, 0.8)
                writer.overwrite_with(copy)
    except sqlite3.Error as error:
        writer.truncate_wal()  # This frees the space that the failed write took.
        cause = disk_full_message(writer) if failures.is_full(error) else failures.explain(error, writer.path)
        raise TailerError(f"{if_it_fails}: {cause}") from None
    finally:
        progress.report(_REWRITING, 1)


def _drop_leftovers(writer: Writer) -> None:
    if redactions.needs_purge(writer.db):  # Stale rows may still hold the string.
        reparse.parse_stale_now(writer.db, writer.transaction)
    progress.report(_REWRITING, 0)
    with writer.transaction():
        writer.db.execute("DELETE FROM contexts WHERE id NOT IN (SELECT context_id FROM node_rows)")
        backup_files.remove_detached(writer.db)
        search.index_again(writer.db)
    writer.truncate_wal()
