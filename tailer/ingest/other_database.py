"""Read the archive of another tailer database, in any released format. Nothing is written to it."""

import io
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tailer.archive import catalog, chunks, redactions
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.sources import lookups
from tailer.sources.exclusions import LINES_TO_CWD, Exclusions
from tailer.sources.layout import IMPORTED, QUOTA_NAME, is_beside, printable, role, stays_inside
from tailer.sources.scan import FoundFile
from tailer.store.connection import snapshot
from tailer.store.format import open_checked
from tailer.transcript.fields import storable
from tailer.transcript.masking import Mask
from tailer.upkeep import salvage

_SHORTEST_REDACTION = 8  # Bytes. No tailer has accepted a shorter string, which would mask other text by chance.


class OtherFile(NamedTuple):
    found: FoundFile  # As the catalog here would list it.
    session_id: str | None
    generation_ids: list[int]  # Oldest first.

    @property
    def modified(self) -> int:
        return self.found.modified_ns // 10**9


class OtherDatabase(NamedTuple):
    db: sqlite3.Connection
    files: list[OtherFile]  # In order of discovery.
    forgotten: set[str]
    mask: Mask

    def files_to_keep(self, settings: Settings) -> list[OtherFile]:
        """Return the files that a `sync` with these settings would read."""
        files = [file for file in self.files if _has_a_valid_name(file)]
        latest = {key: file.generation_ids[-1] for file in files for key in (file.found.name, file.found.path)}
        exclusions = Exclusions(settings.exclude, lambda transcript: self._first_cwd(latest.get(transcript)))
        inside = exclusions.without_excluded(file.found for file in files if not is_beside(file.found.name))
        kept = {found for found in inside if not exclusions.names_folder(found.name.partition("/")[0])}

        def may_keep_beside(file: OtherFile) -> bool:
            transcripts = catalog.main_transcripts(self.db, file.session_id or "")
            return any(exclusions.surely_allows(each.name, each.name) for each in transcripts)

        if settings.files_beside_projects:
            kept |= {file.found for file in files if is_beside(file.found.name) and may_keep_beside(file)}
        return [file for file in files if file.found in kept or file.found.name == QUOTA_NAME]

    def _first_cwd(self, generation_id: int | None) -> str | None:
        if generation_id is not None:
            with suppress(chunks.DamagedArchive):
                lines = io.BytesIO(next(chunks.content(self.db, generation_id), b""))
                return storable(lookups.first_cwd(islice(lines, LINES_TO_CWD)))
        return None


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
            salvage.show_archive_as_today(db)
            forgotten = {identifier for (identifier,) in db.execute("SELECT identifier FROM forgotten")}
            other = OtherDatabase(db, _files(db), forgotten, redactions.mask(db))
        except sqlite3.Error as error:
            raise TailerError(f"cannot import {path}: {error}") from None
        if any(redaction.length < _SHORTEST_REDACTION for redaction in other.mask.redactions):
            raise TailerError(f"cannot import {path}: its list of redactions is damaged")
        yield other


def _files(db: sqlite3.Connection) -> list[OtherFile]:
    """Return the files that were read at least once."""
    generation_ids, sizes = defaultdict(list), {}
    for generation_id, file_id, size in db.execute("SELECT id, file_id, size FROM generations ORDER BY id"):
        generation_ids[file_id].append(generation_id)
        sizes[file_id] = size
    query = "SELECT id, raw_path, name, source, session_id, modified, mode FROM catalog ORDER BY id"
    files = []
    for file_id, raw_path, name, source, session_id, modified, mode in db.execute(query):
        if modified is not None and file_id in sizes:
            path = IMPORTED + os.fsdecode(raw_path)
            found = FoundFile(path, os.fsdecode(name), "", source, sizes[file_id], modified * 10**9, "", mode)
            files.append(OtherFile(found, session_id, generation_ids[file_id]))
    return files


def _has_a_valid_name(file: OtherFile) -> bool:
    """Return whether a rescan can give this name. Any other one could make `restore` write where it must not."""
    name = file.found.name
    return name == QUOTA_NAME or (stays_inside(name) and role(printable(name)) is not None)
