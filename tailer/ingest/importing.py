"""Import another database: first what it redacted, and then its files."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tailer import database
from tailer.archive import catalog, forgotten, pruned, redactions
from tailer.config import Settings
from tailer.derive.session_files import forks, forks_of_forgotten, sessions_with_slug
from tailer.errors import TailerError
from tailer.ingest.importer import Importer
from tailer.ingest.other_database import OtherDatabase, OtherFile, open_other
from tailer.ingest.sync import work_through
from tailer.reports.names import all_session_ids
from tailer.sources.layout import printable, slug_of_plan, transcript_of_sidecar
from tailer.store.writer import Writer
from tailer.transcript.masking import Mask
from tailer.upkeep.purge import finish_purge
from tailer.upkeep.redact import apply_mask


class Imported(NamedTuple):
    bytes_read: int
    files_read: int
    new_sessions: int
    new_redactions: int
    forgotten_here: list[str]  # The sessions that were left out, because this database forgot them.
    forks_of_forgotten: list[str]  # The new sessions that hold copies of a forgotten one's lines.
    forgotten_there: list[str]  # The sessions that the other database forgot, and that this one still holds.
    damage: dict[str, str]  # What is wrong, by the file's path in the other database.


def import_database(settings: Settings, path: Path, source: str | None, progress: Callable[[float], None]) -> Imported:
    """Add the other database's archive to this one. After each batch, call `progress` with the share that is done."""
    if path.exists() and settings.db.exists() and path.samefile(settings.db):
        raise TailerError(f"{path} is the database itself: give the other one, or choose this one with --db")
    with open_other(path) as other, database.writing(settings.db, "import") as writer:
        db = writer.db
        finish_purge(writer)
        sessions_before = all_session_ids(db)
        new_redactions = _adopt_redactions(writer, other)
        files = other.files_to_keep(settings)
        with closing(Importer(writer, settings, other)) as importer:
            importer.add(_without_forgotten(db, other, files), source)
            work_through(writer, importer, progress)
        new_sessions = all_session_ids(db) - sessions_before
        with writer.transaction():
            catalog.end_import(db, path, (file.found.path for file in other.files))
            # A new fork may need files of its pruned parent that are only on disk.
            pruned.remove(db, {fork.parent_id for fork in forks(db) if fork.session_id in new_sessions})
        return Imported(
            bytes_read=importer.bytes_read,
            files_read=len(importer.files_read),
            new_sessions=len(new_sessions),
            new_redactions=new_redactions,
            forgotten_here=sorted(forgotten.sessions(db).keys() & {file.session_id for file in files}),
            forks_of_forgotten=sorted(forks_of_forgotten(db) & new_sessions),
            forgotten_there=sorted(other.forgotten & sessions_before),
            damage=importer.damage,
        )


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


def _adopt_redactions(writer: Writer, other: OtherDatabase) -> int:
    """Mask here what the other database has redacted. Return the number of strings that were new."""
    known = set(redactions.mask(writer.db).redactions)
    new = tuple(redaction for redaction in other.mask.redactions if redaction not in known)
    if new:
        apply_mask(writer, Mask(new))
    return len(new)
