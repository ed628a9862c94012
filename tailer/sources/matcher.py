"""Decide which folders a pattern covers. `exclude`, `[team] exclude`, `--project` and MCP's scope all ask here.

A path covers all that is below it, and every folder of its project.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from tailer.sources import checkouts, projects
from tailer.sources.checkouts import Checkout, Lookup, listed_project
from tailer.sources.folders import is_any_home_or_above, real_path
from tailer.sources.git import GitReader
from tailer.sources.layout import printable
from tailer.sources.projects import ProjectFolder, comparable, inner_path, is_absolute, plain


class Known(NamedTuple):
    """What a database has stored about checkouts. It counts where the disk no longer tells."""

    at: Lookup = lambda path: None
    of_session: Callable[[str], Mapping[str, Checkout]] = lambda session_id: {}  # By folder.
    of_exclusion: Callable[[str], Sequence[Checkout]] = lambda path: ()
    kept_out_by: Callable[[str], str | None] = lambda key: None  # The pattern, for a session's id or its folder.
    masked: Callable[[Checkout], Checkout] = lambda checkout: checkout  # As it would be stored, after redactions.


class Part(NamedTuple):
    """What a path stands for in a repository, in whichever clone or worktree."""

    path: str
    checkout: Checkout  # The one that the path lies in.
    inner_path: str  # Empty for all of the repository.
    listed_project: str | None

    def has(self, folder: str, checkout: Checkout) -> bool:
        """Return whether a folder in any checkout of the repository lies in this part."""
        return not self.inner_path or inner_path(folder, checkout.top + self.inner_path) is not None


NOTHING_KNOWN = Known()


class Matcher:
    """Covers paths and the names of projects, which are taken literally. It looks at each folder only once."""

    def __init__(
        self,
        patterns: Collection[str],
        project_folders: Sequence[ProjectFolder] = (),
        known: Known = NOTHING_KNOWN,
        named_projects: Mapping[str, Checkout] = {},
    ) -> None:
        """`named_projects` are the stored projects whose names the patterns are. What lies there now does not count."""
        self.patterns, self.project_folders = patterns, project_folders
        self._known, self._git = known, GitReader()
        self._named_projects = {comparable(name): checkout for name, checkout in named_projects.items()}
        self._real_path = cache(real_path)
        self.covered_by, self.locate = cache(self._covered_by), cache(self._locate)

    @cached_property
    def spellings(self) -> set[str]:
        """The patterns as they were written, with their links resolved, and what each stands for."""
        return self._written | {plain(self._stands_for(path)) for path in filter(is_one_path, self._written)}

    @cached_property
    def parts(self) -> list[Part]:
        return [part for path in sorted(filter(is_one_path, self.spellings)) for part in self._parts_of(path)]

    def covers(self, folder: str, stored: Checkout | None = None) -> bool:
        """Return whether a folder is covered. Pass a session's stored checkout, since a path can be used again."""
        return self.covered_by(folder, stored) is not None

    def covers_project(self, project: str) -> bool:
        """Return whether a project's name alone is enough to cover its sessions."""
        return comparable(project) in self._named_projects

    def names_folder(self, transcript_folder: str) -> bool:
        """Return whether a pattern is the name of this folder of transcripts."""
        return transcript_folder in self.patterns

    def project_of(self, folder: str) -> str:
        """Return what `[projects]` names for a folder, or else its main worktree."""
        checkout = self._named_projects.get(comparable(folder)) or self.locate(folder)
        return self._listed(folder, checkout) or checkout.main

    @cached_property
    def _written(self) -> set[str]:
        return {plain(each) for pattern in self.patterns for each in self._with_links_resolved(pattern)}

    def _locate(self, folder: str) -> Checkout:
        """Return the checkout that a folder lies in now, or did when it was last seen."""

        def look_up(path: str) -> Checkout | None:
            on_disk = self._git.checkout_of(path)
            stored = checkouts.nearest(self._known.at, printable(path))
            return checkouts.best(on_disk and self._known.masked(on_disk), stored)

        return checkouts.locate(self._real_path(folder), look_up)

    def _covered_by(self, folder: str, stored: Checkout | None = None) -> str | None:
        """Return the spelling that covers a folder, if any does."""
        checkout, inside = (stored, folder) if stored else (self.locate(folder), self._real_path(folder))
        listed = self._listed(inside, checkout)
        for part in self.parts:
            if self._is_same_project(part, checkout, listed) and part.has(inside, checkout):
                return part.path
        if self._is_other_project(checkout, listed):
            return None
        names = {plain(name) for name in (folder, self._real_path(folder), *self._names_of_project(inside, checkout))}
        return next((each for each in sorted(self.spellings) if any(self._fits(name, each) for name in names)), None)

    def _stands_for(self, path: str) -> str:
        return self.project_of(path)

    def _parts_of(self, path: str) -> list[Part]:
        if path not in self._written:
            return []
        checkout = self._named_projects.get(comparable(path)) or self.locate(path)
        return [Part(path, checkout, "", self._listed(self._real_path(path), checkout))] if checkout.is_from_git else []

    def _is_same_project(self, part: Part, checkout: Checkout, listed: str | None) -> bool:
        return part.listed_project == listed and part.checkout.is_same_repository(checkout)

    def _is_other_project(self, checkout: Checkout, listed: str | None) -> bool:
        """Return whether a folder is not part of the named repository, although its path may say so.

        It is kept apart, or another repository had that path. One that is nested in the named folder is not meant.
        """
        if not self.parts:
            return False
        if listed:
            return all(listed != part.listed_project for part in self.parts)
        return checkout.is_from_git and not any(inner_path(checkout.main, path) for path in self._written)

    def _fits(self, name: str, spelling: str) -> bool:
        """Return whether the name is the spelling, or lies below it.

        A home folder covers only itself, also on another machine, because all of a person's projects lie below it.
        """
        if comparable(name) == comparable(spelling):
            return True
        return is_absolute(spelling) and inner_path(name, spelling) is not None and not is_any_home_or_above(spelling)

    def _names_of_project(self, folder: str, checkout: Checkout) -> list[str]:
        """Return what else stands for a folder: its path in the main worktree, and what `[projects]` gives it."""
        names = self._listed_around(folder, checkout)
        in_main, main = checkout.in_main(folder), checkout._replace(top=checkout.main)
        if checkout != main and self._listed(folder, checkout) == self._listed(in_main, main):
            names.append(in_main)
        return [*names, *map(self._real_path, names)]

    def _listed_around(self, folder: str, checkout: Checkout) -> list[str]:
        """Return the project that `[projects]` gives the folder, or the nearest folder above it.

        A project that has a name in place of a path comes with the first of its folders.
        """
        if not self.project_folders:
            return []
        above = (self._listed(path, Checkout(path, path)) for path in projects.with_parents(self._real_path(folder)))
        project = self._listed(folder, checkout) or next(filter(None, above), None)
        return [project, next(filter(is_one_path, self._folders_of(project)), project)] if project else []

    def _listed(self, folder: str, checkout: Checkout) -> str | None:
        return listed_project(folder, checkout, self.project_folders)

    def _folders_of(self, project: str) -> list[str]:
        return [entry.pattern for entry in self.project_folders if entry.project == project]

    def _with_links_resolved(self, pattern: str) -> list[str]:
        return [pattern, self._real_path(pattern)]


def is_one_path(pattern: str) -> bool:
    return is_absolute(pattern) and not re.search(r"[*?]", pattern)
