"""Read the copies that the archive lacks. They take the same way in as those of `tailer import`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from tailer.config import Settings
from tailer.derive.session_files import forks
from tailer.ingest.exchange.survey import Survey
from tailer.ingest.imports import admission
from tailer.ingest.imports.importer import Importer, OtherFile
from tailer.ingest.work import work_through
from tailer.sources.checkouts import Sighting
from tailer.sources.layout import IMPORTED, kind_of_stored, printable
from tailer.store.archive import partial_imports, pruned
from tailer.store.archive.packed import OtherGeneration
from tailer.store.archive.partial_imports import BACKUP_FOLDER
from tailer.store.backup_folder import labels
from tailer.store.backup_folder.folder import Copy
from tailer.store.backup_folder.labels import Unreadable
from tailer.store.backup_folder.view import View
from tailer.store.writer import Writer
from tailer.upkeep import repositories


class Incoming:
    def __init__(self, writer: Writer, settings: Settings, view: View, survey: Survey) -> None:
        self._writer, self._db, self._settings = writer, writer.db, settings
        self._view, self._survey, self._ledger = view, survey, survey.ledger
        self._contents: dict[str, OtherGeneration] = {}  # By the copy's path.

    def read(self) -> tuple[int, int]:
        """Return how many bytes were read, and from how many files."""
        wanted = self._admitted(self._survey.missing_here)
        sessions = {copy.label.session_id for copy in wanted if copy.label.session_id}
        with self._writer.transaction():
            repositories.add_imported(self._db, _sightings(wanted))
        with closing(Importer(self._writer, self._settings)) as importer:
            importer.add(BACKUP_FOLDER, self._files(wanted), source=None)
            work_through(importer, "Reading the backup folder")
        damaged = [copy for copy in wanted if self._name_of(copy) in importer.damage]
        whole = [copy for copy in wanted if self._name_of(copy) not in importer.damage]
        for copy in damaged:
            self._survey.note_problem(copy.path, labels.DAMAGED)
        for copy in whole:
            generation_id = importer.read_into.get(self._contents[copy.path])
            overlaps = {generation_id: copy.label.size} if generation_id else {}
            self._ledger.record(copy, {**self._ledger.overlaps(copy.path), **overlaps})
        self._ledger.commit()
        with self._writer.transaction():
            self._end({self._view.as_found(copy).path for copy in whole}, sessions)
        return importer.batches.bytes_read, len(importer.batches.files_read)

    def _admitted(self, copies: Sequence[Copy]) -> list[Copy]:
        with_transcripts = [*copies, *self._held_transcripts({copy.label.session_id for copy in copies})]
        files = self._files(with_transcripts)
        kept = admission.without_excluded(self._writer, self._settings, files, _sightings(with_transcripts))
        paths, wanted = {file.found.path for file in kept}, []
        for copy in copies:
            if self._view.as_found(copy).path in paths:
                wanted.append(copy)
            else:
                self._ledger.record(copy, self._ledger.overlaps(copy.path), self._survey.rules)
        return wanted

    def _held_transcripts(self, session_ids: set[str | None]) -> list[Copy]:
        """Return the transcripts that decide whether the other files of these sessions are excluded."""
        copies = []
        for path, file in list(self._ledger.files.items()):
            if file.session_id and file.session_id in session_ids and file.left_out_by is None and ".jsonl" in path:
                with suppress(OSError, Unreadable):
                    copies.append(self._view.folder.copy_at(path))
        return copies

    def _files(self, copies: Iterable[Copy]) -> list[OtherFile]:
        """Group the copies by the file that they are versions of. The files keep the order of their discovery."""
        versions = defaultdict(list)
        for copy in sorted(copies, key=lambda copy: copy.label.generation_id):
            versions[self._view.as_found(copy).path].append(copy)
            self._contents[copy.path] = self._view.folder.content(copy)
        files = []
        for of_file in versions.values():
            of_file.sort(key=lambda copy: copy.label.modified)
            last = of_file[-1]
            if kind := kind_of_stored(last.label.name):
                contents = tuple(self._contents[copy.path] for copy in of_file)
                files.append(OtherFile(self._view.as_found(last), kind, last.label.session_id, contents))
        return files

    def _name_of(self, copy: Copy) -> str:
        """Return what the importer calls a file."""
        return printable(self._view.as_found(copy).path.removeprefix(IMPORTED))

    def _end(self, whole: set[str], sessions: set[str]) -> None:
        db = self._db
        partial_imports.set_complete(db, sessions)
        partial_imports.abandon(db, partial_imports.queued(db, BACKUP_FOLDER) - whole)
        partial_imports.end(db, BACKUP_FOLDER, whole)
        # A new fork may need files of its pruned parent.
        pruned.remove(db, {fork.parent_id for fork in forks(db) if fork.session_id in sessions})


def _sightings(copies: Iterable[Copy]) -> list[Sighting]:
    return [
        Sighting(copy.label.session_id, folder, checkout._replace(can_name=False))
        for copy in copies
        for folder, checkout in copy.label.checkouts.items()
        if copy.label.session_id
    ]
