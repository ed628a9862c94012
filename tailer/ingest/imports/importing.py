"""Import another database: first what it redacted, and then its files."""

import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tailer import database
from tailer.config import Settings, remembered
from tailer.derive.session_files import forks, forks_of_forgotten, sessions_with_slug
from tailer.errors import TailerError
from tailer.ingest.exchange.new_database import prepare_new_database
from tailer.ingest.exchange.run import Wishes, exchange
from tailer.ingest.imports import admission, their_redactions
from tailer.ingest.imports.importer import Importer, OtherFile
from tailer.ingest.imports.other_database import OtherDatabase, open_other
from tailer.ingest.sync import tidy_up
from tailer.ingest.work import work_through
from tailer.reports.names import all_session_ids
from tailer.sources.layout import printable, slug_of_plan, transcript_of_sidecar
from tailer.sources.masking import Mask
from tailer.store.archive import catalog, forgotten, partial_imports, pruned, redactions
from tailer.store.writer import Writer
from tailer.upkeep import repositories
from tailer.upkeep.purge import finish_purge
from tailer.upkeep.redact.dry_run import DryRun, dry_run
from tailer.upkeep.redact.mask import apply_mask

# It is given what the other side's redactions would mask here, and returns the strings that may be masked.
MayMask = Callable[[Sequence[DryRun]], Collection[str]]


class Imported(NamedTuple):
    bytes_read: int
    files_read: int
    new_sessions: int
    new_redactions: int
    forgotten_here: list[str]  # The sessions that were left out, because this database forgot them.
    forks_of_forgotten: list[str]  # The new sessions that hold copies of a forgotten one's lines.
    forgotten_there: list[str]  # The sessions that the other database forgot, and that this one still holds.
    incomplete_there: list[str]  # The sessions that neither database has fully read.
    damage: dict[str, str]  # What is wrong, by the file's path in the other database.


def import_database(settings: Settings, path: Path, source: str | None, may_mask: MayMask) -> Imported:
    """Add the other database's archive to this one."""
    if path.exists() and settings.db.exists() and path.samefile(settings.db):
        raise TailerError(f"{path} is the database itself: give the other one, or choose this one with --db")
    with open_other(path) as other:
        to_adopt = _redactions_to_adopt(settings, other, may_mask)  # This may ask, so it comes before the lock.
        with database.writing(settings.db, "import") as writer:
            prepare_new_database(writer, settings)
            imported = _import(writer, settings, other, source, to_adopt)
            exchange(writer, settings, Wishes(reads=False)).require_erasures()
            return imported


def _import(
    writer: Writer,
    settings: Settings,
    other: OtherDatabase,
    source: str | None,
    to_adopt: Mask,
) -> Imported:
    db = writer.db
    finish_purge(writer)
    sessions_before = all_session_ids(db)
    whole_before = sessions_before - partial_imports.sessions(db)
    new_redactions = their_redactions.new_to(db, to_adopt)
    if new_redactions.redactions:
        apply_mask(writer, new_redactions)
    with writer.transaction():
        redactions.decline(db, their_redactions.new_to(db, other.mask))
        redactions.decline(db, redactions.declined(other.db))
    remembered.log_note(db, settings)
    settings = remembered.completed(db, settings)
    sightings = other.sightings()
    files = admission.without_excluded(writer, settings, other.files, sightings)
    wanted = _without_forgotten(db, other, files)
    wanted_sessions = {file.session_id for file in wanted}
    with writer.transaction():
        repositories.add_imported(db, (each for each in sightings if each.session_id in wanted_sessions))
    with closing(Importer(writer, settings)) as importer:
        importer.add(bytes(other.path.absolute()), wanted, source)
        work_through(importer, "Importing")
    tidy_up(writer)
    new_sessions = all_session_ids(db) - sessions_before
    with writer.transaction():
        incomplete = _end_import(db, other, files, whole_before)
        # A new fork may need files of its pruned parent that are only on disk.
        pruned.remove(db, {fork.parent_id for fork in forks(db) if fork.session_id in new_sessions})
    return Imported(
        bytes_read=importer.batches.bytes_read,
        files_read=len(importer.batches.files_read),
        new_sessions=len(new_sessions),
        new_redactions=len(new_redactions.redactions),
        forgotten_here=sorted(forgotten.sessions(db).keys() & {file.session_id for file in files}),
        forks_of_forgotten=sorted(forks_of_forgotten(db) & new_sessions),
        forgotten_there=sorted(other.forgotten & sessions_before),
        incomplete_there=sorted(incomplete),
        damage=importer.damage,
    )


def _end_import(
    db: sqlite3.Connection, other: OtherDatabase, files: list[OtherFile], whole_before: set[str]
) -> set[str]:
    """Record that the import of `files` has ended. Return the sessions that neither database has fully read."""
    kept = {file.found.path for file in files}
    partial_imports.abandon(db, (file.found.path for file in other.files if file.found.path not in kept))
    partial_imports.end(db, bytes(other.path.absolute()), kept)
    their_sessions = {file.session_id for file in files if file.session_id}
    unread_there = catalog.sessions_waiting_to_be_read(other.db) | partial_imports.sessions(other.db)
    incomplete = (their_sessions & unread_there) - whole_before
    partial_imports.set_complete(db, their_sessions - unread_there)
    partial_imports.set_incomplete(db, incomplete)
    return incomplete


def _without_forgotten(db: sqlite3.Connection, other: OtherDatabase, files: list[OtherFile]) -> list[OtherFile]:
    """Leave out the files of the sessions that this database forgot. A plan passes to another session that needs it."""
    session_of = {file.found.name: file.session_id for file in files}
    admitted = set(session_of.values()) - forgotten.sessions(db).keys()
    kept = []
    for file in files:
        session_id = file.session_id or session_of.get(transcript_of_sidecar(file.found.name))
        if not forgotten.keeps_out(db, file.found.name, session_id):
            kept.append(file)
        elif slug := slug_of_plan(printable(file.found.name)):
            heirs = [each for each in sessions_with_slug(other.db, slug) if each in admitted]
            if heirs:
                kept.append(file._replace(session_id=heirs[0]))
    return kept


def _redactions_to_adopt(settings: Settings, other: OtherDatabase, may_mask: MayMask) -> Mask:
    """Return the other database's redactions, without those that would change our bytes against the user's will."""
    if not other.mask.redactions:
        return other.mask
    with database.writing(settings.db, "import"):
        pass  # This creates or upgrades the file, so that it can be read.
    with database.reading(settings.db) as db:
        strings = their_redactions.found_here(db, settings, their_redactions.new_to(db, other.mask))
        dry_runs = dry_run(db, list(strings.values()))
    allowed = may_mask(dry_runs) if dry_runs else ()
    return Mask(tuple(each for each in other.mask.redactions if each not in strings or strings[each] in allowed))
