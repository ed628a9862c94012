"""Find the sessions' files with `stat` alone. A file's identity is its real path."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tailer.sources.layout import QUOTA_NAME, Root, role, with_slashes
from tailer.system import native

_TOO_LONG = "the path is too long: turn on long paths in Windows"


class FoundFile(NamedTuple):
    path: str
    name: str  # Relative to the root, with slashes and with links unresolved. `restore` writes it there.
    root: str
    source: str | None
    size: int
    modified_ns: int
    stat_signature: str
    mode: int | None = None  # Its permissions, if it lies beside `projects/`.

    @property
    def modified(self) -> int:
        """In seconds since the epoch, as the catalog has it."""
        return self.modified_ns // 10**9

    def has_size_and_time_of(self, signature: str) -> bool:
        """Compare with a stat signature, without its change time. A new owner or mode changes only that."""
        return signature.startswith(f"{self.size}:{self.modified_ns}:")


class ScanError(NamedTuple):
    project_folder: str
    reason: str


def stat_signature(status: os.stat_result) -> str:
    """Return a text that changes with any write or replacement. It omits the inode, which ext4 reuses at once."""
    return f"{status.st_size}:{status.st_mtime_ns}:{native.change_time_ns(status)}"


def signature_of(path: str | os.PathLike[str]) -> str | None:
    """Return the stat signature of a file, or None if it is missing."""
    try:
        return stat_signature(os.stat(path))
    except OSError:
        return None


def is_real(path: str) -> bool:
    """Return whether the path has no link in it."""
    return os.path.realpath(path) == path


def is_inside(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def find_quota_file(path: str) -> list[FoundFile]:
    """Return a list with the quota file at this path, or an empty list if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [FoundFile(path, QUOTA_NAME, "", None, status.st_size, status.st_mtime_ns, stat_signature(status))]


class Scan:
    """One pass over the roots. Each folder and file is visited once, however many links lead to it."""

    def __init__(self, roots: Sequence[Root], skips_folder: Callable[[str], bool]) -> None:
        self.errors: dict[str, ScanError] = {}  # What could not be examined, by path.
        self.links: set[str] = set()  # The targets of the symbolic links that were followed.
        self._labels = {folder: root.label for root in roots for folder in root.folders_of_projects()}
        self._skips_folder = skips_folder
        self._visited: set[str] = set()

    def everything(self) -> Iterator[FoundFile]:
        for folder in sorted(self._labels, key=len, reverse=True):  # An inner root keeps its own label.
            yield from self._walk(folder, folder, "")

    def under(self, path: str, links: set[str]) -> Iterator[FoundFile]:
        """Yield the files at or below a path that the watcher named. Of the links that it follows, use only `links`."""
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        for spelling in [real, path] if any(is_inside(real, link) for link in links) else [real]:
            for folder in sorted(self._labels, key=len, reverse=True):
                if is_inside(spelling, folder):
                    return self._walk(folder, real, with_slashes(os.path.relpath(spelling, folder)))
        # The path may be a new Cowork task, which has its own projects folder.
        inside = [folder for folder in self._labels if folder == real or is_inside(folder, real)]
        return chain.from_iterable(self._walk(folder, folder, "") for folder in inside)

    def _walk(self, root: str, start: str, start_name: str) -> Iterator[FoundFile]:
        stack = [(start, start_name)]
        while stack:
            path, name = stack.pop()
            folder = name.partition("/")[0]
            if path in self._visited or (folder and self._skips_folder(folder)):
                continue
            try:
                status = os.lstat(path)
                if native.is_link(status):
                    target = os.path.realpath(path, strict=True)
                    # What is inside the root is reached anyway, and what is above it leads back here.
                    if not (target == root or is_inside(target, root) or is_inside(root, target)):
                        stack.append((target, name))
                        self.links.add(target)
                elif stat.S_ISDIR(status.st_mode):
                    self._visited.add(path)
                    path_prefix, name_prefix = os.path.join(path, ""), name and name + "/"
                    stack += [(path_prefix + child, name_prefix + child) for child in os.listdir(path)]
                elif role(name) and stat.S_ISREG(status.st_mode):
                    self._visited.add(path)
                    yield FoundFile(
                        path, name, root, self._labels[root], status.st_size, status.st_mtime_ns, stat_signature(status)
                    )
                elif role(name):
                    self.errors[path] = ScanError(folder, "not a regular file")
            except FileNotFoundError:
                if native.is_too_long(path):
                    self.errors[path] = ScanError(folder, _TOO_LONG)
            except OSError as error:
                self.errors[path] = ScanError(folder, f"unreadable: {error.strerror}")
