"""Find the sessions' files beside `projects/`: checkpoints, tasks, plans, images and uploads.

Claude Code keeps credentials in the same place. So only the folders of an allow-list are entered, and no symbolic link
is followed.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tailer.sources import kinds
from tailer.sources.layout import BESIDE, LAST_TASK_ID, Root, may_be_folder_beside, role, with_slashes
from tailer.sources.scan import FoundFile, ScanError, is_inside, is_real, stat_signature
from tailer.system import native


class FoldersBeside:
    """The allowed folders beside each root that is named `projects`. They need not exist."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self.errors: dict[str, ScanError] = {}  # What could not be examined, by path.
        self._roots = {
            os.path.join(os.path.realpath(claude_folder), name): root
            for root in roots
            if (claude_folder := root.claude_folder())
            for name in kinds.BY_FOLDER_BESIDE
        }

    def existing(self) -> list[str]:
        return [folder for folder in self._roots if os.path.isdir(folder) and is_real(folder)]

    def everything(self) -> Iterator[FoundFile]:
        for folder in self._roots:
            yield from self.under(folder)

    def under(self, path: str) -> Iterator[FoundFile]:
        """Yield the files at or below a path. A path outside the allowed folders has none."""
        for folder, root in self._roots.items():
            if (path == folder or is_inside(path, folder)) and is_real(path):
                name = BESIDE + with_slashes(os.path.relpath(path, os.path.dirname(folder)))
                yield from self._walk(path, name, root.folder(), root.label)

    def _walk(self, path: str, name: str, root: str, label: str | None) -> Iterator[FoundFile]:
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode) and not native.is_link(status) and may_be_folder_beside(name):
                for child in os.listdir(path):
                    yield from self._walk(os.path.join(path, child), f"{name}/{child}", root, label)
            elif stat.S_ISREG(status.st_mode) and role(name):
                signature, mode = stat_signature(status), stat.S_IMODE(status.st_mode)
                yield FoundFile(path, name, root, label, status.st_size, status.st_mtime_ns, signature, mode)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.errors[path] = ScanError("", f"unreadable: {error.strerror}")


def was_task_deleted(path: str) -> bool:
    """Return whether Claude Code took this missing task off its list. Its cleanup removes the whole folder instead."""
    with suppress(OSError):
        return LAST_TASK_ID in os.listdir(os.path.dirname(path))
    return False
