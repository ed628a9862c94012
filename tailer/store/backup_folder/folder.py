"""Read and write the files of a backup folder. Each public method is one errand: see `errands.py`."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from tailer.sources.reader import open_file
from tailer.store.archive.chunks import Chunk, Part
from tailer.store.archive.packed import OtherGeneration, PackedFile
from tailer.store.backup_folder import labels, names
from tailer.store.backup_folder.errands import Errands, Unreachable
from tailer.store.backup_folder.labels import Label
from tailer.system import native

LONGEST_SMALL_FILE = 64 * 2**20

# Where Linux and macOS mount a drive.
_is_place_for_drive = re.compile(r"(?:/mnt|/Volumes|(?:/run)?/media(?:/[^/]+)?)/[^/]+").fullmatch

P = ParamSpec("P")
T = TypeVar("T")


class Stat(NamedTuple):
    """What shows that a file has changed. Its change time is no use: a rename sets it, and a network disk may lie."""

    packed_size: int
    modified_ns: int


class Copy(NamedTuple):
    path: str
    stat: Stat
    label: Label


class Move(NamedTuple):
    draft: str
    target: str
    aside: str | None = None  # A file at the target goes there first. Without this, it is replaced.
    replaces: Stat | None = None  # A file with this size and time is replaced anyway, and not set aside.


class Listing(NamedTuple):
    machines: list[str]
    files: dict[str, Stat]
    unreadable: dict[str, str]  # The reason, by the path of a subfolder.


class Disk(NamedTuple):
    mount_point: str
    device: int


def _errand(method: Callable[Concatenate["Folder", P], T]) -> Callable[Concatenate["Folder", P], T]:
    @wraps(method)
    def patiently(self: "Folder", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self._errands.run(partial(method, self, *arguments, **options))

    return patiently


class Folder:
    def __init__(self, path: Path, meanwhile: Callable[[], None] = lambda: None) -> None:
        self.path = path
        self._errands = Errands(path, meanwhile)
        self._failed_drafts: dict[str, OSError] = {}

    def close(self) -> None:
        self._errands.close()

    @_errand
    def reach(self, mount_point: str | None, *, is_default: bool) -> Disk:
        """Make sure that the folder is there, on the disk that it was on before. Raise `Unreachable` if not."""
        parent, is_there = self.path.parent, self.path.is_dir()
        entries = os.listdir(self.path) if is_there else []
        if mount_point and not os.path.ismount(mount_point) and not any(map(names.is_machine_folder, entries)):
            raise Unreachable(f"its disk is not mounted at {mount_point}")
        if not entries and _is_place_for_drive(str(self.path)) and not any(map(os.path.ismount, (self.path, parent))):
            raise Unreachable("no disk is mounted there")
        if not is_there:
            # An empty parent is what a drive leaves behind when it is unmounted.
            has_place = parent.is_dir() and (os.path.ismount(parent) or any(parent.iterdir()))
            if not is_default and (mount_point or not has_place):
                raise Unreachable("it does not exist: mount its disk, or make the folder")
            self.path.mkdir(0o700)
        real = self.path.resolve()
        mounted = next((each for each in (real, *real.parents) if os.path.ismount(each)), real.anchor)
        return Disk(str(mounted), real.stat().st_dev)

    @_errand
    def holds(self, machine_id: str, mount_point: str, *, besides: Path | None) -> bool | None:
        """Return whether a machine has files here, or None if the disk is away. The folder `besides` does not count."""
        if not any(self.path.glob(f"*@{machine_id}")):
            return False if os.path.ismount(mount_point) else None
        return not (besides and besides.exists() and self.path.samefile(besides))

    @_errand
    def listing(self) -> Listing:
        """List the files in the machines' folders. No link in them is followed, and nothing else is touched."""
        with os.scandir(self.path) as entries:
            machines = sorted(each.name for each in entries if names.is_machine_folder(each.name) and each.is_dir())
        listing, waiting = Listing(machines, files={}, unreadable={}), machines.copy()
        while waiting:
            folder = waiting.pop()
            try:
                waiting += self._list_into(listing.files, folder)
            except FileNotFoundError:
                pass
            except OSError as error:
                listing.unreadable[folder] = f"cannot be read: {error.strerror}"
        return listing

    def _list_into(self, files: dict[str, Stat], folder: str) -> list[str]:
        subfolders = []
        with os.scandir(f"{self.path}/{folder}") as entries:
            for entry in entries:
                self._errands.note_progress()
                if entry.is_dir(follow_symlinks=False):
                    subfolders.append(f"{folder}/{entry.name}")
                elif entry.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        files[f"{folder}/{entry.name}"] = _stat(entry.stat())
        return subfolders

    @_errand
    def read_small(self, path: str) -> bytes:
        with open_file(f"{self.path}/{path}") as file:
            return file.read(LONGEST_SMALL_FILE)

    @_errand
    def copy_at(self, path: str) -> Copy:
        """Read a copy's label. Raise `Unreadable` or OSError if that fails."""
        with open_file(f"{self.path}/{path}") as file:
            stat = _stat(os.fstat(file.fileno()))

            def last(length: int) -> bytes:
                file.seek(max(0, stat.packed_size - length))
                return file.read(length)

            data = last(labels.length_of(last(labels.END.size)))
        return Copy(path, stat, labels.unpacked(data, stat.packed_size))

    def content(self, copy: Copy) -> OtherGeneration:
        return OtherGeneration(copy.label.size, copy.label.modified, partial(self._load, copy))

    @_errand
    def _load(self, copy: Copy, wanted: Sequence[range]) -> PackedFile:
        """Leave out what cannot be read, which then counts as damaged."""
        parts, start, packed_start = [], 0, 0
        with suppress(OSError), open_file(f"{self.path}/{copy.path}") as file:
            for size, packed_size, digest in copy.label.frames:
                if any(each.start < start + size and start < each.stop for each in wanted):
                    self._errands.note_progress()
                    file.seek(packed_start)
                    parts.append(Part(start, start + size, Chunk(size, bytes.fromhex(digest), file.read(packed_size))))
                start, packed_start = start + size, packed_start + packed_size
        return PackedFile(parts, copy.label.size, copy.label.modified)

    def add_to_draft(self, draft: str, pieces: Sequence[bytes]) -> None:
        """Begin to write. If that fails, `publish` gives the error."""
        self._errands.start(partial(self._add_to_draft, draft, pieces))

    def _add_to_draft(self, draft: str, pieces: Sequence[bytes]) -> None:
        if draft in self._failed_drafts:
            return
        try:
            self._make_folders_for(draft)
            with open(f"{self.path}/{draft}", "ab", opener=partial(os.open, mode=0o600)) as file:
                for piece in pieces:
                    self._errands.note_progress()
                    file.write(piece)
                file.flush()
                native.start_flush(file.fileno())
        except OSError as error:
            self._failed_drafts[draft] = error

    @_errand
    def publish(self, moves: Sequence[Move]) -> list[Stat | OSError]:
        """Give drafts their names. All are flushed first, which lets the disk take them together."""
        failures = [self._attempt(self._flush, move) for move in moves]
        return [failure or self._attempt(self._move, move) for move, failure in zip(moves, failures, strict=True)]

    @_errand
    def remove(self, paths: Collection[str]) -> None:
        """Remove the files, and the folders that this empties. Their names tell of projects and sessions."""
        for path in paths:
            self._errands.note_progress()
            (self.path / path).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(path).parents[:-2]:
                    (self.path / folder).rmdir()

    def _attempt(self, step: Callable[[Move], T], move: Move) -> T | OSError:
        self._errands.note_progress()
        try:
            return step(move)
        except OSError as error:
            with suppress(OSError):
                os.unlink(f"{self.path}/{move.draft}")
            return error

    def _flush(self, move: Move) -> None:
        if move.draft in self._failed_drafts:
            raise self._failed_drafts[move.draft]
        with open(f"{self.path}/{move.draft}", "r+b", buffering=0) as file:
            native.flush_to_disk(file.fileno())

    def _move(self, move: Move) -> Stat:
        draft, target = f"{self.path}/{move.draft}", f"{self.path}/{move.target}"
        self._make_folders_for(move.target)
        stat = _stat(os.stat(draft))
        if move.aside and os.path.lexists(target) and _stat(os.lstat(target)) != move.replaces:
            os.replace(target, f"{self.path}/{move.aside}")
        os.replace(draft, target)
        return stat

    def _make_folders_for(self, path: str) -> None:
        """Make private folders, but never the backup folder itself. Its disk may have gone since it was reached."""
        parent = path.rpartition("/")[0]
        if parent and not os.path.isdir(f"{self.path}/{parent}"):
            self._make_folders_for(parent)
            os.mkdir(f"{self.path}/{parent}", 0o700)


def _stat(status: os.stat_result) -> Stat:
    return Stat(status.st_size, status.st_mtime_ns)
