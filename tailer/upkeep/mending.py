"""Make an archive consistent again after rows of its tables were lost. Their indexes and its chunks tell the most."""

import os
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tailer.sources import kinds, reader
from tailer.sources.layout import BESIDE, QUOTA_NAME, QUOTA_SUFFIX, printable, role
from tailer.sources.scan import FoundFile
from tailer.store.archive import catalog, chunks, generations
from tailer.store.backup_folder.labels import Unreadable
from tailer.store.backup_folder.view import View
from tailer.upkeep.salvage import Row

_IN_CLAUDE_FOLDER = re.compile(rf".*/(?:projects/(?P<inside>.+)|(?P<beside>(?:{'|'.join(kinds.BY_FOLDER_BESIDE)})/.+))")
_GENERATION_FROM_CHUNKS = """
    INSERT INTO generations (id, file_id, start, byte_offset, size)
    SELECT :id, :file_id, min(start), min(start), max(start + size) FROM chunks WHERE generation_id = :id
    GROUP BY generation_id
"""
_COPIES_OF_FILE = """
    SELECT path FROM generations AS g CROSS JOIN backup_overlaps ON generation_id = g.id
    WHERE file_id = ? ORDER BY g.id DESC
"""
_TIDY = (
    "DELETE FROM generations WHERE file_id NOT IN (SELECT id FROM catalog)",
    "DELETE FROM catalog WHERE id NOT IN (SELECT file_id FROM generations)",
    "UPDATE catalog SET generation_id = (SELECT max(id) FROM generations WHERE file_id = catalog.id)",
    # The next exchange compares the whole backup folder, and reads what is lost here.
    "DELETE FROM backup_files",
    "DELETE FROM backup_overlaps",
)


def mend(db: sqlite3.Connection, losses: Mapping[str, Sequence[Row]], view: View | None) -> list[str]:
    """Put back the lost rows as far as they are known. Return the paths of the files that are gone all the same."""
    for row in losses.get("forgotten", ()):
        db.execute("INSERT OR IGNORE INTO forgotten (identifier) VALUES (:identifier)", row)
    for row in losses.get("generations", ()):
        if db.execute(_GENERATION_FROM_CHUNKS, row).rowcount:
            db.execute("UPDATE catalog SET stat_signature = NULL WHERE id = :file_id", row)
    unnamed = [row for row in losses.get("catalog", ()) if not _add_file(db, row, view)]
    gone = [printable(os.fsdecode(row.get("raw_path", b"a file whose name is lost"))) for row in unnamed]
    gone += [
        path for (path,) in db.execute("SELECT path FROM catalog WHERE id NOT IN (SELECT file_id FROM generations)")
    ]
    for statement in _TIDY:
        db.execute(statement)
    chunks.delete(db, "generation_id NOT IN (SELECT id FROM generations)")
    for row in losses.get("generations", ()):
        _set_checksums(db, row["id"])
    return gone


def _add_file(db: sqlite3.Connection, row: Row, view: View | None) -> bool:
    path = os.fsdecode(row.get("raw_path", b""))
    found = _from_backup_folder(db, row["id"], view) or _from_path(path, catalog.last_roots(db))
    if not path or not found:
        return False
    # SQLite gives the next free id, which may be that of another lost file.
    new_id = catalog.add(db, found._replace(path=path))
    db.execute("UPDATE catalog SET id = ? WHERE id = ?", [row["id"], new_id])
    catalog.set_session(db, row["id"], row.get("session_id"))
    catalog.set_read(db, row["id"], None, found.modified)
    if not os.path.exists(path):
        catalog.set_missing(db, row["id"])
    return True


def _from_backup_folder(db: sqlite3.Connection, file_id: int, view: View | None) -> FoundFile | None:
    if view:
        for (path,) in db.execute(_COPIES_OF_FILE, [file_id]).fetchall():
            with suppress(OSError, Unreadable):
                return view.as_found(view.folder.copy_at(os.fsdecode(path)))
    return None


def _from_path(path: str, roots: set[Path]) -> FoundFile | None:
    """Tell a file's name from its path. Its time, its mode and the label of its root are lost."""
    path = path.replace("\\", "/")
    names = [QUOTA_NAME] if path.endswith(QUOTA_SUFFIX) else []
    if match := _IN_CLAUDE_FOLDER.fullmatch(path):
        names.append(match["inside"] or BESIDE + match["beside"])
    names += [Path(path).relative_to(root).as_posix() for root in roots if Path(path).is_relative_to(root)]
    names.append("/".join(path.split("/")[-2:]))
    name = next((name for name in names if role(printable(name))), None)
    return FoundFile(path, name, root="", source=None, size=0, modified_ns=0, stat_signature="") if name else None


def _set_checksums(db: sqlite3.Connection, generation_id: int) -> None:
    if db.execute("SELECT 1 FROM generations WHERE id = ?", [generation_id]).fetchone():
        with suppress(chunks.DamagedArchive):
            position = reader.position_after(chunks.content(db, generation_id))
            generations.advance(db, generations.bookmark(db, generation_id)._replace(position=position))
