"""Remember what the files in the backup folder hold, so that only changed ones are read or written."""

import os
import sqlite3
from collections.abc import Iterable, Mapping
from typing import NamedTuple

UNDECIDED = ""  # In place of a digest of the rules. Such a file is judged again.
WAS_WHOLE = 0  # The overlap of a damaged file with a generation that had all its bytes, and so may replace it.

# A file is also written again when what its label says has changed.
_NOT_BACKED_UP = """
    SELECT g.id FROM generations AS g CROSS JOIN catalog AS f ON f.id = g.file_id
    WHERE f.modified IS NOT NULL AND g.damaged_at IS NULL AND NOT EXISTS (
        SELECT 1 FROM backup_overlaps AS o CROSS JOIN backup_files AS b USING (path)
        WHERE o.generation_id = g.id AND o.size >= g.size AND b.problem IS NULL AND (
            b.origin IS NOT f.raw_path OR b.size > g.size OR (b.session_id IS f.session_id AND b.source IS f.source)
        )
    )
    ORDER BY g.id = f.generation_id, g.id
"""
_STARTS_OF = """
    SELECT path FROM backup_overlaps AS o CROSS JOIN backup_files AS b USING (path)
    WHERE generation_id = ? AND o.size = b.size ORDER BY length(path)
"""
_OF_FILE = "generation_id IN (SELECT id FROM generations WHERE file_id = ?)"


class BackupFile(NamedTuple):
    packed_size: int
    modified_ns: int
    size: int = 0
    origin: bytes | None = None  # The path in its label, if this machine wrote it.
    session_id: str | None = None
    source: str | None = None
    redactions: int = 0
    left_out_by: str | None = None  # A digest of the rules that kept it out. None if the archive has all its bytes.
    problem: str | None = None

    @property
    def stat(self) -> tuple[int, int]:
        return self.packed_size, self.modified_ns


_COLUMNS = ", ".join(BackupFile._fields)
_SAVE = f"INSERT OR REPLACE INTO backup_files (path, {_COLUMNS}) VALUES (?{', ?' * len(BackupFile._fields)})"


def all_files(db: sqlite3.Connection) -> dict[str, BackupFile]:
    rows = db.execute(f"SELECT path, {_COLUMNS} FROM backup_files")
    return {os.fsdecode(row[0]): BackupFile._make(row[1:]) for row in rows}


def save(db: sqlite3.Connection, path: str, file: BackupFile, overlaps: Mapping[int, int]) -> None:
    """Add a file and its overlaps. Those give a size for each generation."""
    raw_path = os.fsencode(path)
    db.execute(_SAVE, [raw_path, *file])
    db.executemany(
        "INSERT OR REPLACE INTO backup_overlaps (generation_id, path, size) VALUES (?, ?, ?)",
        [(generation_id, raw_path, size) for generation_id, size in overlaps.items()],
    )


def overlaps(db: sqlite3.Connection, path: str) -> dict[int, int]:
    return dict(db.execute("SELECT generation_id, size FROM backup_overlaps WHERE path = ?", [os.fsencode(path)]))


def remove(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    rows = [(os.fsencode(path),) for path in paths]
    db.executemany("DELETE FROM backup_files WHERE path = ?", rows)
    db.executemany("DELETE FROM backup_overlaps WHERE path = ?", rows)


def detach(db: sqlite3.Connection, file_id: int) -> None:
    """Take note that the archive no longer has a file of the catalog. Its copies are judged again."""
    copies = f"SELECT path FROM backup_overlaps WHERE {_OF_FILE}"
    db.execute(f"UPDATE backup_files SET left_out_by = ? WHERE path IN ({copies})", [UNDECIDED, file_id])
    db.execute(f"DELETE FROM backup_overlaps WHERE {_OF_FILE}", [file_id])


def remove_detached(db: sqlite3.Connection) -> None:
    """Drop each file that may hold what was erased, since even its name tells of that. It is then judged again."""
    db.execute("DELETE FROM backup_files WHERE left_out_by NOT NULL OR path NOT IN (SELECT path FROM backup_overlaps)")
    db.execute("DELETE FROM backup_overlaps WHERE path NOT IN (SELECT path FROM backup_files)")


def sessions_left_out(db: sqlite3.Connection) -> list[str]:
    query = "SELECT DISTINCT session_id FROM backup_files WHERE left_out_by NOT NULL AND session_id NOT NULL"
    return [session_id for (session_id,) in db.execute(query)]


def not_backed_up(db: sqlite3.Connection) -> list[int]:
    """Return the generations of which no file has all bytes. The current ones come last."""
    return [generation_id for (generation_id,) in db.execute(_NOT_BACKED_UP)]


def starts_of(db: sqlite3.Connection, generation_id: int) -> list[str]:
    """Return the files that hold nothing but the start of a generation. Replacing one loses no byte."""
    return [os.fsdecode(path) for (path,) in db.execute(_STARTS_OF, [generation_id])]
