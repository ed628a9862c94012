"""Decide which folders a pattern covers. `exclude`, `[team] exclude`, `--project` and MCP's scope all ask here.

A path covers all that is below it, and every folder of its project.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from glob import glob

from tailer.sources import projects
from tailer.sources.layout import real_path
from tailer.sources.projects import ProjectFolder, is_absolute, name_matches, plain
from tailer.system import fold_case, native

_HOME_ELSEWHERE = re.compile(r"/root|(?:[A-Z]:)?/(?:home|Users)(?:/[^/]+)?")


class Matcher:
    """Covers paths and the names of projects, which are taken literally. It resolves each link only once."""

    def __init__(self, patterns: Collection[str], project_folders: Sequence[ProjectFolder] = ()) -> None:
        self.patterns, self.project_folders = patterns, project_folders
        self.covers = cache(self._covers)

    @cached_property
    def spellings(self) -> set[str]:
        """The patterns as they were written, with their links resolved, and the project of each."""
        spellings = {plain(each) for pattern in self.patterns for each in self._with_links_resolved(pattern)}
        return spellings | {plain(self._project_of(path)) for path in filter(_is_one_path, spellings)}

    def larger_projects(self) -> set[str]:
        """Return the projects of which a pattern names only one folder."""
        named = {plain(real_path(pattern)) for pattern in self.patterns}
        return {spelling for spelling in self.spellings if plain(real_path(spelling)) not in named}

    def names_folder(self, transcript_folder: str) -> bool:
        """Return whether a pattern is the name of this folder of transcripts."""
        return transcript_folder in self.patterns

    def _covers(self, folder: str) -> bool:
        return any(self._fits(name, spelling) for name in self._names_of(folder) for spelling in self.spellings)

    def _fits(self, name: str, spelling: str) -> bool:
        """Return whether the name is the spelling, or lies below it.

        A home folder covers only itself, also on another machine, because all of a person's projects lie below it.
        """
        is_below = is_absolute(spelling) and fold_case(name).startswith(fold_case(f"{spelling}/"))
        if is_below:
            return not (_HOME_ELSEWHERE.fullmatch(spelling) or is_home_or_above(spelling))
        return fold_case(name) == fold_case(spelling)

    def _names_of(self, folder: str) -> set[str]:
        """Return all that stands for a folder: its path and its project's, each also with its links resolved."""
        paths = {folder, real_path(folder)}
        names = paths.union(*map(self._project_around, paths))
        return {plain(each) for name in names for each in (name, real_path(name))}

    def _project_around(self, folder: str) -> list[str]:
        """Return the project of the folder, or of the nearest folder above it that `[projects]` lists.

        A project that has a name in place of a path comes with the first of its folders.
        """
        for path in _with_parents(plain(folder)):
            if any(projects.matches(path, entry.pattern) for entry in self.project_folders):
                project = projects.project_of(path, self.project_folders)
                listed = (entry.pattern for entry in self.project_folders if entry.project == project)
                return [project, next(filter(_is_one_path, listed), project)]
        return [projects.project_of(folder)]

    def _project_of(self, path: str) -> str:
        return projects.project_of(path, self.project_folders)

    def _with_links_resolved(self, pattern: str) -> list[str]:
        return [pattern, real_path(pattern)]


class Patterns(Matcher):
    """Covers what an exclusion names. A pattern can have `*` and `?`, and a bare name matches any folder of a path."""

    def names_folder(self, transcript_folder: str) -> bool:
        return any(name_matches(transcript_folder, projects.bracketless(pattern)) for pattern in self.patterns)

    def joined_folders(self) -> list[str]:
        """Return the patterns that `[projects]` has for the covered projects."""
        covered = (entry.pattern for entry in self.project_folders if self.covers(entry.project))
        return [pattern for pattern in covered if "/" in plain(pattern)]

    def may_cover_folder(self, transcript_folder: str) -> bool:
        """Return whether a covered path could have given this folder of transcripts its name."""
        paths = [each if is_absolute(each) else f"*/{each}" for each in self.spellings.union(self.joined_folders())]
        return self.names_folder(transcript_folder) or any(_may_be_folder_of(path, transcript_folder) for path in paths)

    def _fits(self, name: str, spelling: str) -> bool:
        shape = projects.bracketless(spelling)
        if is_absolute(spelling):
            return name_matches(f"{name}/", f"{shape}/*")
        if "/" in spelling:
            return name_matches(f"/{name}/", f"*/{shape}/*")
        return any(name_matches(part, shape) for part in name.split("/") if part)

    def _project_of(self, path: str) -> str:
        """Return the path's project. One of Claude Code's worktrees stays itself, so that the rest is still read."""
        return path if projects.project_of(path) != path else super()._project_of(path)

    def _with_links_resolved(self, pattern: str) -> list[str]:
        shape = projects.bracketless(pattern.rstrip("/"))
        links = filter(_is_link, glob(shape, include_hidden=True)) if os.path.isabs(pattern) else ()
        return [pattern, real_path(pattern), *map(os.path.realpath, links)]


def is_home_or_above(path: str) -> bool:
    home = os.path.expanduser("~")
    return any(
        fold_case(plain(path)) == fold_case(folder)
        for spelling in (home, real_path(home))
        for folder in _with_parents(plain(spelling))
    )


def _is_one_path(pattern: str) -> bool:
    return is_absolute(pattern) and not re.search(r"[*?]", pattern)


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
