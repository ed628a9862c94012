"""What a file is, going by its name under a root."""

import os
import re
from glob import glob
from pathlib import Path
from typing import Literal, NamedTuple

# The last three are archived, and not parsed.
Kind = Literal["transcript", "sidecar", "title", "tool_output", "log", "unknown"]
DOCUMENT_KINDS = ("sidecar", "title")  # One JSON object, which Claude Code rewrites.
PARSED_KINDS = ("transcript", *DOCUMENT_KINDS)

COWORK = "local-agent-mode-sessions"
SIDE_CALLS = "model-calls"  # The `agent_id` of the lines where the client logs its own calls. It is no subagent.

_PROJECTS_IN_COWORK = "*/*/local_*/.claude/projects"
_SIDE_CALLS_FILE = ["subagents", SIDE_CALLS, "calls.jsonl.record"]
_LOGS = frozenset({"journal.jsonl", "audit.jsonl", "history.jsonl"})
_is_uuid = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE).fullmatch


class Root(NamedTuple):
    """The real paths are looked up anew each time, since the folders may not exist yet."""

    path: Path
    label: str | None = None

    def folder(self) -> str:
        """The real folder to watch."""
        projects = os.path.join(self.path, "projects")
        return os.path.realpath(projects if os.path.isdir(projects) else self.path)

    def claude_folder(self) -> Path | None:
        """The folder where Claude Code keeps `projects/` and its other files. None if the root is not in one."""
        if (self.path / "projects").is_dir():
            return self.path
        return self.path.parent if self.path.name == "projects" and self.path.parent.is_dir() else None

    def folders_of_projects(self) -> list[str]:
        """Cowork has one for each of its sessions, among many files that are not transcripts."""
        folder = self.folder()
        if self.path.name != COWORK:
            return [folder]
        return [os.path.realpath(f"{folder}/{name}") for name in glob(_PROJECTS_IN_COWORK, root_dir=folder)]


class Role(NamedTuple):
    kind: Kind
    session_id: str | None
    agent_id: str | None = None


def role(name: str) -> Role | None:
    """The role of the file at `name`, relative to its root. None if it is not part of a session."""
    parts = name.split("/")
    if parts[-1].startswith("."):  # Half of a copy, or an editor's.
        return None
    depth = _depth_of_session_folder(parts[:-1])
    if depth is not None:
        return _inside_session_folder(parts[depth], parts[depth + 1 :])
    if "memory" in parts[1:-1] or parts[-1] in _LOGS:
        return None
    return _beside_session_folder(parts[-1])


def main_transcript(name: str) -> str:
    """The name of the main transcript of this file's session. For a subagent of 2.0, that is not known: its own."""
    *folders, filename = name.split("/")
    depth = _depth_of_session_folder(folders)
    if depth is not None:
        return "/".join(folders[: depth + 1]) + ".jsonl"
    session_id = filename.partition(".")[0]
    return "/".join([*folders, f"{session_id}.jsonl"]) if _is_uuid(session_id) else name


def transcript_of_sidecar(name: str) -> str:
    """The name of the subagent's transcript that a `.meta.json` describes. Any other name stays as it is."""
    return re.sub(r"\.meta\.json$", ".jsonl", name)


def _depth_of_session_folder(folders: list[str]) -> int | None:
    for depth, inner in enumerate(folders[1:]):
        if inner in ("subagents", "tool-results"):
            return depth
    # Two in a row are an account's and an organisation's, in a copy of Cowork's folder.
    named_by_uuid = [depth for depth, folder in enumerate(folders[:2]) if _is_uuid(folder)]
    return named_by_uuid[0] if len(named_by_uuid) == 1 else None


def _inside_session_folder(session_id: str, parts: list[str]) -> Role:
    filename = parts[-1]
    if "tool-results" in parts[:-1]:
        return Role("tool_output", session_id)
    if parts == _SIDE_CALLS_FILE:
        return Role("transcript", session_id, agent_id=SIDE_CALLS)
    if parts == ["custom-title.json"]:
        return Role("title", session_id)
    if filename in _LOGS:
        return Role("log", session_id)
    if parts[0] == "subagents" or filename.startswith("agent-"):
        return _of_subagent(session_id, filename) or Role("unknown", session_id)
    stem = filename.removesuffix(".jsonl")
    if stem != filename and _is_uuid(stem):  # The folder only looked like a session's.
        return Role("transcript", stem)
    return Role("unknown", session_id)


def _beside_session_folder(filename: str) -> Role | None:
    if filename.startswith("agent-"):
        return _of_subagent(None, filename)
    session_id, dot, _ = filename.partition(".")
    if dot and _is_uuid(session_id):
        return Role("transcript" if filename.endswith(".jsonl") else "unknown", session_id)
    if filename.endswith(".jsonl"):
        return Role("transcript", filename.removesuffix(".jsonl").partition(".orphaned-")[0])
    return None


def _of_subagent(session_id: str | None, filename: str) -> Role | None:
    agent_id = filename.removeprefix("agent-")
    if agent_id.endswith(".jsonl"):
        return Role("transcript", session_id, agent_id.removesuffix(".jsonl"))
    if agent_id.endswith(".meta.json"):
        return Role("sidecar", session_id, agent_id.removesuffix(".meta.json"))
    return None


def real_path(path: str) -> str:
    """Of a project. A path from Windows is no path here, and stays as it is."""
    return os.path.realpath(path) if os.path.isabs(path) else path


def printable(path: str) -> str:
    """A path as valid Unicode, whatever bytes it is made of."""
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")
