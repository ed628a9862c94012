"""Decide which folders a pattern covers. `exclude`, `[team] exclude`, `--project` and MCP's scope all ask here.

A path covers all that is below it, and every folder of its project. The home folder and those above it cover only
themselves, because all other projects lie below them.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from glob import glob

from tailer.sources.layout import real_path
from tailer.system import fold_case, native
from tailer.transcript import projects
from tailer.transcript.projects import ProjectFolder, is_absolute, name_matches, plain


class Matcher:
    """Covers paths and the names of projects, which are taken literally. It resolves each link only once."""

    def __init__(self, patterns: Collection[str], project_folders: Sequence[ProjectFolder] = ()) -> None:
        self.patterns, self.project_folders = patterns, project_folders
        self.covers = cache(self._covers)

    @cached_property
    def spellings(self) -> set[str]:
        """The patterns as they were written, with their links resolved, and the project of each."""
        spellings = {plain(each) for pattern in self.patterns for each in self._resolved(pattern)}
        return spellings | {plain(projects.project_of(each, self.project_folders)) for each in self._paths(spellings)}

    def names_folder(self, transcript_folder: str) -> bool:
        """Return whether a pattern is the name of this folder of transcripts."""
        return transcript_folder in self.patterns

    def _covers(self, folder: str) -> bool:
        paths = {folder, self._project_around(folder)}
        paths |= set(map(real_path, paths))
        paths |= set(map(self._project_around, paths))
        return any(name_matches(plain(path), shape) for path in paths for shape in self._shapes)

    @cached_property
    def _shapes(self) -> list[str]:
        """The shell patterns for all that is covered."""
        shapes = []
        for spelling in self.spellings:
            shapes.append(self._escaped(spelling))
            if is_absolute(spelling) and not is_home_or_above(spelling):
                shapes.append(f"{self._escaped(spelling)}/*")
        return shapes

    def _project_around(self, folder: str) -> str:
        """Return the project that `[projects]` gives the folder, or else the nearest folder above it."""
        for path in _with_parents(plain(folder)):
            if any(projects.matches(path, entry.pattern) for entry in self.project_folders):
                return projects.project_of(path, self.project_folders)
        return projects.project_of(folder)

    def _resolved(self, pattern: str) -> list[str]:
        return [pattern, real_path(pattern)]

    def _paths(self, spellings: Collection[str]) -> list[str]:
        return list(filter(is_absolute, spellings))

    def _escaped(self, spelling: str) -> str:
        return re.sub(r"[*?\[]", r"[\g<0>]", spelling)


class Patterns(Matcher):
    """Covers what an exclusion names. A pattern can have `*` and `?`, and a bare name matches any folder of a path."""

    def names_folder(self, transcript_folder: str) -> bool:
        return any(name_matches(transcript_folder, projects.bracketless(pattern)) for pattern in self.patterns)

    def may_cover_folder(self, transcript_folder: str) -> bool:
        """Return whether a covered path could have given this folder of transcripts its name."""
        joined = [entry.pattern for entry in self.project_folders if self.covers(entry.project)]
        paths = [each if is_absolute(each) else f"*/{each}" for each in self.spellings.union(joined)]
        return self.names_folder(transcript_folder) or any(_may_be_folder_of(path, transcript_folder) for path in paths)

    def _covers(self, folder: str) -> bool:
        paths = {folder, real_path(folder), self._project_around(folder)}
        return super()._covers(folder) or any(self._has_named_part(plain(path)) for path in paths)

    def _has_named_part(self, path: str) -> bool:
        for name in self.spellings:
            if not is_absolute(name):
                shape = self._escaped(name)
                if "/" in name and name_matches(f"/{path}/", f"*/{shape}/*"):
                    return True
                if any(name_matches(part, shape) for part in path.split("/") if part):
                    return True
        return False

    def _resolved(self, pattern: str) -> list[str]:
        matching = (
            glob(projects.bracketless(pattern.rstrip("/")), include_hidden=True) if os.path.isabs(pattern) else []
        )
        return [*super()._resolved(pattern), *map(os.path.realpath, filter(_is_link, matching))]

    def _paths(self, spellings: Collection[str]) -> list[str]:
        return [path for path in super()._paths(spellings) if not re.search(r"[*?]", path)]

    def _escaped(self, spelling: str) -> str:
        return projects.bracketless(spelling)


def is_home_or_above(path: str) -> bool:
    home = os.path.expanduser("~")
    return any(
        fold_case(plain(path)) == fold_case(folder)
        for spelling in (home, real_path(home))
        for folder in _with_parents(plain(spelling))
    )


def _with_parents(path: str) -> Iterator[str]:
    """Yield a plain path, and then each folder above it."""
    yield path
    while "/" in path and path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def _is_link(path: str) -> bool:
    try:
        return native.is_link(os.lstat(path))
    except OSError:
        return False


def _may_be_folder_of(pattern: str, folder: str) -> bool:
    wanted = projects.encoded(pattern, keep="*?")
    if name_matches(folder, wanted) or name_matches(folder, f"{wanted}-*"):
        return True
    if not projects.is_cut(folder):
        return False
    before_star, star, _ = wanted.partition("*")  # What follows may match the part that was cut off.
    if len(before_star) > projects.LONGEST_FOLDER or star:
        return name_matches(folder, before_star[: projects.LONGEST_FOLDER] + "*")
    return False
