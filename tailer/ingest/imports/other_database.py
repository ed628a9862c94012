"""Read the archive of another tailer database, in any released format. Nothing is written to it."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.ingest.imports.importer import OtherFile, OtherGeneration
from tailer.sources import kinds, lookups
from tailer.sources.checkouts import Sighting
from tailer.sources.exclusions import LINES_TO_CWD, Exclusions
from tailer.sources.layout import IMPORTED, is_beside, printable, role, stays_inside
from tailer.sources.masking import Mask
from tailer.sources.scan import FoundFile
from tailer.store import schema
from tailer.store.archive import checkouts, forgotten, generations, redactions
from tailer.store.archive.packed import PackedFile
from tailer.store.connection import snapshot
from tailer.store.format import open_checked
from tailer.transcript.fields import storable

_SHORTEST_REDACTION = 8  # Bytes. No tailer has accepted a shorter string, which would mask other text by chance.


class OtherDatabase(NamedTuple):
    path: Path
    db: sqlite3.Connection
    files: list[OtherFile]  # In order of discovery.
    forgotten: set[str]  # Session ids.
    mask: Mask

    def files_to_keep(self, on_disk: Exclusions, *, with_beside: bool) -> list[OtherFile]:
        """Return the files that a `sync` with these exclusions would read."""
        # The files have no root here, so `Exclusions` asks for a main transcript by its name, and for others by path.
        by_name_or_path = {key: file for file in self.files for key in (file.found.name, file.found.path)}
        first_cwd = cache(lambda key: _first_cwd(by_name_or_path.get(key)))
        known = on_disk.known._replace(
            of_session=lambda each: {**on_disk.known.of_session(each), **checkouts.of_session(self.db, each)}
        )
        exclusions = Exclusions(on_disk.patterns, on_disk.project_folders, known, first_cwd)
        inside = [file.found for file in self.files if not is_beside(file.found.name)]
        kept = set(exclusions.without_excluded(inside))

        # A session that was moved into an excluded project has one transcript that is allowed, and one that is not.
        transcripts = [file for file in self.files if file.kind == kinds.TRANSCRIPT]
        sessions = {
            file.session_id for file in transcripts if exclusions.surely_allows(file.found.path, file.found.name)
        }
        sessions -= {file.session_id for file in transcripts if file.found not in kept}
        if with_beside:
            kept |= {file.found for file in self.files if is_beside(file.found.name) and file.session_id in sessions}
        return [file for file in self.files if file.found in kept]

    def sightings(self, session_ids: Collection[str | None]) -> list[Sighting]:
        """Return the checkouts of these sessions, as seen on another machine."""
        theirs = (each for each in checkouts.all_sightings(self.db) if each.session_id in session_ids)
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
        if any(redaction.length < _SHORTEST_REDACTION for redaction in other.mask.redactions):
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
        if modified is not None and file_id in of_file and (kind := _kind_of(os.fsdecode(name))):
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


def _kind_of(name: str) -> kinds.Kind | None:
    """Return None for a name that no rescan gives. Such a name could make `restore` write where it must not."""
    named = role(printable(name))
    return named.kind if named and (stays_inside(name) or named.kind.is_of_account) else None


def _first_cwd(file: OtherFile | None) -> str | None:
    if file:
        with suppress(OSError):
            return storable(lookups.first_cwd(islice(_lines(file.generations[-1]), LINES_TO_CWD)))
    return None


def _lines(generation: OtherGeneration) -> Iterator[bytes]:
    """Yield the first lines without loading the later chunks."""
    unfinished, offset = b"", 0
    while offset < generation.size:
        packed = generation.load([range(offset, offset + 1)])
        stop = packed.parts[0].stop if packed.parts else generation.size
        piece, offset = packed.opened(Mask()).read_at(stop - offset, offset), stop
        *lines, unfinished = (unfinished + piece).split(b"\n")
        yield from lines
    yield unfinished
