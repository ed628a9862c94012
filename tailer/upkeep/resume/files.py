"""Put a session's files where Claude Code looks for them. Nothing that differs from the archive is overwritten."""

import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

from tailer.config import Settings
from tailer.derive.versions import Version
from tailer.errors import TailerError
from tailer.sources import clients, kinds, processes
from tailer.sources.layout import name_in_project
from tailer.sources.projects import may_be_folder_of, transcript_folder_of
from tailer.store.archive import catalog, chunks, originals
from tailer.system import native
from tailer.upkeep import restore
from tailer.upkeep.restore import Destination


class Prepared(NamedTuple):
    moved_from: Path | None  # The folder of transcripts that had the session.
    restored: list[Path]
    completed: list[Path]
    differing: list[Path]  # These transcripts stay as they are, though the archive has other lines.
    left_out: restore.Restored


def prepare(
    db: sqlite3.Connection, settings: Settings, session_id: str, claude_folder: Path, working_folder: str
) -> Prepared:
    projects, filename = claude_folder / "projects", f"{session_id}.jsonl"
    names = [each.name for each in catalog.main_transcripts(db, session_id)]
    if filename not in map(name_in_project, names):
        raise TailerError(f"session {session_id} has no transcript of its own, so Claude Code cannot resume it")
    local = sorted(projects.glob(f"*/{filename}"), key=os.path.getmtime, reverse=True)
    fitting = [path.parent.name for path in local if may_be_folder_of(working_folder, path.parent.name)]
    folder = projects / next(iter(fitting), transcript_folder_of(working_folder))
    is_running = _is_running(claude_folder, session_id)

    moved_from = local[0].parent if local and not fitting else None
    if moved_from and is_running:
        raise TailerError(f"session {session_id} is open in another folder: end it there first")
    is_unread = session_id in restore.not_fully_read(db, settings)
    if is_unread and not local:
        raise TailerError(
            f"cannot restore the session, because {restore.UNREAD}. "
            "If the rest is lost, use `tailer restore --incomplete`"
        )
    if moved_from:
        _move(session_id, moved_from, folder)
    if is_unread or is_running:  # What is on disk is newer than the archive.
        return Prepared(moved_from, [], [], [], restore.Restored([], [], []))

    sources, left_out = restore.choose(
        db, session_id, Destination(claude_folder, is_claude_folder=True, project_folder=folder.name)
    )
    missing = {path: version for path, version in sources.items() if not os.path.lexists(path)}
    restore.write_all(db, missing)
    completed, differing = [], []
    for path, version in sorted(sources.items()):
        if path not in missing and version.file.kind == kinds.TRANSCRIPT:
            if _is_only_the_start(db, path, version):
                _complete(db, path, version)
                completed.append(path)
            elif not originals.compare(db, version.generation_id, os.path.realpath(path)).is_same:
                differing.append(path)
    return Prepared(moved_from, sorted(missing), completed, differing, left_out)


def _is_running(claude_folder: Path, session_id: str) -> bool:
    found = clients.clients_in(str(claude_folder / clients.FOLDER))
    return any(client.session_id == session_id and processes.is_running(client) for client in found)


def _move(session_id: str, old: Path, new: Path) -> None:
    """Move the session as `/cd` does. With two copies, Claude Code would go on in two ways, or find neither."""
    new.mkdir(0o700, exist_ok=True)
    if (old / session_id).is_dir() and not os.path.lexists(new / session_id):
        os.rename(old / session_id, new / session_id)
    # The transcript comes last, so that the next try finds it if this one is stopped.
    native.rename_to_new_name(str(old / f"{session_id}.jsonl"), str(new / f"{session_id}.jsonl"))


def _is_only_the_start(db: sqlite3.Connection, path: Path, version: Version) -> bool:
    size = path.stat().st_size
    return size < version.size and originals.compare(db, version.generation_id, os.path.realpath(path), size).is_same


def _complete(db: sqlite3.Connection, path: Path, version: Version) -> None:
    with open(path, "ab") as file:
        file.writelines(chunks.content(db, version.generation_id, start=file.tell()))
