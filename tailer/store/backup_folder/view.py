"""A backup folder as one machine sees it: which folder is its own, and what the copies are to its catalog."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tailer.sources.layout import IMPORTED, name_in_project
from tailer.sources.masking import Mask
from tailer.sources.scan import FoundFile
from tailer.store.archive.chunks import Chunk
from tailer.store.backup_folder import labels, names
from tailer.store.backup_folder.folder import Copy, Folder, Move, Stat
from tailer.store.backup_folder.labels import Frame, Label, Unreadable

PIECE = 8 * 2**20  # About how many bytes are held in memory.
DRAFT_PIECE = 256 * 1024  # Compressed bytes. The daemon can store new lines only between two such pieces.


class View:
    def __init__(self, folder: Folder, db: Path, machine: str | None) -> None:
        self.folder, at_id = folder, f"@{names.machine_id(db)}"
        self.machines, self.files, self.unreadable = folder.listing()
        self.own = (machine or names.host_name()) + at_id
        if not machine and self.own not in self.machines:  # A Mac's host name changes with the network.
            self.own = next((each for each in self.machines if each.endswith(at_id)), self.own)

    def is_ours(self, path: str) -> bool:
        return names.machine_folder(path) == self.own

    def at_top(self, suffix: str) -> list[str]:
        """Return the files directly in the machines' folders whose names end so."""
        return [path for path in self.files if path.endswith(suffix) and path.count("/") == 1 and "/." not in path]

    def copies_of(self, name: str) -> Iterator[Copy]:
        """Yield the readable copies of a file, in whichever project folder and of whichever machine."""
        wanted, filename = name_in_project(name), names.without_suffix(name).rpartition("/")[2]
        for path in [path for path in self.files if f"/{filename}" in path and names.may_be_copy(path)]:
            with suppress(OSError, Unreadable):
                if name_in_project((copy := self.folder.copy_at(path)).label.name) == wanted:
                    yield copy

    def read_through(self, copy: Copy) -> None:
        """Check each frame against its digest. Raise `DamagedBytes` if one differs."""
        file = self.folder.content(copy).opened(Mask())
        for offset in range(0, file.size, PIECE):
            file.read_at(PIECE, offset)

    def as_found(self, copy: Copy) -> FoundFile:
        """Return a copy as the catalog lists it. Two machines can have the same path, so the machine is part of it."""
        label, is_ours = copy.label, self.is_ours(copy.path)
        return FoundFile(
            path=IMPORTED + label.path.removeprefix(IMPORTED) if is_ours else _prefix_for(copy.path) + label.path,
            name=label.name,
            root="",
            source=label.source or (None if is_ours else names.machine_name(copy.path)),
            size=label.size,
            modified_ns=label.modified * 10**9,
            stat_signature="",
            mode=label.mode,
        )

    def as_its_machine_has_it(self, label: Label, path: str) -> Label:
        """Undo `as_found`, for a copy that is written into another machine's folder to repair it."""
        if self.is_ours(path):
            return label
        source = None if label.source == names.machine_name(path) else label.source
        return label._replace(path=label.path.removeprefix(_prefix_for(path)), source=source)

    def draft(self, label: Label, chunks: Iterable[Chunk]) -> tuple[str, Label]:
        """Write a copy under a temporary name. Return that name, and the label with these chunks as its frames."""
        draft, label = names.new_draft(self.own), label._replace(frames=[])
        pieces, held = [], 0
        try:
            for chunk in chunks:
                label.frames.append(Frame.of(chunk))
                pieces.append(chunk.data)
                if (held := held + len(chunk.data)) > DRAFT_PIECE:
                    self.folder.add_to_draft(draft, pieces)
                    pieces, held = [], 0
            self.folder.add_to_draft(draft, [*pieces, labels.packed(label)])
        except Exception:
            with suppress(Exception):  # The next exchange removes it otherwise.
                self.folder.remove([draft])
            raise
        return draft, label

    def publish(self, move: Move) -> Stat:
        (result,) = self.folder.publish([move])
        if isinstance(result, OSError):
            raise result
        self.files[move.target] = result
        return result

    def write_small(self, path: str, data: bytes, aside: str | None = None) -> None:
        draft = names.new_draft(self.own)
        self.folder.add_to_draft(draft, [data])
        before = self.files.get(path)
        self.publish(Move(draft, path, aside))
        if aside and before:
            self.files[aside] = before

    def remove(self, paths: list[str]) -> None:
        if paths:
            self.folder.remove(paths)
        for path in paths:
            del self.files[path]


def _prefix_for(path: str) -> str:
    return f"{IMPORTED}{names.machine_folder(path)}:"
