"""Read from `.git` which repository a folder lies in. No command is run, since a repository's config can name one."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from tailer.sources.checkouts import Checkout
from tailer.sources.folders import is_home_or_above, is_path_here, look
from tailer.sources.layout import printable
from tailer.sources.projects import is_absolute, with_capital_drive
from tailer.system import native
from tailer.system.patience import from_the_top

LONGEST_FILE = 2**20  # Characters.
MOST_LOCAL_REMOTES = 4  # In a chain of clones of clones.

_SECTION = re.compile(r"^[ \t]*\[", re.MULTILINE)
_REMOTE = re.compile(r'remote\s+"(?P<name>[^"]*)"\s*\]', re.IGNORECASE)
_URL = re.compile(r'^[ \t]*url[ \t]*=[ \t]*(?:"(?P<quoted>.*)"|(?P<bare>.*?)(?:[ \t][#;].*)?\s*$)', re.I | re.M)
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\])"
_PATH = r"/*(?P<path>[^\s:;?#]+?)(?:\.git)?/*(?:[;?#](?!.*\.git).*)?"  # A query that names the repository is not cut.
_ADDRESS, _SCP_ADDRESS = re.compile(rf"{_HOST}(?::\d*)?/{_PATH}"), re.compile(rf"{_HOST}:{_PATH}")
_OF_LINKED_WORKTREE = re.compile(r"(.+)[/\\]worktrees[/\\][^/\\]+")
_OF_SUBMODULE = re.compile(r"[/\\]\.git[/\\]modules(?=[/\\])")
# What some hosts add to the address for only one of SSH and HTTPS.
_OF_ONE_PROTOCOL = re.compile(r"^(?:alt)?ssh\.|(?<=dev\.azure\.com/)v3/|(?<=/)_git/")


class _Seen(NamedTuple):
    checkout: Checkout | None  # The innermost one around the folder.
    may_exist: bool


class _Repository(NamedTuple):
    """What all worktrees share."""

    address: str
    git_id: str | None


class GitReader:
    """Remembers each folder that it has seen, so make a new one to see changes.

    `.git` can point to another disk, so each folder that it names gets a `look` of its own.
    """

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self._origin_of = cache(_origin_of)

    def checkout_of(self, folder: str) -> Checkout | None:
        """Return the innermost checkout around a folder of this machine. The folder itself may be gone."""
        seen = _Seen(checkout=None, may_exist=True)
        for path in from_the_top(os.path.normpath(folder)) if is_path_here(folder) else ():
            if not seen.may_exist:
                break
            if path not in self._seen:
                self._seen[path] = seen if is_home_or_above(path) else self._step_into(path, seen.checkout)
            seen = self._seen[path]
        return seen.checkout

    def _step_into(self, folder: str, around: Checkout | None) -> _Seen:
        own, exists = look(lambda top: (_git_folder(top), os.path.isdir(top)), folder, otherwise=(None, True))
        return _Seen(self._checkout(folder, own) if own else around, exists)

    def _checkout(self, top: str, own: str) -> Checkout:
        common = look(_common_folder, own, otherwise=None)
        main = _main_of(common) if common else top
        repository, git_id = self._origin_of(common or own, main)
        return Checkout(
            top=with_capital_drive(printable(top)),
            main=with_capital_drive(printable(top if is_home_or_above(main) else main)),
            repository=repository and printable(repository),
            git_id=git_id,
            can_name=True,
        )


def repository_of(address: str) -> str | None:
    """Return a remote's address as host/owner/name. Whatever may be a password is left out, or else all of it is."""
    _, has_scheme, rest = address.partition("://")
    login, _, rest = (rest if has_scheme else address).rpartition("@")
    match = (_ADDRESS if has_scheme else _SCP_ADDRESS).fullmatch(rest)
    is_in_query = re.search(r"/.*[;?#]", login)  # Then what follows the `@` may be the rest of a token.
    return _OF_ONE_PROTOCOL.sub("", f"{match['host'].lower()}/{match['path']}") if match and not is_in_query else None


def _git_folder(top: str) -> str | None:
    """Return the folder with a checkout's own state. In a linked worktree or a submodule, `.git` names it."""
    path = os.path.join(top, ".git")
    if os.path.isdir(path):
        return path if os.listdir(path) else None  # A sandbox can leave an empty one.
    key, _, target = _text(path).partition(":")
    return os.path.normpath(os.path.join(top, target.strip())) if key == "gitdir" else None


def _common_folder(own: str) -> str | None:
    """Return the folder that a linked worktree shares with the others. If that was moved, only the path shows it."""
    if named := _text(os.path.join(own, "commondir")).strip():
        return os.path.realpath(os.path.join(own, named))
    lost = not os.path.exists(own) and _OF_LINKED_WORKTREE.fullmatch(own)
    return lost[1] if lost else None


def _main_of(common: str) -> str:
    parent, name = os.path.split(common)
    return parent if name in (".git", ".bare") else _OF_SUBMODULE.sub("", common)


def _origin_of(common: str, main: str) -> tuple[str | None, str | None]:
    """Return the repository and the git id. A clone of a folder on this machine has those of that folder."""
    found = look(_repository_in, common, otherwise=_Repository(address="", git_id=None))
    for _ in range(MOST_LOCAL_REMOTES):
        if not (is_absolute(found.address) or found.address.startswith(".")):
            return repository_of(found.address), found.git_id
        main = os.path.normpath(os.path.join(main, found.address))
        own = look(_git_folder, main, otherwise=None) or main  # It may be bare.
        source = look(_repository_in, look(_common_folder, own, otherwise=None) or own, otherwise=None)
        if not source or not source.git_id:
            break
        found = source
    return None, found.git_id


def _repository_in(common: str) -> _Repository:
    return _Repository(_remote_in(_text(os.path.join(common, "config"))).removeprefix("file://"), _git_id(common))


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
