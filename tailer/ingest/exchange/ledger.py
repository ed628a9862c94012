"""Compare the copies in the backup folder with the archive, and record what each holds."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import chain

from tailer.sources import reader
from tailer.sources.layout import kind_of_stored, name_in_project
from tailer.sources.masking import Mask
from tailer.store.archive import backup_files, catalog, chunks, generations
from tailer.store.archive.backup_files import BackupFile
from tailer.store.backup_folder.folder import Copy
from tailer.store.backup_folder.view import View
from tailer.store.writer import Writer

Overlaps = Mapping[int, int]  # For each generation, how many bytes it has in common with a copy.


class Ledger:
    """The table `backup_files`, in memory. Changes wait for `commit`, since the folder is not used in a transaction."""

    def __init__(self, writer: Writer, view: View, mask: Mask) -> None:
        self._writer, self._db, self._view = writer, writer.db, view
        self.redactions = len(mask.redactions)
        self.files = backup_files.all_files(self._db)
        self._changed: dict[str, Overlaps] = {}
        self._versions_of = cache(self._load_versions_of)

    def overlaps(self, path: str) -> Overlaps:
        return self._changed[path] if path in self._changed else backup_files.overlaps(self._db, path)

    def record(self, copy: Copy, overlaps: Overlaps, left_out_by: str | None = None) -> None:
        file = BackupFile(
            packed_size=copy.stat.packed_size,
            modified_ns=copy.stat.modified_ns,
            size=copy.label.size,
            origin=os.fsencode(copy.label.path) if self._view.is_ours(copy.path) else None,
            session_id=copy.label.session_id,
            source=copy.label.source,
            redactions=self.redactions,
            left_out_by=left_out_by,
        )
        self.put(copy.path, file, overlaps)

    def put(self, path: str, file: BackupFile, overlaps: Overlaps) -> None:
        self.files[path], self._changed[path] = file, overlaps

    def move(self, old: str, new: str) -> None:
        self.put(new, self.files[old], self.overlaps(old))
        self.drop(old)

    def drop(self, path: str) -> None:
        if self.files.pop(path, None):
            self._changed[path] = {}

    def commit(self) -> None:
        if self._changed:
            with self._writer.transaction():
                backup_files.remove(self._db, self._changed)
                for path in self._changed.keys() & self.files.keys():
                    backup_files.save(self._db, path, self.files[path], self._changed[path])
            self._changed = {}

    def compare(self, copy: Copy, generation_ids: list[int] | None = None) -> tuple[Overlaps, bool]:
        """Return a copy's overlaps, and whether a generation has all of it. Raise OSError if it is damaged."""
        db, label, kind = self._db, copy.label, kind_of_stored(copy.label.name)
        file, is_edited = self._view.folder.content(copy).opened(Mask()), bool(kind and kind.is_edited)
        if generation_ids is None:
            by_position = self._versions_of(name_in_project(label.name))
            if is_edited and by_position:  # A task can have thousands of versions.
                generation_ids = by_position.get(reader.position_after([file.read_at(file.size, 0)]), [])
            else:
                generation_ids = list(chain.from_iterable(by_position.values()))
        overlaps, is_held = {}, False
        for generation_id in generation_ids:
            size = generations.size(db, generation_id)
            if (is_edited and size != label.size) or not _begins_alike(db, generation_id, file, min(size, label.size)):
                continue
            # A task can return to an earlier state, and its time decides which one comes back.
            later_by = generations.modified(db, generation_id) - label.modified if is_edited else 0
            is_held |= size >= label.size and later_by >= 0
            if later_by <= 0:
                overlaps[generation_id] = min(size, label.size)
        return overlaps, is_held

    def _load_versions_of(self, name: str) -> Mapping[reader.Position, list[int]]:
        by_position = defaultdict(list)
        for file_id in self._files_by_name.get(name, ()):
            for generation_id in generations.of_file(self._db, file_id):
                by_position[generations.bookmark(self._db, generation_id).position].append(generation_id)
        return by_position

    @cached_property
    def _files_by_name(self) -> Mapping[str, list[int]]:
        return catalog.files_by_name(self._db)


def _begins_alike(db: sqlite3.Connection, generation_id: int, file: reader.MaskedFile, size: int) -> bool:
    try:
        return reader.compare(file, chunks.content(db, generation_id, stop=size), size).is_same
    except chunks.DamagedArchive:
        return False
