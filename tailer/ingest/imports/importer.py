"""Read the files of another archive. This is the `Source` of `import`, and of what comes from the backup folder.

Each file gets its own row in the catalog, unless a copy here already has its bytes. What is left to do is computed from
the two archives alone, so the next import continues after a kill.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from tailer.config import Settings
from tailer.derive.parsing import resume_from
from tailer.derive.refresh import usage_hours
from tailer.derive.rows import Rows
from tailer.ingest import rewrites
from tailer.ingest.batches import BatchWriter
from tailer.ingest.job import Job, Outcome, Progress
from tailer.sources import reader
from tailer.sources.kinds import Kind
from tailer.sources.layout import IMPORTED, name_in_project, printable, session_in_name
from tailer.sources.scan import FoundFile
from tailer.store.archive import catalog, chunks, generations, partial_imports, pruned, redactions
from tailer.store.archive.generations import Bookmark
from tailer.store.archive.packed import OtherGeneration
from tailer.store.writer import Writer


class OtherFile(NamedTuple):
    found: FoundFile  # As the catalog here would list it.
    kind: Kind
    session_id: str | None
    generations: tuple[OtherGeneration, ...]  # Oldest first.


class Importer:
    """Reads the generations of each file in turn."""

    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer, self._db = writer, writer.db
        self.batches = BatchWriter(writer, settings, source=self)
        self._mask = redactions.mask(self._db)
        self._to_read: dict[int, OtherFile] = {}  # By the file's id here, with the generations that are left.
        self._reading: dict[int, OtherGeneration] = {}  # By the same id.
        self.damage: dict[str, str] = {}  # Why a file could not be read to its end, by its path in the other archive.
        self.read_into: dict[OtherGeneration, int] = {}  # The generation here, for each one that was begun.

    @property
    def has_work(self) -> bool:
        return bool(self._to_read) or self.batches.has_work

    def add(self, archive: bytes, files: Iterable[OtherFile], source: str | None) -> None:
        """Queue what this database does not have yet. `source` labels it, and what was imported without a label."""
        copies = catalog.files_by_name(self._db)
        begun = partial_imports.queued(self._db, archive)
        missing = [
            self._without_what_is_held(file, copies[name_in_project(file.found.name)], file.found.path in begun)
            for file in files
        ]
        with self._writer.transaction():
            for file in missing:
                found = file.found._replace(source=source or file.found.source)
                known = catalog.known(self._db, found.path)
                if known and source and not known.source:
                    catalog.set_source(self._db, known.id, source)
                    usage_hours.invalidate_all(self._db)
                if file.generations:
                    has_owner_in_name = not file.kind.is_shared and session_in_name(found.name)
                    session_id = None if has_owner_in_name else file.session_id
                    file_id = known.id if known else self.batches.add_file(found, session_id)
                    catalog.set_missing(self._db, file_id)
                    self._to_read[file_id] = file
            partial_imports.begin(self._db, archive, self._to_read)
            pruned.remove(self._db, {file.session_id for file in self._to_read.values()})

    def bytes_left(self) -> int:
        return self.batches.bytes_left() + sum(file.found.size for file in self._to_read.values())

    def step(self) -> None:
        if self._to_read and not self.batches.backlog:
            self._begin_next_generations()
        else:
            self.batches.step()

    def close(self) -> None:
        self.batches.close()

    def job(self, bookmark: Bookmark, budget: int) -> Job:
        wanted = reader.ranges_to_read(self._mask, bookmark.position, resume_from(bookmark), budget)
        return Job(bookmark, budget, self._mask, self._reading[bookmark.file_id].load(wanted))

    def accept(self, job: Job, outcome: Outcome) -> Progress | None:
        """Give up on a damaged file. What came before the damage stays."""
        if isinstance(outcome, Progress):
            return outcome
        self._note_damage(job.bookmark.path, outcome)
        self._to_read.pop(job.bookmark.file_id, None)
        self.batches.backlog.done(job.bookmark.file_id, behind=0)
        return None

    def before_commit(self, file_ids: Collection[int]) -> None:
        for file_id in file_ids:
            catalog.set_missing(self._db, file_id)  # It was read, but it is not on this disk.

    def after_commit(self, rows: Collection[Rows]) -> None:
        pass

    def _without_what_is_held(self, file: OtherFile, copies: list[int], is_begun: bool) -> OtherFile:
        """Return the file with the generations to read: none if a copy here has all, or else those not imported yet."""
        try:
            held = {file_id: self._count_held(file, file_id) for file_id in copies}
        except OSError as error:
            self._note_damage(file.found.path, error)
            return file._replace(generations=())
        if len(file.generations) in held.values() and not is_begun:  # What a stopped import has begun is finished.
            return file._replace(generations=())
        imported = catalog.known(self._db, file.found.path)
        already_imported = held.get(imported.id, 0) if imported else 0
        return file._replace(generations=file.generations[already_imported:])

    def _count_held(self, file: OtherFile, file_id: int) -> int:
        """Count the file's first generations that this copy has, in the same order. A task can return to a state."""
        ours = generations.of_file(self._db, file_id)
        for count, theirs in enumerate(file.generations):
            while ours and not self._holds(ours[0], theirs, file.kind):
                del ours[0]
            if not ours:
                return count
        return len(file.generations)

    def _holds(self, ours: int, theirs: OtherGeneration, kind: Kind) -> bool:
        """Return whether our generation has the bytes of theirs. If the file only grows, ours may have more."""
        our_size = generations.size(self._db, ours)
        if our_size < theirs.size:
            return False
        if kind.is_edited:  # Its time decides whether it comes back, so a later time is news.
            is_older = generations.modified(self._db, ours) < theirs.modified
            if is_older or our_size > theirs.size:
                return False
        return self._compare(ours, theirs.size, theirs).is_same

    def _compare(self, ours: int, size: int, theirs: OtherGeneration) -> reader.Comparison:
        """Compare the first bytes of our generation with theirs. If ours is damaged, they share nothing."""
        their_file = theirs.opened(self._mask)
        with suppress(chunks.DamagedArchive):
            return reader.compare(their_file, chunks.content(self._db, ours, stop=size), size)
        return reader.Comparison(is_same=False, shared=reader.Position())

    def _begin_next_generations(self) -> None:
        """Put the next generation of each file on the backlog."""
        to_read, self._to_read = self._to_read, {}
        rewritten = {}
        for file_id, file in to_read.items():
            theirs, later = file.generations[0], file.generations[1:]
            bookmark = generations.bookmark_of_file(self._db, file_id)
            try:
                shared = self._shared_if_rewritten(bookmark, theirs, file.kind)
            except OSError as error:
                self._note_damage(file.found.path, error)
                continue
            if shared is not None:
                rewritten[bookmark] = shared
            self._reading[file_id] = theirs
            start = bookmark.position if shared is None else shared
            self.batches.backlog.add(file_id, theirs.size - start.size)
            if later:
                self._to_read[file_id] = file._replace(generations=later)
        with self._writer.transaction():
            for bookmark, shared in rewritten.items():
                rewrites.add_generation(self._db, bookmark, shared)
        for file_id in to_read.keys() & self._reading.keys():
            self.read_into[self._reading[file_id]] = generations.bookmark_of_file(self._db, file_id).generation_id
        self.batches.check_thinning_later()

    def _shared_if_rewritten(self, bookmark: Bookmark, theirs: OtherGeneration, kind: Kind) -> reader.Position | None:
        """Return what their generation shares with our last one, or None if it only continues that."""
        if not catalog.has_been_read(self._db, bookmark.file_id):
            return None
        comparison = self._compare(bookmark.generation_id, bookmark.position.size, theirs)
        return None if comparison.is_same and not kind.is_edited else comparison.shared

    def _note_damage(self, path: str, error: OSError | reader.Rewritten) -> None:
        reason = error.strerror if isinstance(error, OSError) else f"inconsistent: {error}"
        self.damage[printable(path.removeprefix(IMPORTED))] = str(reason)
