"""Find the sessions' files with `stat` alone. A file's identity is its real path."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tailer.sources.layout import Root, role


class Found(NamedTuple):
    path: str
    name: str  # Relative to the root, links unresolved: where `restore` puts it back.
    root: str
    source: str | None
    size: int
    modified_ns: int
    stat_signature: str


class Obstacle(NamedTuple):
    project_folder: str
    reason: str


def stat_signature(status: os.stat_result) -> str:
    """Changes with any write or replacement. The inode is no help: ext4 reuses it at once."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Scan:
    """One look at the roots. Each folder and file is visited once, however many ways lead to it."""

    def __init__(self, roots: Sequence[Root], skips_folder: Callable[[str], bool]) -> None:
        self.obstacles: dict[str, Obstacle] = {}  # What could not be looked at, by path.
        self.links: set[str] = set()  # Where the symbolic links that were followed lead.
        self._labels = {folder: root.label for root in roots for folder in root.folders_of_projects()}
        self._skips_folder = skips_folder
        self._visited: set[str] = set()

    def everything(self) -> Iterator[Found]:
        for folder in sorted(self._labels, key=len, reverse=True):  # An inner root keeps its own label.
            yield from self._walk(folder, folder, "")

    def under(self, path: str, links: set[str]) -> Iterator[Found]:
        """The files at or below a path that the watcher named. It follows all links, and we only these."""
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        for spelling in [real, path] if any(real.startswith(link + "/") for link in links) else [real]:
            for folder in sorted(self._labels, key=len, reverse=True):
                if spelling.startswith(folder + "/"):
                    return self._walk(folder, real, spelling.removeprefix(folder + "/"))
        inside = [folder for folder in self._labels if f"{folder}/".startswith(f"{real}/")]  # A new task of Cowork's.
        return chain.from_iterable(self._walk(folder, folder, "") for folder in inside)

    def _walk(self, root: str, start: str, start_name: str) -> Iterator[Found]:
        stack = [(start, start_name)]
        while stack:
            path, name = stack.pop()
            folder = name.partition("/")[0]
            if path in self._visited or (folder and self._skips_folder(folder)):
                continue
            try:
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode):
                    target = os.path.realpath(path, strict=True)
                    # What is inside the root is reached anyway, and what is above it leads back here.
                    if os.path.commonpath([root, target]) not in (root, target):
                        stack.append((target, name))
                        self.links.add(target)
                elif stat.S_ISDIR(status.st_mode):
                    self._visited.add(path)
                    prefix = name and name + "/"
                    stack += [(f"{path}/{child}", prefix + child) for child in os.listdir(path)]
                elif role(name) and stat.S_ISREG(status.st_mode):
                    self._visited.add(path)
                    yield Found(
                        path, name, root, self._labels[root], status.st_size, status.st_mtime_ns, stat_signature(status)
                    )
                elif role(name):
                    self.obstacles[path] = Obstacle(folder, "not a regular file")
            except FileNotFoundError:
                pass
            except OSError as error:
                self.obstacles[path] = Obstacle(folder, f"unreadable: {error.strerror}")
