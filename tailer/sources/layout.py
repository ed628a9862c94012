"""What a file is, going by its name under a root."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal["transcript", "sidecar", "tool_output"]

_NOT_TRANSCRIPTS = frozenset({"journal.jsonl", "audit.jsonl", "history.jsonl"})


class Root(NamedTuple):
    path: Path
    label: str | None = None

    def folder(self) -> str:
        """The real folder of project folders. Asked anew each time, since it may not exist yet."""
        projects = os.path.join(self.path, "projects")
        return os.path.realpath(projects if os.path.isdir(projects) else self.path)


class Role(NamedTuple):
    kind: Kind
    session_id: str | None
    agent_id: str | None


def role(name: str) -> Role | None:
    """The role of the file at `name`, relative to its root. None if it is not part of a session."""
    *folders, filename = name.split("/")
    if "tool-results" in folders[1:]:
        return Role("tool_output", _owner(folders, "tool-results"), None)
    if "memory" in folders[1:] or filename in _NOT_TRANSCRIPTS:
        return None
    kind: Kind = "sidecar" if filename.endswith(".meta.json") else "transcript"
    stem = filename.removesuffix(".meta.json" if kind == "sidecar" else ".jsonl")
    if stem == filename:
        return None
    if stem.startswith("agent-") or "subagents" in folders[1:]:
        return Role(kind, _owner(folders, "subagents"), stem.removeprefix("agent-"))
    return Role(kind, stem.partition(".orphaned-")[0], None)


def _owner(folders: list[str], marker: str) -> str | None:
    return folders[folders.index(marker, 1) - 1] if marker in folders[1:] else None


def project_folder(cwd: str) -> str:
    """The name that Claude Code gives a project's folder. It cannot be decoded."""
    return re.sub(r"[^A-Za-z0-9]", "-", cwd)


def is_excluded(folder: str, patterns: Iterable[str]) -> bool:
    """A pattern matches the folder's name as written, or as the path that the name encodes."""
    return any(
        fnmatchcase(folder, pattern) or fnmatchcase(folder, re.sub(r"[^A-Za-z0-9*?]", "-", pattern.rstrip("/")))
        for pattern in patterns
    )


def printable(path: str) -> str:
    """A path as valid Unicode, whatever bytes it is made of."""
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")
