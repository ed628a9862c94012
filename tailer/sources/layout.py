"""Tell what a file is from its name under a root."""

import os
import re
from collections.abc import Iterable
from glob import glob
from pathlib import Path
from typing import NamedTuple

from tailer.sources import kinds
from tailer.system import native

BESIDE = "../"  # A file beside `projects/` has a name that begins with this.
LAST_TASK_ID = ".highwatermark"  # Claude Code writes it when it deletes a task, so that it never uses that id again.

SHORT_ID = 8  # Characters of a session id.

COWORK = "local-agent-mode-sessions"
SIDE_CALLS = "model-calls"  # The `agent_id` of the client's own calls. It is not a subagent.
QUOTA_SUFFIX = ".quota.jsonl"  # The quota file lies beside the database, and has its name before this.
QUOTA_NAME = "/quota.jsonl"  # The quota file's name in the catalog. No name under a root begins with a slash.
IMPORTED = "imported:"  # This comes before the path that a file had in another database, so it is no path here.
MACHINE_FOLDER = r"[^/@]+@[0-9a-f]{8}"  # In a backup folder. No folder of transcripts has `@` in its name.
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

_PROJECTS_IN_COWORK = "*/*/local_*/.claude/projects"
_SIDE_CALLS_FILE = ["subagents", SIDE_CALLS, "calls.jsonl.record"]
_LOGS = frozenset({"journal.jsonl", "audit.jsonl", "history.jsonl"})
_IN_WORKFLOW_RUN = re.compile(r"/subagents/workflows/([^/]+)/[^/]+$")
_IN_PROJECTS = re.compile(r"(.+)[/\\]projects[/\\][^/\\]+[/\\]")
_TEAM_TASKS = re.compile(rf"\.\./tasks/session-([0-9a-f]{{{SHORT_ID}}})(?:/|$)")
_PLAN = re.compile(r"\.\./plans/([^/]+?)(?:-agent-\w+)?\.md")  # A subagent's plan has its id after the slug.
# An unfinished copy, an editor's file, or the new text of a sidecar before Claude Code renames it.
_is_temporary = re.compile(r"^\.|\.json\.tmp\.[0-9a-f.]+$").search
_is_in_backup_folder = re.compile(rf"{MACHINE_FOLDER}/.*\.zst").search  # A database can be inside a root.
_is_uuid = re.compile(UUID, re.IGNORECASE).fullmatch


class Root(NamedTuple):
    """A folder of transcripts. Its real path is resolved on each use, because the folder may not exist yet."""

    path: Path
    label: str | None = None

    def folder(self) -> str:
        """Return the real path of the folder to watch."""
        projects = os.path.join(self.path, "projects")
        return os.path.realpath(projects if os.path.isdir(projects) else self.path)

    def claude_folder(self) -> Path | None:
        """Return the folder where Claude Code keeps `projects/` and its other files, if the root is in one."""
        if (self.path / "projects").is_dir():
            return self.path
        return self.path.parent if self.path.name == "projects" and self.path.parent.is_dir() else None

    def folders_of_projects(self) -> list[str]:
        """Return the folders that hold project folders. Cowork has one for each session, among many other files."""
        folder = self.folder()
        if self.path.name != COWORK:
            return [folder]
        return [os.path.realpath(f"{folder}/{name}") for name in glob(_PROJECTS_IN_COWORK, root_dir=folder)]


class Role(NamedTuple):
    kind: kinds.Kind
    session_id: str | None
    agent_id: str | None = None


def role(name: str) -> Role | None:
    """Return the role of the file at `name`, relative to its root, or None if it is not to be read."""
    if name == QUOTA_NAME:
        return Role(kinds.QUOTA, session_id=None)
    if is_beside(name):
        return _beside_projects(name)
    parts = name.split("/")
    if _is_temporary(parts[-1]) or ("@" in name and _is_in_backup_folder(name)):
        return None
    depth = _depth_of_session_folder(parts[:-1])
    if depth is not None:
        return _inside_session_folder(parts[depth], parts[depth + 1 :])
    if "memory" in parts[1:-1] or parts[-1] in _LOGS:
        return None
    return _beside_session_folder(parts[-1])


def session_in_name(name: str) -> str | None:
    named = role(printable(name))
    return named.session_id if named else None


def is_transcript(name: str) -> bool:
    named = role(printable(name))
    return named is not None and named.kind == kinds.TRANSCRIPT


def is_of_subagent(name: str) -> bool:
    named = role(printable(name))
    return named is not None and named.agent_id is not None


def is_beside(name: str) -> bool:
    """Return whether the file lies beside `projects/`, and not in it."""
    return name.startswith(BESIDE)


def is_imported(path: str) -> bool:
    return path.startswith(IMPORTED)


def is_from_another_machine(path: str) -> bool:
    """Return whether a file came through the backup folder, from a machine that shares it."""
    return bool(re.match(f"{IMPORTED}{MACHINE_FOLDER}", path))


def may_be_folder_beside(name: str) -> bool:
    """Return whether a folder beside `projects/` can hold files of a session."""
    folder, *inner = name.removeprefix(BESIDE).split("/")
    if not inner:
        return folder in kinds.BY_FOLDER_BESIDE
    is_named_by_id = folder in kinds.BY_FOLDER_BESIDE and folder != kinds.PLAN.folder_beside and _is_uuid(inner[0])
    return bool(is_named_by_id or short_id_of_lead(name))


def short_id_of_lead(name: str) -> str | None:
    """Return the start of the session id after which a team's task list is named, or None for any other file."""
    match = _TEAM_TASKS.match(name)
    return match[1] if match else None


def slug_of_plan(name: str) -> str | None:
    """Return the slug after which a plan's file is named, or None for any other file."""
    match = _PLAN.fullmatch(name)
    return match[1] if match else None


def project_folders(names: Iterable[str]) -> set[str]:
    """Return the project folders that these files are in."""
    return {name.partition("/")[0] for name in names if not is_beside(name)}


def name_in_project(name: str) -> str:
    """Return a file's name without its project folder. That stays the same if the file is moved or mirrored."""
    return name.split("/", 1)[-1]


def stays_inside(name: str) -> bool:
    """Return whether a stored name is below its root, or is one that the allow-list admits beside it."""
    parts = name.removeprefix(BESIDE).split("/")
    is_plain = "\0" not in name and {"", ".", ".."}.isdisjoint(parts) and all(map(native.is_plain_name, parts))
    return is_plain and (not is_beside(name) or role(name) is not None)


def kind_of_stored(name: str) -> kinds.Kind | None:
    """Return None for a name that no rescan gives. From another archive, it could make `restore` write anywhere."""
    named = role(printable(name))
    return named.kind if named and (stays_inside(name) or named.kind.is_of_account) else None


def main_transcript(name: str) -> str:
    """Return the name of the session's main transcript. A subagent file of Claude Code 2.0 gets its own name back."""
    *folders, filename = name.split("/")
    depth = _depth_of_session_folder(folders)
    if depth is not None:
        return "/".join(folders[: depth + 1]) + ".jsonl"
    session_id = filename.partition(".")[0]
    return "/".join([*folders, f"{session_id}.jsonl"]) if _is_uuid(session_id) else name


def transcript_of_sidecar(name: str) -> str:
    """Return the name of the subagent's transcript that a `.meta.json` describes. Any other name is unchanged."""
    return re.sub(r"\.meta\.json$", ".jsonl", name)


def workflow_run(path: str) -> str | None:
    """Return the id of the workflow run that a subagent's file belongs to, if any."""
    match = _IN_WORKFLOW_RUN.search(path.replace("\\", "/"))  # The path may have been imported from Windows.
    return match[1] if match else None


def claude_folder_of(path: str) -> str | None:
    """Return the folder that holds the `projects/` of a transcript, if it lies in one."""
    match = _IN_PROJECTS.match(path.removeprefix(IMPORTED))
    return match[1] if match else None


def folder_holding(path: str) -> str:
    """Return the name of the folder that a file lies in. The path may have been imported from Windows."""
    return path.replace("\\", "/").rpartition("/")[0].rpartition("/")[2]


def _beside_projects(name: str) -> Role | None:
    parent, _, filename = name.rpartition("/")
    if not may_be_folder_beside(parent) or (_is_temporary(filename) and filename != LAST_TASK_ID):
        return None
    folder, *inner = parent.removeprefix(BESIDE).split("/")
    if folder == kinds.PLAN.folder_beside:
        return Role(kinds.PLAN, session_id=None) if slug_of_plan(name) else None
    if not inner:
        return None
    return Role(kinds.BY_FOLDER_BESIDE[folder], session_id=None if short_id_of_lead(name) else inner[0])


def _depth_of_session_folder(folders: list[str]) -> int | None:
    for depth, inner in enumerate(folders[1:]):
        if inner in ("subagents", "tool-results"):
            return depth
    # In a copy of Cowork's folder, two UUIDs in a row name an account and an organisation.
    named_by_uuid = [depth for depth, folder in enumerate(folders[:2]) if _is_uuid(folder)]
    return named_by_uuid[0] if len(named_by_uuid) == 1 else None


def _inside_session_folder(session_id: str, parts: list[str]) -> Role:
    filename = parts[-1]
    if "tool-results" in parts[:-1]:
        return Role(kinds.TOOL_OUTPUT, session_id)
    if parts == _SIDE_CALLS_FILE:
        return Role(kinds.TRANSCRIPT, session_id, agent_id=SIDE_CALLS)
    if parts == ["custom-title.json"]:
        return Role(kinds.TITLE, session_id)
    if filename in _LOGS:
        return Role(kinds.LOG, session_id)
    if parts[0] == "workflows":  # A workflow's script, and the summary of each run.
        return Role(kinds.WORKFLOW, session_id)
    if parts[0] == "subagents" or filename.startswith("agent-"):
        return _of_subagent(session_id, filename) or Role(kinds.UNKNOWN, session_id)
    stem = filename.removesuffix(".jsonl")
    if stem != filename and _is_uuid(stem):  # The folder only looked like a session's.
        return Role(kinds.TRANSCRIPT, stem)
    return Role(kinds.UNKNOWN, session_id)


def _beside_session_folder(filename: str) -> Role | None:
    if filename.startswith("agent-"):
        return _of_subagent(None, filename)
    session_id, dot, _ = filename.partition(".")
    if dot and _is_uuid(session_id):
        return Role(kinds.TRANSCRIPT if filename.endswith(".jsonl") else kinds.UNKNOWN, session_id)
    if filename.endswith(".jsonl") and not filename.endswith(QUOTA_SUFFIX):  # A database can be inside a root.
        return Role(kinds.TRANSCRIPT, filename.removesuffix(".jsonl").partition(".orphaned-")[0])
    return None


def _of_subagent(session_id: str | None, filename: str) -> Role | None:
    agent_id = filename.removeprefix("agent-")
    if agent_id.endswith(".jsonl"):
        return Role(kinds.TRANSCRIPT, session_id, agent_id.removesuffix(".jsonl"))
    if agent_id.endswith(".meta.json"):
        return Role(kinds.SIDECAR, session_id, agent_id.removesuffix(".meta.json"))
    return None


def with_slashes(path: str) -> str:
    """Return a path of this system with the separator that names have."""
    return path.replace(os.sep, "/")


def printable(path: str) -> str:
    """Return the path as valid Unicode, whatever bytes it has."""
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")
