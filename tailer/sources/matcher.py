"""Decide which folders a pattern covers. `exclude`, `[team] exclude`, `--project` and MCP's scope all ask here.

A path covers all that is below it, and every folder of its project.
"""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from glob import glob
from typing import NamedTuple

from tailer.sources import checkouts, projects
from tailer.sources.checkouts import Checkout, Lookup, listed_project
from tailer.sources.folders import folders_named, is_any_home_or_above, look, real_path
from tailer.sources.git import GitReader
from tailer.sources.projects import ProjectFolder, comparable, inner_path, is_absolute, last_part, name_matches, plain
from tailer.system import native


class Known(NamedTuple):
    """The checkouts that a database has stored. They count where the disk no longer tells."""

    at: Lookup = lambda path: None
    of_session: Callable[[str], Mapping[str, Checkout]] = lambda session_id: {}  # By folder.


class Part(NamedTuple):
    """One folder of a repository, in whichever clone or worktree."""

    identity: str
    listed_project: str  # Empty unless `[projects]` keeps some checkouts apart from the others.
    inner_path: str


NOTHING_KNOWN = Known()


class Matcher:
    """Covers paths and the names of projects, which are taken literally. It looks at each folder only once."""

    def __init__(
        self, patterns: Collection[str], project_folders: Sequence[ProjectFolder] = (), known: Known = NOTHING_KNOWN
    ) -> None:
        self.patterns, self.project_folders = patterns, project_folders
        self._known, self._git = known, GitReader()
        self._real_path = cache(real_path)
        self.covers, self.locate = cache(self._covers), cache(self._locate)

    @cached_property
    def spellings(self) -> set[str]:
        """The patterns as they were written, with their links resolved, and what each stands for."""
        named = {plain(each) for pattern in self.patterns for each in self._with_links_resolved(pattern)}
        taken = {path: self._taken_by(path) for path in filter(is_one_path, named)}
        return named | {plain(self._listed(path, each) or each.main) for path, each in taken.items()}

    @cached_property
    def parts(self) -> set[Part]:
        """What the patterns cover of repositories."""
        found = set()
        for path in filter(is_one_path, self.spellings):
            if (taken := self._taken_by(path)).is_from_git:
                whole = self.locate(path)
                inner = inner_path(taken.main, whole.main) or ""
                found.add(self._part_at(self._real_path(path), whole)._replace(inner_path=inner))
        return found

    def names_project(self, project: str) -> bool:
        return comparable(project) in self._comparable_spellings

    def names_folder(self, transcript_folder: str) -> bool:
        """Return whether a pattern is the name of this folder of transcripts."""
        return transcript_folder in self.patterns

    def project_of(self, folder: str) -> str:
        """Return what `[projects]` names for a folder, or else its main worktree."""
        checkout = self.locate(folder)
        return self._listed(folder, checkout) or checkout.main

    @cached_property
    def _comparable_spellings(self) -> set[str]:
        return set(map(comparable, self.spellings))

    def _locate(self, folder: str) -> Checkout:
        """Return the checkout that a folder lies in now, or did when it was last seen."""

        def look_up(path: str) -> Checkout | None:
            return checkouts.best(self._git.checkout_of(path), checkouts.nearest(self._known.at, path))

        return checkouts.locate(self._real_path(folder), look_up)

    def _covers(self, folder: str, stored: Checkout | None = None) -> bool:
        """Return whether a folder is covered. Pass a session's stored checkout, since a path can be used again."""
        resolved = self._real_path(folder)
        checkout = stored or self.locate(folder)
        inside = folder if stored else resolved
        names = {folder, resolved}.union(self._names_of_project(inside, checkout))
        if any(self._fits(plain(name), spelling) for name in names for spelling in self.spellings):
            return True
        own = self._part_at(inside, checkout)
        same_repository = (part for part in self.parts if part._replace(inner_path=own.inner_path) == own)
        return any(inner_path(own.inner_path, part.inner_path) is not None for part in same_repository)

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
        listed = (entry.pattern for entry in self.project_folders if entry.project == project)
        return [project, next(filter(is_one_path, listed), project)] if project else []

    def _listed(self, folder: str, checkout: Checkout) -> str | None:
        return listed_project(folder, checkout, self.project_folders)

    def _part_at(self, folder: str, checkout: Checkout) -> Part:
        inner = inner_path(checkout.in_main(folder), checkout.main)
        return Part(checkout.identity, self._listed(folder, checkout) or "", inner or "")

    def _taken_by(self, path: str) -> Checkout:
        """Return the folder that a pattern's path stands for: all of its checkout."""
        return self.locate(path)

    def _with_links_resolved(self, pattern: str) -> list[str]:
        return [pattern, self._real_path(pattern)]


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
        if not self.patterns:
            return False
        paths = [each if is_absolute(each) else f"*/{each}" for each in self.spellings.union(self.joined_folders())]
        return (
            self.names_folder(transcript_folder)
            or any(_may_be_folder_of(path, transcript_folder) for path in paths)
            or any(map(self.covers, folders_named(transcript_folder)))
        )

    def _fits(self, name: str, spelling: str) -> bool:
        shape = projects.bracketless(spelling)
        if is_absolute(spelling):
            return name_matches(f"{name}/", f"{shape}/*")
        if "/" in spelling:
            return name_matches(f"/{name}/", f"*/{shape}/*")
        return any(name_matches(part, shape) for part in name.split("/") if part)

    def _names_of_project(self, folder: str, checkout: Checkout) -> list[str]:
        """Add what is known only by name. If in doubt, it is safer to keep a session out."""
        names = super()._names_of_project(folder, checkout)
        if checkout.repository and not self._listed(folder, checkout):
            names.append(last_part(checkout.repository))
        if checkouts.is_only_named_after_project(checkout):
            names += [
                path for path in self.spellings if is_one_path(path) and last_part(path) == last_part(checkout.main)
            ]
        return names

    def _taken_by(self, path: str) -> Checkout:
        """Return no more than was named. The rest is still read, around a subfolder or one of Claude's worktrees."""
        if checkouts.is_claudes_worktree(path):
            return Checkout(path, path)
        checkout, resolved = self.locate(path), self._real_path(path)
        return checkout._replace(top=resolved, main=checkout.in_main(resolved))

    def _with_links_resolved(self, pattern: str) -> list[str]:
        return [pattern, self._real_path(pattern), *look(_targets_of_links, pattern, otherwise=())]


def is_one_path(pattern: str) -> bool:
    return is_absolute(pattern) and not re.search(r"[*?]", pattern)


def _targets_of_links(pattern: str) -> list[str]:
    paths = glob(projects.bracketless(pattern.rstrip("/")), include_hidden=True)
    return [os.path.realpath(path) for path in paths if _is_link(path)]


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
