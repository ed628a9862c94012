"""Put a session's files where Claude Code looks for them. Nothing that differs from the archive is overwritten."""

import os
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from tailer.config import Settings
from tailer.derive.versions import Version
from tailer.errors import TailerError
from tailer.sources import clients, kinds, processes
from tailer.sources.layout import name_in_project
from tailer.sources.projects import may_be_folder_of, transcript_folder_of
from tailer.store.archive import catalog, chunks, originals, pruned
from tailer.upkeep import restore
from tailer.upkeep.restore import Destination


@dataclass
class Prepared:
    moved_from: Path | None = None  # The folder of transcripts that had the session.
    restored: list[Path] = field(default_factory=list)
    completed: list[Path] = field(default_factory=list)
    differing: list[Path] = field(default_factory=list)  # These stay as they are, though the archive has other lines.
    other_copies: list[Path] = field(default_factory=list)  # These are in other folders, and have other lines.
    left_out: restore.Restored | None = None


def local_transcripts(claude_folder: Path, session_id: str) -> list[Path]:
    """Return the session's transcripts in a config folder, the last to be written first."""
    return sorted(claude_folder.glob(f"projects/*/{session_id}.jsonl"), key=os.path.getmtime, reverse=True)


def can_restore(db: sqlite3.Connection, settings: Settings, session_id: str, claude_folder: Path) -> bool:
    """Return whether the archive has the whole session. Raise an error if the disk does not have it either."""
    names = [name_in_project(each.name) for each in catalog.main_transcripts(db, session_id)]
    if session_id in restore.not_fully_read(db, settings):
        why = f"{restore.UNREAD}. If the rest is lost, use `tailer restore --incomplete`"
    elif f"{session_id}.jsonl" not in names:
        why = "it has no transcript of its own"
        if pruned.has_session(db, session_id):
            why = "it was pruned. If another machine still has it, `tailer forget --undo` lets it in again"
    else:
        return True
    if not local_transcripts(claude_folder, session_id):
        raise TailerError(f"cannot restore session {session_id}, because {why}")
    return False


def prepare(
    db: sqlite3.Connection,
    session_id: str,
    claude_folder: Path,
    working_folder: str,
    *,
    with_archive: bool,
    is_last_try: bool,
) -> Prepared:
    local = local_transcripts(claude_folder, session_id)
    fitting = [path for path in local if may_be_folder_of(working_folder, path.parent.name)]
    usual = claude_folder / "projects" / transcript_folder_of(working_folder) / f"{session_id}.jsonl"
    target, prepared = next(iter(fitting), usual), Prepared()
    is_running = _is_running(claude_folder, session_id)
    for other in local:
        if other == target or (target.exists() and _begins_with(target, other)):
            continue
        if target.exists() and not _begins_with(other, target):
            prepared.other_copies.append(other)
        elif is_running:
            raise TailerError(f"session {session_id} is open in another folder: end it there first")
        else:
            _move(other, target)
            prepared.moved_from = other.parent
    if with_archive and not is_running:
        destination = Destination(claude_folder, is_claude_folder=True, project_folder=target.parent.name)
        _add_from_archive(db, session_id, destination, prepared, is_last_try)
    return prepared


def _add_from_archive(
    db: sqlite3.Connection, session_id: str, destination: Destination, prepared: Prepared, is_last_try: bool
) -> None:
    sources, prepared.left_out = restore.choose(db, session_id, destination)
    missing = {path: version for path, version in sources.items() if not os.path.lexists(path)}
    restore.write_all(db, missing, is_last_try=is_last_try)
    prepared.restored = sorted(missing)
    for path, version in sorted(sources.items()):
        if path not in missing and version.file.kind == kinds.TRANSCRIPT:
            if _is_only_the_start(db, path, version):
                _complete(db, path, version)
                prepared.completed.append(path)
            elif not originals.compare(db, version.generation_id, os.path.realpath(path)).is_same:
                prepared.differing.append(path)


def _is_running(claude_folder: Path, session_id: str) -> bool:
    found = clients.clients_in(str(claude_folder / clients.FOLDER))
    return any(client.session_id == session_id and processes.is_running(client) for client in found)


def _begins_with(longer: Path, shorter: Path) -> bool:
    with open(longer, "rb") as whole, open(shorter, "rb") as start:
        return all(piece == whole.read(len(piece)) for piece in iter(lambda: start.read(originals.PIECE), b""))


def _move(old: Path, new: Path) -> None:
    """Move a session as `/cd` does. With two copies, Claude Code would go on in two ways, or find neither."""
    new.parent.mkdir(0o700, exist_ok=True)
    if old.with_suffix("").is_dir() and not os.path.lexists(new.with_suffix("")):
        os.rename(old.with_suffix(""), new.with_suffix(""))
    os.replace(old, new)  # The transcript comes last, so that the next try finds it if this one is stopped.


def _is_only_the_start(db: sqlite3.Connection, path: Path, version: Version) -> bool:
    size = path.stat().st_size
    return size < version.size and originals.compare(db, version.generation_id, os.path.realpath(path), size).is_same


def _complete(db: sqlite3.Connection, path: Path, version: Version) -> None:
    with open(path, "ab") as file:
        file.writelines(chunks.content(db, version.generation_id, start=file.tell()))
