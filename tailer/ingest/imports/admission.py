"""Decide which files of another archive may come in. The same rules apply as to the files on disk."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

from tailer.config import Settings
from tailer.config.remembered import exclusions_in_force
from tailer.ingest.imports.importer import OtherFile
from tailer.sources import kinds, lookups
from tailer.sources.checkouts import Checkout, Sighting
from tailer.sources.exclusions import LINES_TO_CWD, Exclusions
from tailer.sources.layout import is_beside
from tailer.sources.masking import Mask
from tailer.store.archive import excluded
from tailer.store.archive.packed import OtherGeneration
from tailer.store.writer import Writer
from tailer.transcript.fields import storable
from tailer.upkeep import repositories


def without_excluded(
    writer: Writer, settings: Settings, files: Sequence[OtherFile], sightings: Sequence[Sighting]
) -> list[OtherFile]:
    """Return the files that a `sync` would read. Remember what only the other archive has tied to an exclusion."""
    with writer.transaction():
        repositories.learn_exclusions(writer.db, settings.exclude or (), sightings)
    exclusions = _exclusions_for(writer.db, settings, files, sightings)
    kept = set(exclusions.without_excluded(file.found for file in files if not is_beside(file.found.name)))

    # A session that was moved into an excluded project has one transcript that is allowed, and one that is not.
    transcripts = [file for file in files if file.kind == kinds.TRANSCRIPT]
    sessions = {file.session_id for file in transcripts if exclusions.surely_allows(file.found.path, file.found.name)}
    sessions -= {file.session_id for file in transcripts if file.found not in kept}
    if settings.files_beside_projects:
        kept |= {file.found for file in files if is_beside(file.found.name) and file.session_id in sessions}
    with writer.transaction():
        excluded.keep_out(writer.db, exclusions.kept_out_by_git)
    return [file for file in files if file.found in kept]


def _exclusions_for(
    db: sqlite3.Connection, settings: Settings, files: Sequence[OtherFile], sightings: Sequence[Sighting]
) -> Exclusions:
    ours = exclusions_in_force(db, settings)
    theirs: defaultdict[str, dict[str, Checkout]] = defaultdict(dict)
    for session_id, folder, checkout in sightings:
        theirs[session_id][folder] = checkout
    known = ours.known._replace(of_session=lambda each: {**ours.known.of_session(each), **theirs[each]})
    # The files have no root here, so `Exclusions` asks for a main transcript by its name, and for others by path.
    by_name_or_path = {key: file for file in files for key in (file.found.name, file.found.path)}
    first_cwd = cache(lambda key: _first_cwd(by_name_or_path.get(key)))
    return Exclusions(ours.patterns, ours.project_folders, known, first_cwd)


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
