"""Decide which files `exclude` keeps out.

A pattern is a project's path, or its folder's name. That name is lossy: `/a/b` and `/a-b` have the same one, and so do
long paths with the same beginning. So the first `cwd` in a session's transcript decides. The name decides only if there
is no `cwd`, or if the session has moved.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from glob import glob

from tailer.sources.layout import QUOTA_NAME, main_transcript, real_path
from tailer.sources.scan import FoundFile
from tailer.system import native
from tailer.transcript import projects
from tailer.transcript.fields import storable
from tailer.transcript.projects import name_matches

LINES_TO_CWD = 1000  # Summaries and file snapshots can come first, and have no `cwd`.


class Exclusions:
    def __init__(self, patterns: Sequence[str], first_cwd: Callable[[str], str | None] | None = None) -> None:
        """`first_cwd` reads a transcript's first `cwd`, given its path. By default it reads the file on disk."""
        self._patterns = patterns
        self._first_cwd = first_cwd or first_cwd_on_disk
        self._is_excluded: dict[str, bool] = {}  # The answer for each main transcript whose `cwd` is known.

    def names_folder(self, folder: str) -> bool:
        """Return whether a pattern matches the folder's name itself, so that there is no need to look inside."""
        return any(name_matches(folder, pattern) for pattern in self._patterns)

    def may_cover_folder(self, folder: str) -> bool:
        return Paths(self._patterns).may_have_folder(folder)

    def without_excluded(self, files: Iterable[FoundFile]) -> list[FoundFile]:
        """Return the files that are not excluded. This opens transcripts, so pass only files that are to be read."""
        if not self._patterns:
            return list(files)
        paths = Paths(self._patterns)  # Links can change, so they are resolved for each call.
        return [found for found in files if not self._covers(found, paths)]

    def surely_allows(self, transcript: str, name: str) -> bool:
        """Return whether a session is known not to be excluded. With patterns, only its transcript's `cwd` tells.

        A transcript that is gone may have been moved into an excluded project.
        """
        if not self._patterns:
            return True
        cwd, folder = self._first_cwd(transcript), name.partition("/")[0]
        if not cwd or self.names_folder(folder):
            return False
        return not self._covers_session(cwd, folder, Paths(self._patterns))

    def _covers(self, found: FoundFile, paths: "Paths") -> bool:
        if found.name == QUOTA_NAME:  # It belongs to no project.
            return False
        main_name = main_transcript(found.name)
        main = os.path.join(found.root, main_name)
        if main in self._is_excluded:
            return self._is_excluded[main]
        folder = found.name.partition("/")[0]
        if self.names_folder(folder):  # A rescan skips such a folder, but an import does not.
            return True
        if cwd := self._first_cwd(main):
            self._is_excluded[main] = self._covers_session(cwd, folder, paths)
            return self._is_excluded[main]
        is_another_transcript = found.name != main_name and found.name.endswith(".jsonl")
        if is_another_transcript and (cwd := self._first_cwd(found.path)):
            return self._covers_session(cwd, folder, paths)
        return paths.may_have_folder(folder)

    def _covers_session(self, cwd: str, folder: str, paths: "Paths") -> bool:
        if paths.has(cwd) or self.names_folder(projects.encoded(cwd)):
            return True
        # `/cd` moves a transcript, perhaps into the folder of an excluded project.
        was_moved = not projects.may_be_folder_of(cwd, folder)
        return was_moved and paths.may_have_folder(folder)


class Paths:
    """The patterns as paths, both as they were written and with their links resolved."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns

    def has(self, cwd: str) -> bool:
        paths = {cwd, projects.project_of(cwd)}
        paths |= set(map(real_path, paths))
        return any(projects.matches(path, pattern) for path in paths for pattern in self.spellings)

    def may_have_folder(self, folder: str) -> bool:
        return any(_may_be_folder_of(pattern, folder) for pattern in self.spellings)

    @cached_property
    def spellings(self) -> set[str]:
        spellings = set(self._patterns)
        for pattern in filter(os.path.isabs, self._patterns):
            spellings.add(real_path(pattern))
            for link in filter(_is_link, glob(projects.bracketless(pattern.rstrip("/")), include_hidden=True)):
                spellings.add(os.path.realpath(link))
                if pattern.rstrip("/").endswith("*"):  # The star also matches all that is below the link.
                    spellings.add(os.path.realpath(link) + "/*")
        return set(map(projects.plain, spellings))


def _is_link(path: str) -> bool:
    try:
        return native.is_link(os.lstat(path))
    except OSError:
        return False


def first_cwd_on_disk(transcript: str) -> str | None:
    from tailer.sources.lookups import get_session_cwd  # This loads the parser, which `status` does not need.

    return storable(get_session_cwd(transcript, LINES_TO_CWD))


def _may_be_folder_of(pattern: str, folder: str) -> bool:
    wanted = projects.encoded(pattern, keep="*?")
    if name_matches(folder, wanted) or name_matches(folder, f"{wanted}--claude-worktrees-*"):
        return True
    if not projects.is_cut(folder):
        return False
    before_star, star, _ = wanted.partition("*")  # What follows may match the part that was cut off.
    if len(before_star) > projects.LONGEST_FOLDER or star:
        return name_matches(folder, before_star[: projects.LONGEST_FOLDER] + "*")
    return False
