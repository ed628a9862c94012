"""Look at the folders in which people work. They may be on another machine, or on a mount that hangs."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from tailer.sources.projects import LONGEST_FOLDER, comparable, encoded, plain, with_parents

_HOME_ELSEWHERE = re.compile(r"/root|(?:[A-Z]:)?/(?:home|Users)(?:/[^/]+)?")

T = TypeVar("T")
Otherwise = TypeVar("Otherwise")


def is_path_here(path: str) -> bool:
    """Return whether a path is absolute on this system."""
    return Path(path).is_absolute() if os.name == "nt" else path.startswith("/")  # The second is much quicker.


def look(function: Callable[[str], T], path: str, otherwise: Otherwise) -> T | Otherwise:
    """Return `function(path)`, or `otherwise` if the path is of another system, cannot be read, or does not answer."""
    if not is_path_here(path):
        return otherwise
    from tailer.system.patience import patiently  # Most reports look at no folder, and start faster without this.

    try:
        return patiently(function, path)
    except (OSError, ValueError):
        return otherwise


def real_path(path: str) -> str:
    """Resolve the links in a project's path, as far as that is possible."""
    return look(os.path.realpath, path, otherwise=path)


def is_folder(path: str) -> bool:
    return look(os.path.isdir, path, otherwise=False)


class FolderFinder:
    """Finds the folders on this machine whose transcripts would go into a folder of some name."""

    def __init__(self) -> None:
        self._children = cache(lambda parent: look(_children_by_encoded_path, parent, otherwise=None) or {})

    def find(self, transcript_folder: str) -> list[str]:
        drive = re.match(r"[A-Za-z](?=--)", transcript_folder)
        starts = [transcript_folder[: dash.start()] for dash in re.finditer("-", transcript_folder)]
        found: list[str] = []
        to_visit = [f"{drive[0]}:\\" if drive else "/"]
        while to_visit:
            children = self._children(to_visit.pop())
            found += children.get(transcript_folder[:LONGEST_FOLDER], ())
            to_visit += [path for start in starts if len(start) < LONGEST_FOLDER for path in children.get(start, ())]
        return found


def _children_by_encoded_path(folder: str) -> dict[str, list[str]]:
    children = defaultdict(list)
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        children[encoded(path)[:LONGEST_FOLDER]].append(path)
    return children


def is_home_or_above(path: str) -> bool:
    return comparable(path) in _home_and_above(os.path.expanduser("~"))


def is_any_home_or_above(path: str) -> bool:
    """Return whether all of a person's projects may lie below the path, here or on another machine."""
    return bool(_HOME_ELSEWHERE.fullmatch(plain(path))) or is_home_or_above(path)


@cache
def _home_and_above(home: str) -> set[str]:
    return {comparable(folder) for spelling in (home, real_path(home)) for folder in with_parents(spelling)}
