"""Read the archive of another tailer database, in any released format. Nothing is written to it."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.ingest.imports.importer import OtherFile
from tailer.sources.checkouts import Sighting
from tailer.sources.layout import IMPORTED, kind_of_stored
from tailer.sources.masking import Mask
from tailer.sources.scan import FoundFile
from tailer.store import schema
from tailer.store.archive import checkouts, forgotten, generations, redactions
from tailer.store.archive.packed import OtherGeneration, PackedFile
from tailer.store.connection import snapshot
from tailer.store.format import open_checked


class OtherDatabase(NamedTuple):
    path: Path
    db: sqlite3.Connection
    files: list[OtherFile]  # In order of discovery.
    forgotten: set[str]  # Session ids.
    mask: Mask

    def sightings(self) -> list[Sighting]:
        """Return the checkouts of its sessions, as seen on another machine."""
        theirs = checkouts.all_sightings(self.db)
        return [each._replace(checkout=each.checkout._replace(can_name=False)) for each in theirs]


@contextmanager
def open_other(path: Path) -> Iterator[OtherDatabase]:
    """Open one snapshot of the file. Raise an error if it is not a tailer database that this version can read."""
    with ExitStack() as stack:
        try:
            db = stack.enter_context(open_checked(path))
            if not db:
                raise TailerError(f"{path} is not a tailer database" if path.exists() else f"no such file: {path}")
            db.execute("PRAGMA trusted_schema = OFF")
            db.execute("PRAGMA temp_store = MEMORY")
            stack.enter_context(snapshot(db))
            if not schema.is_current(db):
                from tailer.upkeep import salvage  # This is slow to import.

                salvage.show_archive_as_today(db)
            other = OtherDatabase(path, db, _files(db), set(forgotten.sessions(db)), redactions.mask(db))
        except sqlite3.Error as error:
            raise TailerError(f"cannot import {path}: {error}") from None
        if any(redaction.is_too_short for redaction in other.mask.redactions):
            raise TailerError(f"cannot import {path}: its list of redactions is damaged")
        yield other


def _files(db: sqlite3.Connection) -> list[OtherFile]:
    """Return the files that were read at least once, and have a valid name."""
    of_file = defaultdict(list)
    for generation_id, file_id, size in db.execute("SELECT id, file_id, size FROM generations ORDER BY id"):
        load = partial(PackedFile.load, db, generation_id)
        of_file[file_id].append(OtherGeneration(size, generations.modified(db, generation_id), load))
    query = "SELECT id, raw_path, name, source, session_id, modified, mode FROM catalog ORDER BY id"
    files = []
    for file_id, raw_path, name, source, session_id, modified, mode in db.execute(query):
        if modified is not None and file_id in of_file and (kind := kind_of_stored(os.fsdecode(name))):
            found = FoundFile(
                path=IMPORTED + os.fsdecode(raw_path),
                name=os.fsdecode(name),
                root="",
                source=source,
                size=of_file[file_id][-1].size,
                modified_ns=modified * 10**9,
                stat_signature="",
                mode=mode,
            )
            files.append(OtherFile(found, kind, session_id, tuple(of_file[file_id])))
    return files
