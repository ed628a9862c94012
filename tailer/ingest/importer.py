"""Read another database's files, in the same way as files on disk.

Each gets its own row in the catalog, unless a copy here already has its bytes. What is left to do is computed from the
two archives alone, so the next import continues after a kill.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from tailer.archive import catalog, chunks, generations
from tailer.archive.generations import Checkpoint
from tailer.archive.packed import PackedFile
from tailer.config import Settings
from tailer.derive import parser_settings
from tailer.derive.refresh import usage_hours
from tailer.ingest.discovery import add_file
from tailer.ingest.ingester import Ingester
from tailer.ingest.job import Job
from tailer.ingest.other_database import OtherDatabase, OtherFile
from tailer.parse.files import resume_from
from tailer.sources import reader
from tailer.sources.layout import EDITED_KINDS, IMPORTED, name_in_project, printable, role, slug_of_plan
from tailer.store.writer import Writer


class Importer(Ingester):
    """An ingester whose bytes come from the other database. It reads the generations of each file in turn."""

    def __init__(self, writer: Writer, settings: Settings, other: OtherDatabase) -> None:
        super().__init__(writer, settings)
        self._settings, self._other = settings, other
        self._to_read: dict[int, OtherFile] = {}  # By the file's id here, with the generations that are left.
        self._reading: dict[int, tuple[int, OtherFile]] = {}  # The generation that is being read, by the same id.
        self.damage: dict[str, str] = {}  # Why a file could not be read to its end, by its path in the other database.

    @property
    def has_work(self) -> bool:
        return bool(self._to_read) or super().has_work

    def add(self, files: Iterable[OtherFile], source: str | None) -> None:
        """Queue what this database does not have yet. `source` replaces the labels that the files have."""
        copies = _generations_by_name(self._db)
        missing = [self._without_what_is_held(file, copies[name_in_project(file.found.name)]) for file in files]
        with self._writer.transaction():
            for file in missing:
                found = file.found._replace(source=source or file.found.source)
                known = catalog.known(self._db, found.path)
                if known and source and source != known.source:
                    catalog.set_source(self._db, known.id, source)
                    usage_hours.invalidate_all(self._db)
                if file.generation_ids:
                    owner = file.session_id if slug_of_plan(found.name) else None  # No other name lacks its session.
                    file_id = known.id if known else add_file(self._db, found, owner, self._settings)
                    catalog.set_missing(self._db, file_id)
                    self._to_read[file_id] = file

    def bytes_left(self) -> int:
        return super().bytes_left() + sum(file.found.size for file in self._to_read.values())

    def step(self) -> None:
        if self._to_read and not self._backlog:
            self._begin_next_generations()
        else:
            super().step()

    def note_if_caught_up(self) -> None:
        """Do nothing, because an import does not look at the transcripts on disk."""

    def _without_what_is_held(self, file: OtherFile, copies: list[int]) -> OtherFile:
        """Return the file with the generations to read. If there are any, its last generation still comes last."""
        try:
            missing = [each for each in file.generation_ids if not self._is_held(file, each, copies)]
        except OSError as error:
            self._note_damage(file, error)
            missing = []
        if missing and missing[-1] != file.generation_ids[-1]:
            missing.append(file.generation_ids[-1])
        return file._replace(generation_ids=missing)

    def _is_held(self, file: OtherFile, generation_id: int, copies: list[int]) -> bool:
        """Return whether one of these generations here begins with the other one's bytes."""
        size = generations.size(self._other.db, generation_id)
        named = role(printable(file.found.name))
        may_be_longer = not named or named.kind not in EDITED_KINDS
        sizes = {copy: generations.size(self._db, copy) for copy in copies}
        candidates = [copy for copy in copies if sizes[copy] == size or (may_be_longer and sizes[copy] > size)]
        if not candidates:
            return False
        theirs = PackedFile.load(self._other.db, generation_id, file.modified).opened(self._mask)
        return any(self._compare(theirs, copy, size).is_same for copy in candidates)

    def _compare(self, theirs: reader.MaskedFile, generation_id: int, size: int) -> reader.Comparison:
        """Compare with the first bytes of a generation here. If that is damaged, they share nothing."""
        with suppress(chunks.DamagedArchive):
            return reader.compare(theirs, chunks.content(self._db, generation_id, stop=size), size)
        return reader.Comparison(is_same=False, shared=reader.Position())

    def _begin_next_generations(self) -> None:
        """Put the next generation of each file on the backlog. It continues the file here, or else rewrites it."""
        to_read, self._to_read, rewritten = self._to_read, {}, {}
        for file_id, file in to_read.items():
            generation_id, *later = file.generation_ids
            checkpoint = generations.checkpoint_of_file(self._db, file_id)
            start = checkpoint.position
            try:
                if start.size:
                    theirs = PackedFile.load(self._other.db, generation_id, file.modified).opened(self._mask)
                    comparison = self._compare(theirs, checkpoint.generation_id, start.size)
                    if not comparison.is_same:
                        start = rewritten[checkpoint] = comparison.shared
            except OSError as error:
                self._note_damage(file, error)
                continue
            self._reading[file_id] = generation_id, file
            self._backlog.add(file_id, generations.size(self._other.db, generation_id) - start.size)
            if later:
                self._to_read[file_id] = file._replace(generation_ids=later)
        with self._writer.transaction():
            for checkpoint, shared in rewritten.items():
                current = parser_settings.current(checkpoint.line_limit, checkpoint.is_thin)
                generations.begin(self._db, checkpoint.file_id, shared, current)
        self._may_have_to_thin = self._tool_text_days is not None

    def _job(self, checkpoint: Checkpoint, budget: int) -> Job:
        generation_id, file = self._reading[checkpoint.file_id]
        wanted = reader.ranges_to_read(self._mask, checkpoint.position, resume_from(checkpoint), budget)
        packed = PackedFile.load(self._other.db, generation_id, file.modified, wanted)
        return Job(checkpoint, budget, self._mask, packed)

    def _store_failure(self, checkpoint: Checkpoint, error: OSError) -> None:
        """Give up on a damaged file. What came before the damage stays."""
        _, file = self._reading[checkpoint.file_id]
        self._note_damage(file, error)
        self._to_read.pop(checkpoint.file_id, None)
        self._backlog.done(checkpoint.file_id, behind=0)

    def _note_damage(self, file: OtherFile, error: OSError) -> None:
        self.damage[printable(file.found.path.removeprefix(IMPORTED))] = str(error.strerror)


def _generations_by_name(db: sqlite3.Connection) -> defaultdict[str, list[int]]:
    """Return the generations of the files that have been read, latest first."""
    query = """
        SELECT name, g.id FROM generations AS g JOIN catalog AS f ON f.id = g.file_id
        WHERE modified IS NOT NULL ORDER BY g.id DESC"""
    by_name = defaultdict(list)
    for name, generation_id in db.execute(query):
        by_name[name_in_project(os.fsdecode(name))].append(generation_id)
    return by_name
