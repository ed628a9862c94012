"""Write a session's files back, byte for byte. Their names come from the catalog, never from a record."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tailer.config import Settings, remembered
from tailer.derive import versions
from tailer.derive.session_files import files_to_read
from tailer.derive.versions import Choice, Version
from tailer.errors import TailerError
from tailer.reports.names import all_session_ids
from tailer.sources import kinds
from tailer.sources.layout import BESIDE, is_beside, name_in_project, stays_inside
from tailer.store import backfill
from tailer.store.archive import catalog, chunks, originals, partial_imports, redactions
from tailer.store.archive.catalog import ArchivedFile
from tailer.store.archive.unread import may_read_beside
from tailer.store.failures import is_of_whole_disk
from tailer.system.new_file import new_file
from tailer.upkeep import shared_files

UNREAD = "it is not fully read: let the daemon, `tailer sync` or `tailer import` finish first"


class Destination(NamedTuple):
    folder: Path
    is_claude_folder: bool  # It holds `projects/` and the files beside that. Otherwise it holds project folders.
    project_folder: str | None = None  # It takes the place of the one that each file was in.

    def path_of(self, name: str) -> Path:
        if not stays_inside(name):
            raise Refused(f"the catalog holds an unsafe name, {name!r}")
        if is_beside(name):
            return self.folder / name.removeprefix(BESIDE)
        if self.project_folder:
            name = f"{self.project_folder}/{name_in_project(name)}"
        return self.folder / "projects" / name if self.is_claude_folder else self.folder / name


class Refused(TailerError):
    """One session cannot be restored. Others still can."""


class Restored(NamedTuple):
    paths: list[Path]
    diverged: list[Version]  # These transcripts were not written, and have records that the written ones lack.
    masked: list[Path]  # These checkpoints were not written, because a rewind would put a mask into someone's file.


def not_fully_read(db: sqlite3.Connection, settings: Settings) -> set[str]:
    """Return the sessions of which more is elsewhere. A part would look like the whole, and block a later restore."""
    waiting = catalog.unfinished_inside(db) | _waiting_for_files_beside(db, settings)
    if not backfill.progress(db):  # What is wholly unread then is excluded, or under a former root.
        waiting &= all_session_ids(db)
    return waiting.union(partial_imports.sessions(db))


def _waiting_for_files_beside(db: sqlite3.Connection, settings: Settings) -> set[str]:
    """Return the sessions that have a file beside `projects/` which these settings will still read."""
    settings = remembered.completed(db, settings)
    paths = catalog.unfinished_beside(db) if settings.files_beside_projects else {}
    exclusions = remembered.exclusions_in_force(db, settings)
    return {each for each, path in paths.items() if os.path.exists(path) and may_read_beside(db, each, exclusions)}


def restore(
    db: sqlite3.Connection, session_id: str | None, destination: Destination, *, all_versions: bool, is_last_try: bool
) -> Restored:
    """Write the session's files. If one exists already and differs, write nothing.

    Without a session, write the files in the project folders that belong to none.
    """
    sources, restored = choose(db, session_id, destination, all_versions=all_versions)
    write_all(db, sources, is_last_try=is_last_try)
    return restored


def choose(
    db: sqlite3.Connection, session_id: str | None, destination: Destination, *, all_versions: bool = False
) -> tuple[dict[Path, Version], Restored]:
    """Return the version that belongs at each path, and what writing those would come to."""
    files = _files_of(db, session_id) if session_id else catalog.files_without_session(db)
    wanted = [file for file in files if destination.is_claude_folder or not is_beside(file.name)]
    sources: dict[Path, Version] = {}
    diverged, masked = [], []
    for copies in versions.copies_by_name(wanted).values():
        choice = versions.choose(db, copies)
        best, target = choice.best, destination.path_of(choice.best.file.name)
        is_masked = not os.path.lexists(target) and _is_masked_checkpoint(db, best)
        if is_masked:
            masked.append(target)
        elif not best.is_deletion:
            sources[target] = best
        if all_versions:
            sources |= _numbered(choice, destination, with_best=is_masked)
        elif best.file.kind == kinds.TRANSCRIPT:
            diverged += choice.diverged
    return sources, Restored(sorted(sources), diverged, masked)


def write_all(db: sqlite3.Connection, sources: dict[Path, Version], *, is_last_try: bool) -> None:
    """Raise `DamagedArchive` at the first damage, unless this is the last try: see `past_damage.py`."""
    present = {target for target in sources if os.path.lexists(target)}
    for target in sorted(present):
        if not _is_identical(db, sources[target], target):
            raise Refused(f"{target} exists and differs, so nothing was restored: move it away to get the archived one")
    failures = []  # A damaged checkpoint must not keep the conversation from coming back.
    for target in sorted(sources.keys() - present):
        try:
            if failure := _write_or_salvage(db, sources[target], target, is_last_try=is_last_try):
                failures.append(failure)
        except OSError as error:
            message = f"cannot write to {target}: {error.strerror}"
            raise TailerError(message) if is_of_whole_disk(error) else Refused(message) from None
    if failures:
        raise Refused(f"{len(failures):,} of {len(sources):,} files could not be restored: {'; '.join(failures)}")


def _files_of(db: sqlite3.Connection, session_id: str) -> list[ArchivedFile]:
    own = files_to_read(db, session_id)
    return own + shared_files.borrowed(db, own)


def _numbered(choice: Choice, destination: Destination, *, with_best: bool) -> dict[Path, Version]:
    wanted = [*choice.others, choice.best] if with_best else choice.others
    oldest_first = sorted(wanted, key=lambda version: (version.modified, version.generation_id))
    return {
        Path(f"{destination.path_of(version.file.name)}.v{number}"): version
        for number, version in enumerate(oldest_first, 1)
    }


def _is_masked_checkpoint(db: sqlite3.Connection, version: Version) -> bool:
    if not version.file.kind.is_for_rewinds or not (mask := redactions.with_declined(db)).redactions:
        return False
    try:
        return mask.may_show_in(b"".join(chunks.content(db, version.generation_id)))
    except chunks.DamagedArchive:
        return False  # Writing it reports the damage.


def _write(db: sqlite3.Connection, version: Version, target: Path) -> None:
    for folder in reversed(target.parents):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)  # With `parents=True`, only the last one would be private.
    with new_file(target) as file:
        file.writelines(chunks.content(db, version.generation_id))
        if version.file.kind.is_for_rewinds:
            file.close()
            _set_mode_and_time(file.name, version)


def _write_or_salvage(db: sqlite3.Connection, version: Version, target: Path, *, is_last_try: bool) -> str | None:
    """Return what is wrong with a damaged file. At its own name it would look whole, and block a later restore."""
    try:
        _write(db, version, target)
    except chunks.DamagedArchive as damage:
        if not is_last_try:
            raise
        if not any(piece.strip() for piece in chunks.content_past_damage(db, version.generation_id)):
            return damage.what
        partial = Path(f"{target}.partial")
        with suppress(FileExistsError), new_file(partial) as file:
            file.writelines(chunks.content_past_damage(db, version.generation_id))
        return f"{damage.what}, and all that is readable is in {partial}"
    return None


def _set_mode_and_time(path: str, checkpoint: Version) -> None:
    """Give a checkpoint what a rewind needs.

    A rewind applies its permissions. It skips a file that has the checkpoint's size, and is older than the checkpoint.
    """
    if checkpoint.file.mode is not None:
        os.chmod(path, checkpoint.file.mode & 0o777)
    os.utime(path, (checkpoint.modified, checkpoint.modified))


def _is_identical(db: sqlite3.Connection, version: Version, target: Path) -> bool:
    if not target.is_file() or target.stat().st_size != version.size:
        return False
    return originals.compare(db, version.generation_id, os.path.realpath(target)).is_same
