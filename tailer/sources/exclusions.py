"""Which files `exclude` keeps out.

A pattern is a project's path, or its folder's name. That name is lossy: `/a/b` and `/a-b` share one, as do long paths
that begin alike. So a session goes by the first `cwd` in its transcript, and by the name only where that cannot tell.
"""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from glob import glob

from tailer.sources.layout import main_transcript, real_path
from tailer.sources.scan import Found
from tailer.transcript import projects
from tailer.transcript.fields import storable

LINES_TO_CWD = 1000  # Summaries and snapshots can come first, and have none.


class Exclusions:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._verdicts: dict[str, bool] = {}  # By main transcript, once it has named its `cwd`.

    def names_folder(self, folder: str) -> bool:
        """Whether a pattern is this very name, so that there is no need to look inside."""
        return any(fnmatchcase(folder, pattern) for pattern in self._patterns)

    def may_cover_folder(self, folder: str) -> bool:
        return Paths(self._patterns).may_have_folder(folder)

    def without_excluded(self, files: Iterable[Found]) -> list[Found]:
        """This opens transcripts, so give it only files that would otherwise be read."""
        if not self._patterns:
            return list(files)
        paths = Paths(self._patterns)  # Links come and go, so they are resolved for each call.
        return [found for found in files if not self._covers(found, paths)]

    def _covers(self, found: Found, paths: "Paths") -> bool:
        main_name = main_transcript(found.name)
        main = os.path.join(found.root, main_name)
        if main in self._verdicts:
            return self._verdicts[main]
        folder = found.name.partition("/")[0]
        if cwd := _first_cwd(main):
            self._verdicts[main] = self._covers_session(cwd, folder, paths)
            return self._verdicts[main]
        is_another_transcript = found.name != main_name and found.name.endswith(".jsonl")
        if is_another_transcript and (cwd := _first_cwd(found.path)):
            return self._covers_session(cwd, folder, paths)
        return paths.may_have_folder(folder)

    def _covers_session(self, cwd: str, folder: str, paths: "Paths") -> bool:
        if paths.has(cwd) or self.names_folder(projects.encoded(cwd)):
            return True
        was_moved = not projects.may_be_folder_of(cwd, folder)  # As by `/cd`, which may have led into an excluded one.
        return was_moved and paths.may_have_folder(folder)


class Paths:
    """The patterns as paths: as they were written, and where their links lead."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns

    def has(self, cwd: str) -> bool:
        places = {cwd, projects.project_of(cwd)}
        places |= set(map(real_path, places))
        return any(projects.matches(place, pattern) for place in places for pattern in self.spellings)

    def may_have_folder(self, folder: str) -> bool:
        return any(_may_be_folder_of(pattern, folder) for pattern in self.spellings)

    @cached_property
    def spellings(self) -> set[str]:
        spellings = set(self._patterns)
        for pattern in filter(os.path.isabs, self._patterns):
            spellings.add(os.path.realpath(pattern))
            for link in filter(os.path.islink, glob(projects.bracketless(pattern.rstrip("/")), include_hidden=True)):
                spellings.add(os.path.realpath(link))
                if pattern.rstrip("/").endswith("*"):  # Which also stands for all that is below it.
                    spellings.add(os.path.realpath(link) + "/*")
        return set(map(projects.plain, spellings))


def _first_cwd(transcript: str) -> str | None:
    from tailer.sources.lookups import get_session_cwd  # It loads the parser, which `status` does without.

    return storable(get_session_cwd(transcript, LINES_TO_CWD))


def _may_be_folder_of(pattern: str, folder: str) -> bool:
    wanted = projects.encoded(pattern, keep="*?")
    if fnmatchcase(folder, wanted) or fnmatchcase(folder, f"{wanted}--claude-worktrees-*"):
        return True
    if not projects.is_cut(folder):
        return False
    before_star, star, _ = wanted.partition("*")  # What follows may match the part that was cut off.
    if len(before_star) > projects.LONGEST_FOLDER or star:
        return fnmatchcase(folder, before_star[: projects.LONGEST_FOLDER] + "*")
    return False
