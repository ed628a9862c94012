"""Decide which checkout of a repository a folder lies in, from what is known."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tailer.sources.folders import is_any_home_or_above
from tailer.sources.projects import ProjectFolder, inner_path, matches, plain, with_capital_drive, with_parents

MOST_NESTED = 8  # Worktrees in worktrees.

# Where tools put worktrees. Each pattern ends with the worktree's own folder. `/` stands for either separator.
_INSIDE_CLAUDE = r"(?P<main>.*)/\.claude/worktrees/NAME"
_BESIDE_MAIN = (
    r"(?P<main>.*)/\.(?:worktrees|conductor)/NAME",
    r"(?P<main>.*/NAME)\.worktrees/NAME",
    r"(?P<main>.*/(?P<name>NAME))-worktrees/(?P=name)-NAME",
)
# These keep a project's worktrees in a folder with its name. That folder stands in for the main worktree.
_BY_NAME = r"(?P<main>.*/(?:conductor/workspaces|\.claude-worktrees|\.cursor/worktrees)/NAME)/NAME"


class Checkout(NamedTuple):
    """A folder with a project's files: a repository's main worktree, a linked one, or else a plain folder."""

    top: str
    main: str  # The main worktree.
    repository: str | None = None  # Its remote, as host/owner/name.
    git_id: str | None = None  # It stays the same when the repository is moved on its disk.
    can_name: bool = False  # It is on this machine, and is not excluded. Such a one names its project.

    @property
    def is_from_git(self) -> bool:
        return bool(self.repository or self.git_id)

    @property
    def identity(self) -> str:
        """Return what all checkouts of one project have in common."""
        return (self.repository or "").lower() or self.git_id or self.main

    def is_same_repository(self, other: "Checkout") -> bool:
        """Its remote may have changed since one of the two was seen."""
        return self.identity == other.identity or (self.git_id is not None and self.git_id == other.git_id)

    def in_main(self, path: str) -> str:
        """Return the same path in the main worktree."""
        inner = inner_path(path, self.top)
        return path if inner is None else plain(self.main + inner)


class Sighting(NamedTuple):
    """The checkout that one of a session's folders was seen to lie in."""

    session_id: str
    folder: str
    checkout: Checkout


Lookup = Callable[[str], Checkout | None]  # It gives the checkout that a folder is known to lie in.


def _compiled(layout: str) -> re.Pattern[str]:
    return re.compile(layout.replace("/", r"[/\\]").replace("NAME", r"[^/\\]+"))


_inside_claude, _by_name = _compiled(_INSIDE_CLAUDE), _compiled(_BY_NAME)
_beside_main = list(map(_compiled, _BESIDE_MAIN))


@lru_cache(maxsize=4096)
def by_layout(folder: str) -> Checkout | None:
    """Return the innermost worktree that the path itself shows."""
    if "worktrees" not in folder and "conductor" not in folder:  # Most paths end here.
        return None
    found = [_inside_claude.match(folder), _by_name.match(folder)]
    found += [each for layout in _beside_main if (each := layout.match(folder)) and not is_any_home_or_above(each[1])]
    worktrees = [Checkout(top=match[0], main=match["main"]) for match in found if match and match["main"]]
    return max(worktrees, key=lambda worktree: len(worktree.top), default=None)


def is_claudes_worktree(folder: str) -> bool:
    return bool(_inside_claude.match(folder))


def is_only_named_after_project(checkout: Checkout) -> bool:
    """Return whether nothing is known of a worktree's project but its name, which is the last part of `main`."""
    return bool((match := _by_name.match(checkout.top)) and match["main"] == checkout.main)


def known_folders(read: Iterable[Checkout], worktree: Checkout | None) -> Iterator[Checkout]:
    """Yield what one session shows about folders in which others may have worked. Each is known at its `top`."""
    for checkout in read:
        yield checkout._replace(top=checkout.main)
        if checkout.is_from_git:
            yield checkout
            if (match := _by_name.fullmatch(checkout.top)) is not None:  # Its neighbours are of the same project.
                yield checkout._replace(top=match["main"])
    if worktree and not is_any_home_or_above(worktree.main):
        yield Checkout(top=worktree.main, main=worktree.main)


def locate(folder: str, look_up: Lookup, named_worktree: Checkout | None = None) -> Checkout:
    """Return the checkout that a folder lies in. `named_worktree` is one that the session's transcript names."""
    tops: list[str] = []  # Of the worktrees that have led here.
    folder = with_capital_drive(folder)
    while len(tops) < MOST_NESTED:
        known = look_up(folder)
        is_in_named = named_worktree and not tops and inner_path(folder, named_worktree.top) is not None
        worktree = named_worktree if is_in_named else by_layout(folder)
        # Once a worktree is gone, what is known may be only the repository around it.
        if known and known.top not in tops and (not worktree or len(known.top) >= len(worktree.top)):
            if known.is_from_git or known.main == known.top:
                return known._replace(top=tops[0]) if tops else known
            worktree = known  # Its main one was moved, so `.git` has told no more than that one's path.
        if not worktree:
            break
        tops.append(worktree.top)
        folder = worktree.main
    return Checkout(top=tops[0] if tops else folder, main=folder)


def nearest(known_at: Lookup, folder: str) -> Checkout | None:
    """Return the checkout that is known at the folder, or nearest above it. One that git has shown comes first."""
    return best(*map(known_at, with_parents(folder)))


def best(*around_one_folder: Checkout | None) -> Checkout | None:
    """Return the innermost of those that git has shown, or else of all."""
    return max(filter(None, around_one_folder), key=lambda each: (each.is_from_git, len(each.top)), default=None)


def listed_project(folder: str, checkout: Checkout, entries: Sequence[ProjectFolder]) -> str | None:
    """Return the project that `[projects]` gives a folder, a folder above it in its checkout, or its main worktree."""
    for start, top in ((folder, checkout.top), (checkout.in_main(folder), checkout.main)) if entries else ():
        for path in with_parents(start):
            if inner_path(path, top) is None:
                break
            if entry := next((entry for entry in entries if matches(path, entry.pattern)), None):
                return entry.project
    return None
