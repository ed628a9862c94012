"""Work with a project's path, and with the name of the folder where Claude Code keeps its transcripts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from tailer.system import fold_case

LONGEST_FOLDER = 200  # A longer name is cut to this, and gets a dash and a hash.

_LAST_PART = re.compile(r"[/\\]+[^/\\]+[/\\]*\Z")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:(?:[/\\]|$)")
_DRIVE = re.compile(r"^[a-z]:")
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")


class ProjectFolder(NamedTuple):
    """The folders that match the pattern belong to the project."""

    pattern: str
    project: str


def matches(path: str, pattern: str) -> bool:
    return name_matches(plain(path), bracketless(plain(pattern)))


def name_matches(name: str, pattern: str) -> bool:
    """Match a shell pattern. Case counts only on a system whose disks tell it apart."""
    return fnmatchcase(fold_case(name), fold_case(pattern))


@lru_cache(maxsize=4096)  # A matcher asks about the same paths for each session.
def plain(path: str) -> str:
    """Normalize a path's separators, drive letter and accents."""
    path = re.sub(r"[/\\]+", "/", with_capital_drive(path))
    return unicodedata.normalize("NFC", path.rstrip("/") or path)


def comparable(path: str) -> str:
    return fold_case(plain(path))


def with_parents(path: str) -> Iterator[str]:
    """Yield a path of any system, and then each folder above it, as the path spells them."""
    yield path
    while last := _LAST_PART.search(path):
        path = path[: last.start() or 1]
        yield path


def parent_of(path: str) -> str:
    return next(islice(with_parents(path), 1, None), path)


def inner_path(path: str, folder: str) -> str | None:
    """Return what follows the folder in the path, such as `/src`, or nothing. Return None if the path is not in it."""
    path, folder = plain(path).rstrip("/"), plain(folder).rstrip("/")
    return path[len(folder) :] if fold_case(f"{path}/").startswith(fold_case(f"{folder}/")) else None


def is_absolute(path: str) -> bool:
    """Return whether the path is absolute on any system."""
    return bool(_ABSOLUTE.match(path))


def bracketless(pattern: str) -> str:
    """Escape `[`, so that only `*` and `?` are wildcards. `[id]` is a common name for a folder."""
    return pattern.replace("[", "[[]")


def last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def short_names(projects: Sequence[str]) -> dict[str, str]:
    """Return the shortest end of each project's path that no other project has, such as `web/cli` and `api/cli`."""
    parts_of = {project: plain(project).split("/") for project in projects}
    ends_of = {
        project: ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
        for project, parts in parts_of.items()
    }
    uses = Counter(end for ends in ends_of.values() for end in ends)
    return {
        project: next((end for end in ends if end and uses[end] == 1), project) for project, ends in ends_of.items()
    }


def with_capital_drive(path: str) -> str:
    """Capitalize the drive letter, which Windows tools write in either case."""
    return _DRIVE.sub(lambda drive: drive[0].upper(), path)


def encoded(path: str, keep: str = "") -> str:
    """Return the name of a project's folder, before any cut. As in JavaScript, an emoji counts as two characters."""
    path = _BEYOND_16_BITS.sub("--", unicodedata.normalize("NFC", path))
    return re.sub(f"[^A-Za-z0-9{re.escape(keep)}]", "-", path)


def transcript_folder_of(path: str) -> str:
    """Return the name of the folder in which Claude Code looks for the transcripts of a working directory."""
    name = encoded(path)
    if len(name) <= LONGEST_FOLDER:
        return name
    checksum = 0  # Java's hash of a string, in base 36 and without its sign.
    for unit in memoryview(unicodedata.normalize("NFC", path).encode("utf-16", "surrogatepass")).cast("H")[1:]:
        checksum = (31 * checksum + unit) % 2**32
    checksum, digits = min(checksum, 2**32 - checksum), ""
    while checksum or not digits:
        checksum, digit = divmod(checksum, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:LONGEST_FOLDER]}-{digits}"


def is_cut(folder: str) -> bool:
    return len(folder) > LONGEST_FOLDER + 1 and folder[LONGEST_FOLDER] == "-"


def may_be_folder_of(path: str, folder: str) -> bool:
    """Return whether the path gives this folder name. Other paths can give the same name."""
    name = encoded(path)
    if len(name) > LONGEST_FOLDER and is_cut(folder):
        return name[:LONGEST_FOLDER] == folder[:LONGEST_FOLDER]
    return name == folder
