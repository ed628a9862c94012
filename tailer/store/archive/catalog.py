"""Record which files exist, and the state of each."""

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tailer.sources import kinds
from tailer.sources.layout import (
    Role,
    is_from_another_machine,
    name_in_project,
    printable,
    role,
    session_in_name,
    transcript_of_sidecar,
    with_slashes,
)
from tailer.sources.scan import FoundFile
from tailer.store.archive import backup_files
from tailer.system.times import utc_text


class KnownFile(NamedTuple):
    """The columns that a rescan compares with the disk."""

    id: int
    size: int
    modified: int | None
    stat_signature: str | None
    source: str | None
    missing: bool


class ArchivedFile(NamedTuple):
    name: str  # The path relative to its root.
    kind: kinds.Kind
    id: int
    session_id: str | None  # Its owner.
    agent_id: str | None
    generation_id: int
    size: int
    modified: int | None  # None until it has been read.
    mode: int | None
    is_on_disk: bool

    @property
    def is_inherited(self) -> bool:
        """Whether it lies in the folder of another session, which left it to its owner."""
        return session_in_name(self.name) not in (self.session_id, None)


class MainTranscript(NamedTuple):
    path: str
    name: str
    source: str | None


_ATTACHMENTS = kinds.sql_list(lambda kind: kind.is_attachment)
_OF_THE_ACCOUNT = kinds.sql_list(lambda kind: kind.is_of_account)
_FILES = "catalog AS f JOIN generations AS g ON g.id = f.generation_id"
_IS_BESIDE = "CAST(name AS TEXT) LIKE '../%'"
_WAITS_TO_BE_READ = "stat_signature IS NULL AND missing_since IS NULL AND error IS NULL"
_KNOWN = f"SELECT raw_path, f.id, size, modified, stat_signature, source, missing_since IS NOT NULL FROM {_FILES}"


def all_known(db: sqlite3.Connection) -> dict[str, KnownFile]:
    return {os.fsdecode(row[0]): KnownFile._make(row[1:]) for row in db.execute(_KNOWN)}


def known(db: sqlite3.Connection, path: str) -> KnownFile | None:
    row = db.execute(f"{_KNOWN} WHERE raw_path = ?", [os.fsencode(path)]).fetchone()
    return KnownFile(*row[1:]) if row else None


def files_of_session(db: sqlite3.Connection, session_id: str) -> list[ArchivedFile]:
    """Return the files that belong to the session by their name, or else by their first record."""
    own = _files(db, "f.session_id = :value", session_id)
    # A sidecar in the project's folder has no session id in its name or its content, so its transcript decides.
    transcripts = {file.name for file in own if file.agent_id}
    sidecars = sidecars_without_session(db) if transcripts else []
    return own + [file for file in sidecars if transcript_of_sidecar(file.name) in transcripts]


def main_transcripts(db: sqlite3.Connection, session_id: str) -> list[MainTranscript]:
    """Return the copies of a session's main transcript. Those on disk come first, and then the last to go."""
    rows = db.execute(
        """SELECT raw_path, name, source FROM catalog
           WHERE session_id = ? AND kind = 'transcript' AND agent_id IS NULL
           ORDER BY missing_since DESC NULLS FIRST, id DESC""",
        [session_id],
    )
    return [MainTranscript(os.fsdecode(path), os.fsdecode(name), source) for path, name, source in rows]


def attachments_named_after(db: sqlite3.Connection, session_id: str) -> list[ArchivedFile]:
    """Return the saved outputs, images and uploads in a session's folders, whichever session owns them now."""
    is_attachment = f"kind IN {_ATTACHMENTS} AND instr('/' || name, '/' || :value || '/')"
    kept = _files(db, f"{is_attachment} AND session_id = :value", session_id)
    passed_on = _files(db, f"{is_attachment} AND instr(name, session_id) = 0", session_id)  # An index has only these.
    return kept + passed_on


def sidecars_without_session(db: sqlite3.Connection) -> list[ArchivedFile]:
    return _files(db, "f.session_id IS NULL AND kind = :value", kinds.SIDECAR.name)


def files_without_session(db: sqlite3.Connection) -> list[ArchivedFile]:
    """Return the files under a root whose name and records name no session."""
    return _files(db, f"f.session_id IS NULL AND kind NOT IN {_OF_THE_ACCOUNT}")


def session_ids(db: sqlite3.Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT DISTINCT session_id FROM catalog WHERE session_id IS NOT NULL")]


def sessions_of_other_machines(db: sqlite3.Connection) -> set[str]:
    """Return the sessions whose transcripts have all come through the backup folder, from other machines."""
    rows = db.execute(
        "SELECT session_id, path FROM catalog WHERE kind = 'transcript' AND session_id NOT NULL"
    ).fetchall()
    return {each for each, _ in rows} - {each for each, path in rows if not is_from_another_machine(path)}


def sessions_waiting_to_be_read(db: sqlite3.Connection) -> set[str]:
    """Return the sessions that have a file which is not read to its end, on whichever machine that file is."""
    rows = db.execute(f"SELECT session_id FROM catalog WHERE session_id IS NOT NULL AND {_WAITS_TO_BE_READ}")
    return {session_id for (session_id,) in rows}


def unfinished_beside(db: sqlite3.Connection) -> dict[str, str]:
    """Return the sessions that have a file beside `projects/` which waits to be read, each with one such path."""
    rows = db.execute(f"SELECT session_id, path FROM catalog WHERE {_IS_BESIDE} AND {_WAITS_TO_BE_READ}")
    return dict(rows.fetchall())


def unfinished_inside(db: sqlite3.Connection) -> set[str]:
    """Return the sessions that have a file under a root which is not read to its end, and is still on disk."""
    rows = db.execute(
        f"""SELECT session_id, raw_path FROM catalog
            WHERE session_id IS NOT NULL AND NOT {_IS_BESIDE} AND {_WAITS_TO_BE_READ}"""
    )
    return {session_id for session_id, path in rows if os.path.exists(path)}


def has_any(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM catalog").fetchone())


def has_name(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM catalog WHERE name = ?", [os.fsencode(name)]).fetchone())


def files_by_name(db: sqlite3.Connection) -> defaultdict[str, list[int]]:
    """Return the ids of the files that have been read, by their name in their project."""
    by_name = defaultdict(list)
    for name, file_id in db.execute("SELECT name, id FROM catalog WHERE modified IS NOT NULL"):
        by_name[name_in_project(os.fsdecode(name))].append(file_id)
    return by_name


def files_with_generations(db: sqlite3.Connection, generation_ids: Iterable[int]) -> list[ArchivedFile]:
    """Return the files that have these generations."""
    condition = "f.id IN (SELECT file_id FROM generations WHERE id IN (SELECT value FROM json_each(:value)))"
    return _files(db, condition, json.dumps(list(generation_ids)))


def _files(db: sqlite3.Connection, condition: str, value: str | None = None) -> list[ArchivedFile]:
    rows = db.execute(
        f"""SELECT name, kind, f.id, session_id, agent_id, generation_id, size, modified, mode, missing_since IS NULL
            FROM {_FILES} WHERE {condition} ORDER BY f.id""",
        {"value": value},
    )
    return [ArchivedFile(os.fsdecode(name), kinds.named(kind), *rest) for name, kind, *rest in rows]


def add(db: sqlite3.Connection, found: FoundFile) -> int:
    """Insert a file and return its id. The caller has to begin its first generation."""
    named = role(printable(found.name))
    assert named
    (file_id,) = db.execute(
        """INSERT INTO catalog (raw_path, name, path, source, mode, kind, session_id, agent_id)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
        [
            os.fsencode(found.path),
            os.fsencode(found.name),
            printable(found.path),
            found.source,
            found.mode,
            *_columns_of(named),
        ],
    ).fetchone()
    return int(file_id)


def classify_again(db: sqlite3.Connection) -> list[int]:
    """Give each file the role that its name has today. Return the ids of the files that changed."""
    changed = []
    for file_id, name, kind, *owner in db.execute(
        "SELECT id, name, kind, session_id, agent_id FROM catalog"
    ).fetchall():
        before = Role(kinds.named(kind), *owner)
        after = role(printable(os.fsdecode(name))) or before
        # The session id may have come from a record.
        after = after._replace(session_id=after.session_id or before.session_id)
        if before.kind.is_shared:  # It may have passed to another session.
            after = after._replace(session_id=before.session_id)
        if after != before:
            db.execute(
                "UPDATE catalog SET kind = ?, session_id = ?, agent_id = ? WHERE id = ?", [*_columns_of(after), file_id]
            )
            changed.append(file_id)
    return changed


def _columns_of(named: Role) -> tuple[str, str | None, str | None]:
    return named.kind.name, named.session_id, named.agent_id


def delete(db: sqlite3.Connection, file_id: int) -> None:
    """Delete the file, with all its generations and their bytes."""
    from tailer.store.archive import chunks  # `status` starts faster without it.

    backup_files.detach(db, file_id)
    chunks.delete(db, "generation_id IN (SELECT id FROM generations WHERE file_id = ?)", [file_id])
    db.execute("DELETE FROM generations WHERE file_id = ?", [file_id])
    db.execute("DELETE FROM catalog WHERE id = ?", [file_id])


def has_been_read(db: sqlite3.Connection, file_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM catalog WHERE id = ? AND modified IS NOT NULL", [file_id]).fetchone())


def set_read(db: sqlite3.Connection, file_id: int, stat_signature: str | None, modified: int) -> None:
    db.execute(
        "UPDATE catalog SET stat_signature = ?, modified = ?, missing_since = NULL, error = NULL WHERE id = ?",
        [stat_signature, modified, file_id],
    )


def set_session(db: sqlite3.Connection, file_id: int, session_id: str | None) -> None:
    db.execute("UPDATE catalog SET session_id = ? WHERE id = ?", [session_id, file_id])


def set_source(db: sqlite3.Connection, file_id: int, source: str) -> None:
    db.execute("UPDATE catalog SET source = ? WHERE id = ?", [source, file_id])


def set_missing(db: sqlite3.Connection, file_id: int) -> None:
    db.execute(
        """UPDATE catalog SET missing_since = coalesce(missing_since, ?), stat_signature = NULL, error = NULL
           WHERE id = ?""",
        [utc_text(time.time() * 1000), file_id],
    )


def set_error(db: sqlite3.Connection, file_id: int, error: str) -> None:
    db.execute(
        "UPDATE catalog SET error = ?, stat_signature = NULL, missing_since = NULL WHERE id = ?", [error, file_id]
    )


def scan_errors(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT path, reason FROM scan_errors").fetchall())


def set_scan_errors(db: sqlite3.Connection, reasons: dict[str, str]) -> None:
    db.execute("DELETE FROM scan_errors")
    db.executemany("INSERT INTO scan_errors VALUES (?, ?)", reasons.items())


def last_roots(db: sqlite3.Connection) -> set[Path]:
    return {Path(os.fsdecode(path)) for (path,) in db.execute("SELECT raw_path FROM roots")}


def roots_of_files(db: sqlite3.Connection) -> set[Path]:
    """Return the roots under which the transcripts that still exist were found. One behind a link tells none."""
    rows = db.execute("SELECT raw_path, name FROM catalog WHERE kind = 'transcript' AND missing_since IS NULL")
    roots = set()
    for raw_path, raw_name in rows:
        path, name = with_slashes(os.fsdecode(raw_path)), os.fsdecode(raw_name)
        if path.endswith(f"/{name}"):
            roots.add(path.removesuffix(name))
    return set(map(Path, roots))


def set_last_roots(db: sqlite3.Connection, paths: Iterable[Path]) -> None:
    db.execute("DELETE FROM roots")
    db.executemany("INSERT INTO roots VALUES (?)", [(bytes(path),) for path in paths])
