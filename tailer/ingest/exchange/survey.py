"""Judge each file in the backup folder that is new or has changed, or to which other rules apply now."""

from collections.abc import Callable
from functools import cached_property
from hashlib import sha256

from tailer import __version__
from tailer.config import Settings
from tailer.derive.parser_settings import PARSER_VERSION
from tailer.ingest.exchange.erasing import Eraser
from tailer.ingest.exchange.ledger import Ledger
from tailer.sources.layout import QUOTA_NAME, kind_of_stored
from tailer.store.archive import forgotten, partial_imports, pruned
from tailer.store.archive.backup_files import UNDECIDED, WAS_WHOLE, BackupFile
from tailer.store.archive.packed import DamagedBytes
from tailer.store.backup_folder import labels, names
from tailer.store.backup_folder.folder import Copy
from tailer.store.backup_folder.labels import Unreadable
from tailer.store.backup_folder.view import View
from tailer.store.writer import Writer


class Survey:
    def __init__(self, writer: Writer, settings: Settings, view: View, eraser: Eraser) -> None:
        self._writer, self._settings, self._view, self._eraser = writer, settings, view, eraser
        self.ledger = Ledger(writer, view, eraser.mask)
        self.missing_here: list[Copy] = []  # The archive lacks some of their bytes, and may want them.
        self.begun = partial_imports.queued(writer.db, partial_imports.BACKUP_FOLDER)  # By a stopped exchange.

    @cached_property
    def rules(self) -> str:
        """A digest of all that can keep a copy out."""
        db, settings = self._writer.db, self._settings
        of_config = [settings.exclude or (), settings.project_folders, settings.files_beside_projects]
        erased = [sorted(forgotten.decisions(db).items()), sorted(pruned.sessions(db))]
        return sha256(ascii([__version__, PARSER_VERSION, of_config, erased]).encode()).hexdigest()[:16]

    def run(self, is_due_for_check: Callable[[str], bool]) -> None:
        known, paths = self.ledger.files, list(filter(names.may_be_copy, self._view.files))
        for path in known.keys() - self._view.files.keys():
            self.ledger.drop(path)
        to_check = set(filter(is_due_for_check, paths))
        changed = {path for path in paths if not self._is_settled(path)} | to_check
        copies = self._read_labels(changed)
        # What came before its transcript, or was pruned, may be wanted now.
        sessions = {copy.label.session_id for copy in copies}
        left_out = {path for path, file in known.items() if file.left_out_by and file.session_id in sessions}
        copies += self._read_labels(left_out - changed)
        if resumed := self._eraser.let_resumed_in(copies):
            with self._writer.transaction():
                pruned.remove(self._writer.db, resumed)
        for copy in copies:
            if self._eraser.must_go(copy):
                self._remove(copy.path)
            else:
                self._judge(copy, check=copy.path in to_check)
        self.ledger.commit()

    def note_problem(self, path: str, problem: str) -> None:
        """Record a file as unreadable. If we had all of it, and it has not grown, our bytes may replace it."""
        before, stat = self.ledger.files.get(path), self._view.files[path]
        overlaps = {}
        # Another machine's file that is shorter than it was may be on its way.
        if before and (
            stat.packed_size == before.packed_size
            or (stat.packed_size < before.packed_size and self._view.is_ours(path))
        ):
            overlaps = {each: WAS_WHOLE for each, size in self.ledger.overlaps(path).items() if size == before.size}
        self.ledger.put(path, BackupFile(*stat, left_out_by=self.rules, problem=problem), overlaps)

    def _is_settled(self, path: str) -> bool:
        file = self.ledger.files.get(path)
        if not file or file.stat != self._view.files[path]:
            return False
        is_masked = file.redactions == self.ledger.redactions
        return (is_masked or bool(file.problem)) and (file.left_out_by is None or file.left_out_by == self.rules)

    def _read_labels(self, paths: set[str]) -> list[Copy]:
        copies = []
        for path in sorted(paths):
            try:
                copies.append(self._view.folder.copy_at(path))
            except FileNotFoundError:
                self.ledger.drop(path)
            except (Unreadable, OSError) as error:
                if self._eraser.must_go_by_path(path):
                    self._remove(path)
                elif isinstance(error, Unreadable):
                    self.note_problem(path, str(error))
                else:  # This may pass, and says nothing about its bytes.
                    self.ledger.drop(path)
                    self._view.unreadable[path] = f"cannot be read: {error.strerror}"
        return copies

    def _judge(self, copy: Copy, *, check: bool) -> None:
        before = self.ledger.files.get(copy.path)
        is_known = before is not None and not before.problem and before.stat == copy.stat
        try:
            if check:
                self._view.read_through(copy)
            if not (before and is_known and before.redactions == self.ledger.redactions):
                copy = self._eraser.masked(copy)
            if before and is_known and before.left_out_by is None:  # Our side has the same masks.
                self.ledger.record(copy, self.ledger.overlaps(copy.path))
            else:
                self._compare(copy)
        except DamagedBytes:
            self.note_problem(copy.path, labels.DAMAGED)
        except OSError as error:
            self._view.unreadable[copy.path] = f"cannot be changed: {error.strerror}"

    def _compare(self, copy: Copy) -> None:
        # Another machine's limits may be those of another login, under the same name.
        has_their_limits = copy.label.name == QUOTA_NAME and not self._view.is_ours(copy.path)
        if has_their_limits or self._eraser.keeps_out(copy.label) or not kind_of_stored(copy.label.name):
            self.ledger.record(copy, {}, self.rules)
            return
        overlaps, is_held = self.ledger.compare(copy)
        is_held &= self._view.as_found(copy).path not in self.begun
        self.ledger.record(copy, overlaps, None if is_held else UNDECIDED)
        if not is_held:
            self.missing_here.append(copy)

    def _remove(self, path: str) -> None:
        self._view.remove([path])
        self.ledger.drop(path)
