"""Read from `.git` which repository a folder lies in. No command is run, since a repository's config can name one."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from tailer.sources.checkouts import Checkout
from tailer.sources.folders import is_home_or_above, is_path_here, look
from tailer.sources.layout import printable
from tailer.sources.projects import is_absolute, with_capital_drive, with_parents
from tailer.system import native

LONGEST_FILE = 2**20  # Characters.
MOST_LOCAL_REMOTES = 4  # In a chain of clones of clones.

_SECTION = re.compile(r"^[ \t]*\[", re.MULTILINE)
_REMOTE = re.compile(r'remote\s+"(?P<name>[^"]*)"\s*\]', re.IGNORECASE)
_URL = re.compile(r'^[ \t]*url[ \t]*=[ \t]*(?:"(?P<quoted>.*)"|(?P<bare>.*?)(?:[ \t][#;].*)?\s*$)', re.I | re.M)
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\])"
_PATH = r"/*(?P<path>[^\s:?#]+?)(?:\.git)?/*(?:[?#].*)?"
_ADDRESS, _SCP_ADDRESS = re.compile(rf"{_HOST}(?::\d*)?/{_PATH}"), re.compile(rf"{_HOST}:{_PATH}")
_OF_LINKED_WORKTREE = re.compile(r"(.+)[/\\]worktrees[/\\][^/\\]+")


class _Seen(NamedTuple):
    checkout: Checkout | None  # The innermost one around the folder.
    may_exist: bool


class GitReader:
    """Remembers each folder that it has seen, so make a new one to see changes."""

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self._origin_of = cache(_origin_of)  # Many worktrees share one.

    def checkout_of(self, folder: str) -> Checkout | None:
        """Return the innermost checkout around a folder of this machine. The folder itself may be gone."""
        if not is_path_here(folder):
            return None
        seen, unseen = _Seen(checkout=None, may_exist=True), []
        for path in with_parents(os.path.normpath(folder)):
            if path in self._seen:
                seen = self._seen[path]
                break
            unseen.append(path)
        for path in reversed(unseen):
            if seen.may_exist and not is_home_or_above(path):
                own = look(self._read, path, otherwise=_Seen(checkout=None, may_exist=True))
                seen = _Seen(own.checkout or seen.checkout, own.may_exist)
            self._seen[path] = seen
        return seen.checkout

    def _read(self, top: str) -> _Seen:
        own = _git_folder(top)
        if own is None:
            return _Seen(checkout=None, may_exist=os.path.isdir(top))
        common, main = _common_folder(own), top
        if common != own:
            parent, name = os.path.split(common)
            main = parent if name in (".git", ".bare") else common
        repository, git_id = self._origin_of(common, main)
        checkout = Checkout(
            top=with_capital_drive(printable(top)),
            main=with_capital_drive(printable(top if is_home_or_above(main) else main)),
            repository=repository and printable(repository),
            git_id=git_id,
            is_local=True,
        )
        return _Seen(checkout, may_exist=True)


def repository_of(address: str) -> str | None:
    """Return a remote's address as host/owner/name. Whatever may be a password is left out, or else all of it is."""
    _, has_scheme, rest = address.partition("://")
    login, _, rest = (rest if has_scheme else address).rpartition("@")
    match = (_ADDRESS if has_scheme else _SCP_ADDRESS).fullmatch(rest)
    is_in_query = re.search(r"/.*[?#]", login)  # Then what follows the `@` may be the rest of a token.
    return f"{match['host'].lower()}/{match['path']}" if match and not is_in_query else None


def _git_folder(top: str) -> str | None:
    """Return the folder with a checkout's own state. In a linked worktree or a submodule, `.git` names it."""
    path = os.path.join(top, ".git")
    if os.path.isdir(path):
        return path if os.listdir(path) else None  # A sandbox can leave an empty one.
    key, _, target = _text(path).partition(":")
    return os.path.realpath(os.path.join(top, target.strip())) if key == "gitdir" else None


def _common_folder(own: str) -> str:
    """Return the folder that all worktrees share. If the main one was moved, only the path still shows it."""
    if named := _text(os.path.join(own, "commondir")).strip():
        return os.path.normpath(os.path.join(own, named))
    lost = not os.path.exists(own) and _OF_LINKED_WORKTREE.fullmatch(own)
    return lost[1] if lost else own


def _origin_of(common: str, main: str) -> tuple[str | None, str | None]:
    """Return the repository and the git id. A clone of a folder on this machine has those of that folder."""
    for _ in range(MOST_LOCAL_REMOTES):
        address = _remote_in(_text(os.path.join(common, "config"))).removeprefix("file://")
        if not (is_absolute(address) or address.startswith(".")):
            return repository_of(address), _git_id(common)
        source = os.path.join(main, address)
        source_git = _common_folder(_git_folder(source) or source)
        if not _git_id(source_git):
            break
        common, main = source_git, source
    return None, _git_id(common)


def _remote_in(config: str) -> str:
    """Return the address of `origin`, else of the first remote, else nothing."""
    addresses: dict[str, str] = {}
    for section in _SECTION.split(config):
        if (remote := _REMOTE.match(section)) and (url := _URL.search(section[remote.end() :])):
            addresses.setdefault(remote["name"], (url["quoted"] or url["bare"] or "").replace("\\\\", "\\"))
    return addresses.get("origin") or next(iter(addresses.values()), "")


def _git_id(common: str) -> str | None:
    """Identify a repository by a file that git writes once. A disk reuses its numbers, so the time is part of it."""
    with suppress(OSError):
        status = os.stat(os.path.join(common, "description"))
        return f"{status.st_ino}:{status.st_mtime_ns}"
    return None


def _text(path: str) -> str:
    """Return a small file's text, or nothing if there is no such file. Raise OSError if it cannot be read."""
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8-sig", errors="surrogateescape", opener=native.open_to_read) as file:
        return file.read(LONGEST_FILE)
