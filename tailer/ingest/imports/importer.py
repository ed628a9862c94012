"""Read another database's files, in the same way as files on disk.

Each gets its own row in the catalog, unless a copy here already has its bytes. What is left to do is computed from the
two archives alone, so the next import continues after a kill.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from tailer.config import Settings
from tailer.derive.parsing import resume_from
from tailer.derive.refresh import usage_hours
from tailer.ingest import rewrites
from tailer.ingest.discovery import add_file
from tailer.ingest.imports.other_database import OtherDatabase, OtherFile
from tailer.ingest.ingester import Ingester
from tailer.ingest.job import Job
from tailer.sources import reader
from tailer.sources.layout import EDITED_KINDS, IMPORTED, SHARED_KINDS, name_in_project, printable, session_in_name
from tailer.store import backfill
from tailer.store.archive import catalog, chunks, generations, pruned
from tailer.store.archive.generations import Checkpoint
from tailer.store.archive.packed import PackedFile
from tailer.store.writer import Writer


class Importer(Ingester):
    """An ingester whose bytes come from the other database. It reads the generations of each file in turn."""

    def __init__(self, writer: Writer, settings: Settings, other: OtherDatabase) -> None:
        super().__init__(writer, settings)
        self._other = other
        self._to_read: dict[int, OtherFile] = {}  # By the file's id here, with the generations that are left.
        self._reading: dict[int, OtherFile] = {}  # By the same id. The first generation of each is being read.
        self.damage: dict[str, str] = {}  # Why a file could not be read to its end, by its path in the other database.

    @property
    def has_work(self) -> bool:
        return bool(self._to_read) or super().has_work

    def add(self, files: Iterable[OtherFile], source: str | None) -> None:
        """Queue what this database does not have yet. `source` labels it, and what was imported without a label."""
        copies = _files_by_name(self._db)
        missing = [self._without_what_is_held(file, copies[name_in_project(file.found.name)]) for file in files]
        with self._writer.transaction():
            for file in missing:
                found = file.found._replace(source=source or file.found.source)
                known = catalog.known(self._db, found.path)
                if known and source and not known.source:
                    catalog.set_source(self._db, known.id, source)
                    usage_hours.invalidate_all(self._db)
                if file.generation_ids:
                    has_owner_in_name = file.kind not in SHARED_KINDS and session_in_name(found.name)
                    session_id = None if has_owner_in_name else file.session_id
                    file_id = known.id if known else add_file(self._db, found, session_id, self._settings)
                    catalog.set_missing(self._db, file_id)
                    self._to_read[file_id] = file
            catalog.begin_import(self._db, self._other.path, self._to_read)
            pruned.remove(self._db, {file.session_id for file in self._to_read.values()})

    def bytes_left(self) -> int:
        return super().bytes_left() + sum(file.found.size for file in self._to_read.values())

    def step(self) -> None:
        if self._to_read and not self._backlog:
            self._begin_next_generations()
        else:
            super().step()

    def note_if_caught_up(self) -> None:
        """Do nothing, because an import does not look at the transcripts on disk."""

    def _backfill(self) -> backfill.Backfill | None:
        """Return the saved progress, which an import does not change."""
        return backfill.progress(self._db)

    def _without_what_is_held(self, file: OtherFile, copies: list[int]) -> OtherFile:
        """Return the file with the generations to read: none if a copy here has all, or else those not imported yet."""
        try:
            held = {file_id: self._count_held(file, file_id) for file_id in copies}
        except OSError as error:
            self._note_damage(file, error)
            return file._replace(generation_ids=[])
        if len(file.generation_ids) in held.values():
            return file._replace(generation_ids=[])
        imported = catalog.known(self._db, file.found.path)
        already_imported = held.get(imported.id, 0) if imported else 0
        return file._replace(generation_ids=file.generation_ids[already_imported:])

    def _count_held(self, file: OtherFile, file_id: int) -> int:
        """Count the file's first generations that this copy has, in the same order. A task can return to a state."""
        ours = generations.of_file(self._db, file_id)
        for count, theirs in enumerate(file.generation_ids):
            while ours and not self._holds(ours[0], file, theirs):
                del ours[0]
            if not ours:
                return count
        return len(file.generation_ids)

    def _holds(self, ours: int, file: OtherFile, theirs: int) -> bool:
        """Return whether our generation has the bytes of theirs. If the file only grows, ours may have more."""
        our_size, size = generations.size(self._db, ours), generations.size(self._other.db, theirs)
        if our_size < size:
            return False
        if file.kind in EDITED_KINDS:  # Its time decides whether it comes back, so a later time is news.
            is_older = generations.modified(self._db, ours) < generations.modified(self._other.db, theirs)
            if is_older or our_size > size:
                return False
        return self._compare(ours, size, theirs).is_same

    def _compare(self, ours: int, size: int, theirs: int) -> reader.Comparison:
        """Compare the first bytes of our generation with theirs. If ours is damaged, they share nothing."""
        their_file = PackedFile.load(self._other.db, theirs).opened(self._mask)
        with suppress(chunks.DamagedArchive):
            return reader.compare(their_file, chunks.content(self._db, ours, stop=size), size)
        return reader.Comparison(is_same=False, shared=reader.Position())

    def _begin_next_generations(self) -> None:
        """Put the next generation of each file on the backlog."""
        to_read, self._to_read, rewritten = self._to_read, {}, {}
        for file_id, file in to_read.items():
            theirs, *later = file.generation_ids
            checkpoint = generations.checkpoint_of_file(self._db, file_id)
            try:
                shared = self._shared_if_rewritten(checkpoint, file, theirs)
            except OSError as error:
                self._note_damage(file, error)
                continue
            if shared is not None:
                rewritten[checkpoint] = shared
            self._reading[file_id] = file
            start = checkpoint.position if shared is None else shared
            self._backlog.add(file_id, generations.size(self._other.db, theirs) - start.size)
            if later:
                self._to_read[file_id] = file._replace(generation_ids=later)
        with self._writer.transaction():
            for checkpoint, shared in rewritten.items():
                rewrites.add_generation(self._db, checkpoint, shared)
        self._may_have_to_thin = self._settings.tool_text_days is not None

    def _shared_if_rewritten(self, checkpoint: Checkpoint, file: OtherFile, theirs: int) -> reader.Position | None:
        """Return what their generation shares with our last one, or None if it only continues that."""
        if not catalog.has_been_read(self._db, checkpoint.file_id):
            return None
        comparison = self._compare(checkpoint.generation_id, checkpoint.position.size, theirs)
        return None if comparison.is_same and file.kind not in EDITED_KINDS else comparison.shared

    def _job(self, checkpoint: Checkpoint, budget: int) -> Job:
        file = self._reading[checkpoint.file_id]
        wanted = reader.ranges_to_read(self._mask, checkpoint.position, resume_from(checkpoint), budget)
        packed = PackedFile.load(self._other.db, file.generation_ids[0], wanted)
        return Job(checkpoint, budget, self._mask, packed)

    def _store_failure(self, checkpoint: Checkpoint, error: OSError) -> None:
        """Give up on a damaged file. What came before the damage stays."""
        self._note_damage(self._reading[checkpoint.file_id], error)
        self._to_read.pop(checkpoint.file_id, None)
        self._backlog.done(checkpoint.file_id, behind=0)

    def _note_damage(self, file: OtherFile, error: OSError) -> None:
        self.damage[printable(file.found.path.removeprefix(IMPORTED))] = str(error.strerror)


def _files_by_name(db: sqlite3.Connection) -> defaultdict[str, list[int]]:
    """Return the ids of the files that have been read, by their name in their project."""
    by_name = defaultdict(list)
    for name, file_id in db.execute("SELECT name, id FROM catalog WHERE modified IS NOT NULL"):
        by_name[name_in_project(os.fsdecode(name))].append(file_id)
    return by_name
