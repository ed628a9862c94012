"""Write the generations that the backup folder lacks. A file is only ever replaced by one that begins with it."""

import logging
import os
import sqlite3
from contextlib import suppress
from typing import NamedTuple

from tailer.config import Settings, remembered
from tailer.ingest.exchange.erasing import Eraser
from tailer.ingest.exchange.ledger import Ledger
from tailer.reports.coverage import excluded_sessions
from tailer.sources import kinds
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import QUOTA_NAME, kind_of_stored
from tailer.store import backfill
from tailer.store.archive import backup_files, catalog, checkouts, chunks, generations, partial_imports
from tailer.store.backup_folder import names
from tailer.store.backup_folder.folder import Copy, Move
from tailer.store.backup_folder.labels import Label, Unreadable
from tailer.store.backup_folder.view import View
from tailer.store.failures import is_of_whole_disk
from tailer.system import progress

log = logging.getLogger(__name__)

BATCH_BYTES = 256 * 2**20  # Plain bytes. This and the next say how much a kill can undo.
BATCH_FILES = 500

_GENERATION = """
    SELECT name, raw_path, session_id, source, mode, kind, f.generation_id = g.id
    FROM generations AS g CROSS JOIN catalog AS f ON f.id = g.file_id WHERE g.id = ?
"""


class _Drafted(NamedTuple):
    move: Move
    label: Label


class Outgoing:
    def __init__(self, db: sqlite3.Connection, settings: Settings, view: View, ledger: Ledger, eraser: Eraser) -> None:
        self._db, self._settings, self._view, self._ledger, self._eraser = db, settings, view, ledger, eraser
        self._drafted: dict[str, _Drafted] = {}  # By the path that each will get.
        self._drafted_bytes = 0
        self.failures: dict[str, OSError] = {}  # By the same path.
        self.damaged: list[int] = []  # The generations that cannot be read.

    def write(self) -> None:
        if not (generation_ids := backup_files.not_backed_up(self._db)):
            return
        exclusions = remembered.exclusions_in_force(self._db, self._settings)
        held_back = excluded_sessions(self._db, exclusions.matcher()) | _partly_read(self._db)
        for generation_id in progress.each("Writing the backup folder", generation_ids):
            label, is_current = self._label_of(generation_id)
            if label.session_id in held_back or (not label.session_id and not _allows(exclusions, label)):
                continue
            if kind_of_stored(label.name) and not self._eraser.is_forgotten(label.name, label.session_id):
                self._draft(label, is_current=is_current)
            if any(map(is_of_whole_disk, self.failures.values())):
                break
            if len(self._drafted) >= BATCH_FILES or self._drafted_bytes >= BATCH_BYTES:
                self._publish()
        self._publish()

    def _label_of(self, generation_id: int) -> tuple[Label, bool]:
        """Return the label, without its frames, and whether the generation is its file's current one."""
        db = self._db
        name, path, session_id, source, mode, kind, is_current = db.execute(_GENERATION, [generation_id]).fetchone()
        label = Label(
            name=os.fsdecode(name),
            path=os.fsdecode(path),
            session_id=session_id,
            source=source,
            modified=generations.modified(db, generation_id),
            mode=mode,
            generation_id=generation_id,
            checkouts=checkouts.of_session(db, session_id) if kind == kinds.TRANSCRIPT.name else {},
            frames=[],
        )
        return label, bool(is_current)

    def _draft(self, label: Label, *, is_current: bool) -> None:
        usual = f"{self._view.own}/{names.without_suffix(label.name)}{names.SUFFIX}"
        if usual in self._drafted:
            self._publish()
        try:
            if not (place := self._place_for(label, usual, is_current=is_current)):
                return
            target, aside = place
            replaces = None if aside else self._view.files.get(target)
            # Damage must not reach the good copy.
            packed = chunks.packed(self._db, label.generation_id, check=replaces is not None)
            draft, label = self._view.draft(self._view.as_its_machine_has_it(label, target), packed)
        except chunks.DamagedArchive:
            self.damaged.append(label.generation_id)
        else:
            move = Move(draft, target, aside or names.other_version(target, label.modified), replaces)
            self._drafted[target] = _Drafted(move, label)
            self._drafted_bytes += label.size

    def _place_for(self, label: Label, usual: str, *, is_current: bool) -> tuple[str, str | None] | None:
        """Return the path for a generation, and where a file that is there goes. Return None if that one has it all.

        The latest version gets the usual path, since that is where a person looks.
        """
        for path in backup_files.starts_of(self._db, label.generation_id):
            file = self._ledger.files[path]
            if path not in self._drafted and path.endswith(names.SUFFIX) and (self._view.is_ours(path) or file.problem):
                return path, None
        there = self._copy_at(usual) if is_current else None
        if there and (size := self._overlap(there, label.generation_id)) is not None:
            return (usual, None) if size < generations.size(self._db, label.generation_id) else None
        if not is_current or (there and there.label.modified > label.modified):
            return names.other_version(usual, label.modified), None
        return usual, names.other_version(usual, there.label.modified if there else label.modified)

    def _copy_at(self, path: str) -> Copy | None:
        """Return the copy at a path, if it is still the one that was judged."""
        if file := self._ledger.files.get(path):
            with suppress(OSError, Unreadable):
                copy = self._view.folder.copy_at(path)
                return copy if copy.stat == file.stat and not file.problem else None
        return None

    def _overlap(self, copy: Copy, generation_id: int) -> int | None:
        """Compare with a generation that came after the copy was judged, such as that of a restored file."""
        with suppress(OSError):
            overlaps, _ = self._ledger.compare(copy, [generation_id])
            self._ledger.put(copy.path, self._ledger.files[copy.path], {**self._ledger.overlaps(copy.path), **overlaps})
            return overlaps.get(generation_id)
        return None

    def _publish(self) -> None:
        drafted, self._drafted, self._drafted_bytes = list(self._drafted.values()), {}, 0
        results = self._view.folder.publish([each.move for each in drafted]) if drafted else []
        for (move, label), result in zip(drafted, results, strict=True):
            if isinstance(result, OSError):
                self.failures[move.target] = result
                continue
            before = self._ledger.files.get(move.target)
            if before and move.aside and not move.replaces:
                self._ledger.move(move.target, move.aside)
            elif before and before.problem:
                log.warning("repaired %s from the database", self._view.folder.path / move.target)
            self._view.files[move.target] = result
            overlaps = {**self._ledger.overlaps(move.target), label.generation_id: label.size}
            self._ledger.record(Copy(move.target, result, label), overlaps)
        self._ledger.commit()


def _partly_read(db: sqlite3.Connection) -> set[str]:
    """Return the sessions whose rest is still to come. Another database would take the part for the whole."""
    in_backfill = catalog.sessions_waiting_to_be_read(db) if backfill.progress(db) else set()
    return in_backfill.union(partial_imports.still_to_come(db))


def _allows(exclusions: Exclusions, label: Label) -> bool:
    """Decide about a file that names no session."""
    return label.name == QUOTA_NAME or not exclusions.matcher().may_cover_folder(label.name.partition("/")[0])
