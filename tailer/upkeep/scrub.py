"""Leave no copy of what was forgotten in the search index, in free pages or in the WAL."""

import logging
import sqlite3
from contextlib import closing

from tailer.archive import forgotten
from tailer.derive.settle import search
from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.connection import copy_into, open_draft
from tailer.store.writer import Writer

log = logging.getLogger(__name__)


def scrub(writer: Writer) -> None:
    """Write the whole file anew. If this fails or is killed, the next writer finishes it."""
    try:
        _rewrite(writer)
    except sqlite3.Error as error:
        writer.truncate_wal()  # To give the room back.
        cause = failures.explain(error, writer.path)
        raise TailerError(f"the erased bytes stay in unused pages until a `tailer sync` succeeds: {cause}") from None
    if not writer.insist_on_empty_wal():
        raise TailerError(
            "a client's open read, or a full disk, keeps the erased bytes in the file: end that, then run `tailer sync`"
        )


def finish_scrub(writer: Writer) -> None:
    """After a `forget` that was cut short. A failure here must not keep new transcripts out."""
    if forgotten.needs_scrub(writer.db):
        try:
            scrub(writer)
        except (TailerError, OSError) as error:
            log.warning("%s", error)


def _rewrite(writer: Writer) -> None:
    """Not a plain VACUUM, whose copy goes to the temporary folder: that may be small, and on another disk."""
    with writer.transaction():
        writer.db.execute("DELETE FROM contexts WHERE id NOT IN (SELECT context_id FROM records)")
        search.index_again(writer.db)
    writer.truncate_wal()
    with writer.draft() as path:
        copy_into(writer.db, path)
        with closing(open_draft(path)) as draft:
            forgotten.set_scrubbed(draft)
            writer.overwrite_with(draft)
