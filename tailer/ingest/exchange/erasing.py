"""Remove from the backup folder what was forgotten or pruned, and mask what was redacted, in any machine's files."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from tailer.sources.layout import is_transcript, name_in_project
from tailer.sources.masking import Mask
from tailer.store.archive import checkouts, chunks, forgotten, pruned
from tailer.store.archive.pruned import PrunedFile
from tailer.store.backup_folder import names
from tailer.store.backup_folder.erasures import Erasures
from tailer.store.backup_folder.folder import Copy, Move
from tailer.store.backup_folder.labels import Label, Unreadable
from tailer.store.backup_folder.view import View


class Eraser:
    def __init__(self, db: sqlite3.Connection, view: View, erasures: Erasures, just_pruned: Collection[str]) -> None:
        self._view, self._decisions, self._just_pruned = view, erasures.decisions, set(just_pruned)
        self.mask = Mask(erasures.redactions)
        self._pruned: defaultdict[str | None, list[PrunedFile]] = defaultdict(list)
        self._pruned_names: dict[str, str] = {}
        for file in pruned.files(db):
            self._pruned[file.session_id].append(file)
            self._pruned_names[file.name] = file.session_id

    def is_forgotten(self, name: str, session_id: str | None) -> bool:
        decision = self._decisions.get(forgotten.identifier_of(name, session_id))
        return bool(decision and decision.is_forgotten)

    def let_resumed_in(self, copies: Sequence[Copy]) -> set[str | None]:
        """Return the pruned sessions that have gone on since. They no longer count as pruned here."""
        resumed = {copy.label.session_id for copy in copies if self._is_news(copy.label)}
        for session_id in resumed:
            del self._pruned[session_id]
        return resumed

    def keeps_out(self, label: Label) -> bool:
        return self.is_forgotten(label.name, label.session_id) or self._pruned_with(label) is not None

    def must_go(self, copy: Copy) -> bool:
        """Return whether to remove a copy. What applies only to this machine is removed only from its own folder.

        Pruning removes a copy only once. An older database may list a session that has come back since.
        """
        label = copy.label
        if self._is_forgotten_everywhere(forgotten.identifier_of(label.name, label.session_id)):
            return True
        is_erased = self.is_forgotten(label.name, label.session_id) or self._pruned_with(label) in self._just_pruned
        return is_erased and self._view.is_ours(copy.path)

    def must_go_by_path(self, path: str) -> bool:
        """Decide about a file whose label cannot be read."""
        return any(map(self._is_forgotten_everywhere, names.sessions_in(path)))

    def masked(self, copy: Copy) -> Copy:
        """Write a copy again if it has a redacted string. Raise OSError if it is damaged."""
        if not self.mask.redactions:
            return copy
        label = copy.label._replace(
            checkouts={
                checkouts.masked_text(folder, self.mask): checkouts.masked(checkout, self.mask)
                for folder, checkout in copy.label.checkouts.items()
            }
        )
        if label == copy.label and all(plain == masked for plain, masked in self._frames(copy)):
            return copy
        draft, label = self._view.draft(label, (chunks.pack(masked) for _, masked in self._frames(copy)))
        move = Move(draft, copy.path, aside=names.other_version(copy.path, label.modified), replaces=copy.stat)
        return Copy(copy.path, self._view.publish(move), label)

    def clean_small_files(self) -> None:
        """Remove each machine's unfinished files, and mask the copies of the configs."""
        self._view.remove(list(filter(names.is_draft, self._view.files)))
        for path in self._view.at_top(".toml"):
            data = self._view.folder.read_small(path)
            if (masked := self.mask.over(data)) != data:
                self._view.write_small(path, masked)

    def clean_everything(self) -> None:
        """Go through a folder of which the database knows nothing."""
        self.clean_small_files()
        for path in list(filter(names.may_be_copy, self._view.files)):
            copy = None
            with suppress(Unreadable):
                copy = self._view.folder.copy_at(path)
            if self.must_go(copy) if copy else self.must_go_by_path(path):
                self._view.remove([path])
            elif copy:
                self.masked(copy)
            elif self.mask.redactions:
                raise OSError(0, f"{path} cannot be read")

    def _pruned_with(self, label: Label) -> str | None:
        session_id = label.session_id or self._pruned_names.get(label.name)
        return session_id if session_id in self._pruned else None

    def _is_forgotten_everywhere(self, identifier: str) -> bool:
        decision = self._decisions.get(identifier)
        return bool(decision and decision.is_forgotten and decision.is_shared)

    def _is_news(self, label: Label) -> bool:
        files = self._pruned.get(label.session_id)
        if not files or not is_transcript(label.name):
            return False
        last_time = max(file.modified for file in files)
        sizes = [file.size for file in files if name_in_project(file.name) == name_in_project(label.name)]
        return label.modified > last_time or (label.modified == last_time and label.size > max(sizes, default=0))

    def _frames(self, copy: Copy) -> Iterator[tuple[bytes, bytes]]:
        """Yield each frame's plain bytes, as they are and as they should be."""
        file, start = self._view.folder.content(copy).opened(self.mask), 0
        for frame in copy.label.frames:
            yield file.read_at(frame.size, start), file.between(start, start + frame.size, file.size)
            start += frame.size
