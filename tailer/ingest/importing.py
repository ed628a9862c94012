"""Import another database: first what it forgot and redacted, and then its files."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tailer import database
from tailer.archive import forgotten, redactions
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.ingest.importer import Importer
from tailer.ingest.other_database import OtherDatabase, open_other
from tailer.ingest.sync import work_through
from tailer.reports.names import all_session_ids
from tailer.store.writer import Writer
from tailer.transcript.masking import Mask
from tailer.upkeep.purge import finish_purge
from tailer.upkeep.redact import apply_mask


class Imported(NamedTuple):
    bytes_read: int
    files_read: int
    new_sessions: int
    new_redactions: int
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
        with writer.transaction():
            forgotten.adopt(db, other.forgotten)
        files = [
            file
            for file in other.files_to_keep(settings)
            if not forgotten.has_file(db, file.found.name) and not forgotten.has_session(db, file.session_id)
        ]
        with closing(Importer(writer, settings, other)) as importer:
            importer.add(files, source)
            work_through(writer, importer, progress)
        return Imported(
            bytes_read=importer.bytes_read,
            files_read=len(importer.files_read),
            new_sessions=len(all_session_ids(db) - sessions_before),
            new_redactions=new_redactions,
            forgotten_there=sorted(other.forgotten & sessions_before),
            damage=importer.damage,
        )


def _adopt_redactions(writer: Writer, other: OtherDatabase) -> int:
    """Mask here what the other database has redacted. Return the number of strings that were new."""
    known = set(redactions.mask(writer.db).redactions)
    new = tuple(redaction for redaction in other.mask.redactions if redaction not in known)
    if new:
        apply_mask(writer, Mask(new))
    return len(new)
