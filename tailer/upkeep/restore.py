"""Write a session's files back, byte for byte. Their names come from the catalog, never from a record."""

import os
import sqlite3
from collections import defaultdict
from pathlib import Path
from tempfile import NamedTemporaryFile

from tailer.errors import TailerError
from tailer.reports.sessions import session_files
from tailer.sources import reader
from tailer.store import archive


def restore(db: sqlite3.Connection, session_id: str, folder: Path, *, all_versions: bool = False) -> list[Path]:
    """The paths restored. A file that is already there is left alone if identical, and else stops it all."""
    db.execute("BEGIN")  # One snapshot throughout.
    plan = {folder / name: version for name, version in _plan(db, session_id, all_versions).items()}
    present = {target for target in plan if os.path.lexists(target)}
    for target in sorted(present):
        if not _is_identical(db, plan[target], target):
            raise TailerError(f"{target} exists and differs, so nothing was restored")
    for target in plan.keys() - present:
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=target.parent, prefix=".tailer-") as draft:
            draft.writelines(archive.content(db, plan[target]))
            draft.flush()
            os.link(draft.name, target)  # It appears whole or not at all, and unlike a rename cannot overwrite.
    return sorted(plan)


def _plan(db: sqlite3.Connection, session_id: str, all_versions: bool) -> dict[str, int]:
    copies = defaultdict(list)
    for file in session_files(db, session_id):
        if file.name.startswith("/") or ".." in file.name.split("/"):
            raise TailerError(f"the catalog holds an unsafe name, {file.name!r}")
        copies[file.name.split("/", 1)[-1]].append(file)
    plan = {}
    for files in copies.values():
        best = files[0]
        plan[best.name] = best.version_id
        if all_versions:
            versions = [
                (version_id, file.name)
                for file in files
                for (version_id,) in db.execute("SELECT id FROM versions WHERE file_id = ?", [file.id])
                if version_id != best.version_id
            ]
            for number, (version_id, name) in enumerate(sorted(versions), 1):
                plan[f"{name}.v{number}"] = version_id
    return plan


def _is_identical(db: sqlite3.Connection, version_id: int, target: Path) -> bool:
    (size,) = db.execute("SELECT size FROM versions WHERE id = ?", [version_id]).fetchone()
    if not target.is_file() or target.stat().st_size != size:
        return False
    return reader.compare(str(target), archive.content(db, version_id))[0]
