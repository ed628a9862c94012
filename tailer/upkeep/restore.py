"""Write a session's files back, byte for byte. Their names come from the catalog, never from a record."""

import errno
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from tailer.archive import catalog, chunks, generations, originals, redactions
from tailer.archive.catalog import ArchivedFile
from tailer.derive.session_files import files_to_read
from tailer.errors import TailerError
from tailer.sources.layout import BESIDE, EDITED_KINDS, is_beside, name_in_project, stays_inside
from tailer.system import native
from tailer.transcript.masking import may_be_masked
from tailer.upkeep import shared_files

_ERRORS_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # Every other session would fail too.


class Destination(NamedTuple):
    folder: Path
    is_claude_folder: bool  # It holds `projects/` and the files beside that. Otherwise it holds project folders.

    def path_of(self, name: str) -> Path:
        if not stays_inside(name):
            raise Refused(f"the catalog holds an unsafe name, {name!r}")
        if is_beside(name):
            return self.folder / name.removeprefix(BESIDE)
        return self.folder / "projects" / name if self.is_claude_folder else self.folder / name


class Refused(TailerError):
    """One session cannot be restored. Others still can."""


class _Source(NamedTuple):
    generation_id: int
    checkpoint: ArchivedFile | None = None  # Set if the file is one of Claude Code's checkpoints.


def restore(
    db: sqlite3.Connection, session_id: str | None, destination: Destination, *, all_versions: bool = False
) -> list[Path]:
    """Write the session's files and return their paths. If one exists already and differs, write nothing.

    Without a session, write the files in the project folders that belong to none.
    """
    files = _files_of(db, session_id) if session_id else catalog.files_without_session(db)
    wanted = [file for file in files if destination.is_claude_folder or not is_beside(file.name)]
    sources = _sources(db, wanted, destination, all_versions)
    present = {target for target in sources if os.path.lexists(target)}
    for target in sorted(present):
        if not _is_identical(db, sources[target].generation_id, target):
            raise Refused(f"{target} exists and differs, so nothing was restored: move it away to get the archived one")
    failures: list[TailerError] = []  # A damaged checkpoint must not keep the conversation from coming back.
    for target in sorted(sources.keys() - present):
        try:
            _write(db, sources[target], target)
        except chunks.DamagedArchive as damage:
            failures.append(damage)
        except OSError as error:
            message = f"cannot write to {target}: {error.strerror}"
            raise TailerError(message) if error.errno in _ERRORS_OF_THE_DISK else Refused(message) from None
    if failures:
        raise Refused(f"{len(failures):,} of {len(sources):,} files could not be restored: {failures[0]}")
    return sorted(sources)


def rewritten_transcripts(db: sqlite3.Connection, session_id: str) -> list[str]:
    """Return the names of the transcripts that have earlier generations, which may hold other lines."""
    transcripts = [file for file in files_to_read(db, session_id) if file.kind == "transcript"]
    return sorted({file.name for file in transcripts if len(generations.of_file(db, file.id)) > 1})


def has_masked_checkpoint(db: sqlite3.Connection, restored: Iterable[Path]) -> bool:
    """Return whether a redaction may have changed one of the checkpoints among these files."""
    if not redactions.mask(db).redactions:
        return False
    checkpoints = (path for path in restored if path.parent.parent.name == "file-history")
    return any(may_be_masked(path.read_text("latin-1")) for path in checkpoints)


def _files_of(db: sqlite3.Connection, session_id: str) -> list[ArchivedFile]:
    own = files_to_read(db, session_id)
    return own + shared_files.borrowed(db, own)


def _write(db: sqlite3.Connection, source: _Source, target: Path) -> None:
    for folder in reversed(target.parents):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)  # With `parents=True`, only the last one would be private.
    temporary = NamedTemporaryFile(dir=target.parent, prefix=".tailer-", delete=False)  # noqa: SIM115
    try:
        with temporary:
            temporary.writelines(chunks.content(db, source.generation_id))
        if source.checkpoint:
            _set_mode_and_time(temporary.name, source.checkpoint)
        native.rename_to_new_name(temporary.name, str(target))  # It appears whole or not at all.
    finally:
        Path(temporary.name).unlink(missing_ok=True)


def _set_mode_and_time(path: str, checkpoint: ArchivedFile) -> None:
    """Give a checkpoint what a rewind needs.

    A rewind applies its permissions. It skips a file that has the checkpoint's size, and is older than the checkpoint.
    """
    if checkpoint.mode is not None:
        os.chmod(path, checkpoint.mode & 0o777)
    if checkpoint.modified is not None:
        os.utime(path, (checkpoint.modified, checkpoint.modified))


def _sources(
    db: sqlite3.Connection, files: list[ArchivedFile], destination: Destination, all_versions: bool
) -> dict[Path, _Source]:
    """Return what to write at each path. Of a file that was moved or mirrored, only the best copy gets its name."""
    by_name = defaultdict(list)
    for file in files:
        if file.modified is not None:
            by_name[name_in_project(file.name)].append(file)
    sources = {}
    for same_files in by_name.values():
        best = _best(same_files)
        target = destination.path_of(best.name)
        is_deleted_task = best.kind == "task" and not best.size
        if not is_deleted_task:
            sources[target] = _Source(best.generation_id, best if best.kind == "file_history" else None)
        if all_versions:
            others = [
                (generation_id, destination.path_of(file.name))
                for file in same_files
                for generation_id in generations.of_file(db, file.id)
                if generation_id != best.generation_id
            ]
            for number, (generation_id, path) in enumerate(sorted(others), 1):
                sources[Path(f"{path}.v{number}")] = _Source(generation_id)
    return sources


def _best(largest_first: list[ArchivedFile]) -> ArchivedFile:
    if largest_first[0].kind in EDITED_KINDS:
        return max(largest_first, key=lambda file: (file.modified, not file.size))  # A deletion leaves no new time.
    return largest_first[0]


def _is_identical(db: sqlite3.Connection, generation_id: int, target: Path) -> bool:
    if not target.is_file() or target.stat().st_size != generations.size(db, generation_id):
        return False
    return originals.compare(db, generation_id, os.path.realpath(target)).is_same
