"""Decide which folders an exclusion covers. If in doubt, it is safer to keep a session out."""

import os
from functools import cached_property
from glob import glob

from tailer.sources import checkouts, projects
from tailer.sources.checkouts import Checkout
from tailer.sources.folders import FolderFinder, look
from tailer.sources.layout import printable
from tailer.sources.matcher import Matcher, Part, is_one_path
from tailer.sources.projects import inner_path, is_absolute, last_part, name_matches, parent_of, plain
from tailer.system import native


class Patterns(Matcher):
    """A pattern can have `*` and `?`, and a bare name matches any folder of a path."""

    def covers_project(self, project: str) -> bool:
        """Its name must not get out, even with the sessions of a clone that is not covered."""
        return self.covers(project, Checkout(project, project))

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
            or any(map(self.covers, self._finder.find(transcript_folder)))
        )

    @cached_property
    def _finder(self) -> FolderFinder:
        return FolderFinder()

    def _covered_by(self, folder: str, stored: Checkout | None = None) -> str | None:
        """A submodule in a covered worktree is covered too."""
        checkout = stored or self.locate(folder)
        found = super()._covered_by(folder, stored)
        while not found and checkout.is_from_git:
            outer = self.locate(parent_of(checkout.top))
            if not outer.is_from_git or len(outer.top) >= len(checkout.top):
                break
            found, checkout = super()._covered_by(self._real_path(folder), outer), outer
        return found

    def _stands_for(self, path: str) -> str:
        """Return no more than was named. The rest is still read, around a subfolder or one of Claude's worktrees."""
        if checkouts.is_claudes_worktree(path):
            return self._listed(path, Checkout(path, path)) or path
        checkout = checkouts.best(*self._checkouts_at(path)) or Checkout(path, path)
        in_main = checkout.in_main(self._real_path(path))
        return self._listed(path, Checkout(top=path, main=in_main)) or in_main

    def _parts_of(self, path: str) -> list[Part]:
        if checkouts.is_claudes_worktree(path):
            return []
        resolved, parts = self._real_path(path), []
        for checkout in self._checkouts_at(path):
            inner, listed = inner_path(resolved, checkout.top) or "", self._listed(resolved, checkout)
            is_kept_apart = listed and not inner and set(map(plain, self._folders_of(listed))) <= self.spellings
            if checkout.is_from_git and not is_kept_apart:
                parts.append(Part(path, checkout, inner, listed))
        return parts

    def _checkouts_at(self, path: str) -> list[Checkout]:
        """Add what the path was before. It may be gone, and its clones may still have an old remote."""
        return [self.locate(path), *self._known.of_exclusion(printable(self._real_path(path)))]

    def _is_same_project(self, part: Part, checkout: Checkout, listed: str | None) -> bool:
        """The host does not count, because an SSH config can give it any name."""
        ours, theirs = (_without_host(each.repository) for each in (part.checkout, checkout))
        is_same_repository = part.checkout.is_same_repository(checkout) or ("/" in ours and ours == theirs)
        return is_same_repository and listed in (None, part.listed_project)

    def _is_other_project(self, checkout: Checkout, listed: str | None) -> bool:
        return False

    def _fits(self, name: str, spelling: str) -> bool:
        shape = projects.bracketless(spelling)
        if is_absolute(spelling):
            return name_matches(f"{name}/", f"{shape}/*")
        if "/" in spelling:
            return name_matches(f"/{name}/", f"*/{shape}/*")
        return any(name_matches(part, shape) for part in name.split("/") if part)

    def _names_of_project(self, folder: str, checkout: Checkout) -> list[str]:
        """Add what is known only by name."""
        names = super()._names_of_project(folder, checkout)
        if checkout.repository and not self._listed(folder, checkout):
            names.append(last_part(checkout.repository))
        if checkouts.is_only_named_after_project(checkout):
            names += [
                path for path in filter(is_one_path, self.spellings) if last_part(path) == last_part(checkout.main)
            ]
        return names

    def _with_links_resolved(self, pattern: str) -> list[str]:
        return [pattern, self._real_path(pattern), *look(_targets_of_links, pattern, otherwise=())]


def _without_host(repository: str | None) -> str:
    return (repository or "").partition("/")[2].lower()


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
