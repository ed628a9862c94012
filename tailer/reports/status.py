"""Report what the database holds, what takes its space, and how far the writer has come."""

import os
import sqlite3
from pathlib import Path
from typing import Any, TypedDict

from tailer import __version__
from tailer.config import Settings, remembered
from tailer.derive import parser_settings
from tailer.derive.session_files import forks_of_forgotten, owners_beside
from tailer.reports.age import unfinished
from tailer.reports.coverage import excluded_sessions
from tailer.reports.statement import select
from tailer.sources.layout import printable, role
from tailer.store import backup_note, lock, notes
from tailer.store.archive import forgotten, pruned, redactions, unread
from tailer.store.connection import free_bytes, total_bytes, wal_size
from tailer.store.format import FORMAT
from tailer.transcript.record_types import is_known

_COUNTS = """
    SELECT
        (SELECT count(*) FROM files) AS files,
        (SELECT count(missing_since) FROM files) AS missing_files,
        (SELECT count(*) FROM sessions) AS sessions,
        (SELECT count(*) FROM node_rows) AS nodes,
        (SELECT count(*) FROM requests) AS requests,
        (SELECT count(*) FROM compact_boundary_rows) AS compact_boundaries,
        (SELECT count(*) FROM problems) AS problems,
        (SELECT coalesce(sum(size - start), 0) FROM generations) AS archived_bytes,
        (SELECT count(DISTINCT thread_id) FROM generations AS g CROSS JOIN candidates AS c ON c.generation_id = g.id
         WHERE g.is_thin AND c.name = 'generation_id') AS thinned_sessions,
        (SELECT count(*) FROM redactions) AS redacted_strings
"""
_UNPRICED = """
    SELECT model FROM usage_sum_rows WHERE unpriced_requests
    UNION SELECT model FROM unlogged_usage_rows WHERE cost_usd IS NULL ORDER BY 1
"""
_DAMAGED = """
    SELECT DISTINCT path FROM generations CROSS JOIN catalog ON catalog.id = file_id
    WHERE damaged_at IS NOT NULL ORDER BY 1
"""
_OTHER_TYPES = "SELECT DISTINCT type FROM node_rows WHERE kind = 'other' AND type IS NOT NULL ORDER BY 1"

_CONTENT_BYTES = """
    SELECT
        (SELECT coalesce(sum(length(data)), 0) FROM chunks) AS archive,
        (SELECT coalesce(sum(characters), 0) FROM tool_blocks INDEXED BY tool_blocks_inputs
         WHERE NOT is_thinned AND caller IS NOT NULL) -- each call's input, as JSON
            + (SELECT coalesce(sum(characters), 0) FROM tool_blocks INDEXED BY tool_blocks_short
               WHERE NOT is_thinned AND characters < 1024) -- texts too short for long_texts
            + (SELECT coalesce(sum(size), 0) FROM long_texts
               WHERE (SELECT kind FROM node_rows WHERE long_text_id = long_texts.id) IN ('tool_call', 'tool_result'))
            AS tool_text,
        (SELECT coalesce(sum(length(block)), 0) FROM nodes_fts_data)
            + (SELECT coalesce(sum(length(block)), 0) FROM unspaced_fts_data) AS search_index
"""

_FILES_OF_SESSION = """
    SELECT count(*), total(g.id), total(g.size), count(missing_since)
    FROM catalog JOIN generations AS g ON g.id = generation_id WHERE session_id = ?
"""


class Counts(TypedDict):
    files: int
    missing_files: int
    sessions: int
    nodes: int
    requests: int
    compact_boundaries: int
    problems: int
    archived_bytes: int
    thinned_sessions: int
    redacted_strings: int


class OnDisk(TypedDict):
    bytes_behind: int | None
    roots_behind: list[str]
    forgotten_on_disk: int
    forgotten_but_written: list[str]
    remembered_settings: str | None
    excluded_but_stored: list[str]


class Backup(TypedDict):
    folder: str
    current_at: str | None
    is_on_same_disk: bool
    other_machines: list[str]
    problems: list[str]
    lacks_erasures: bool


class Status(Counts, OnDisk):
    db: str
    version: str
    format: int
    running: bool
    pid: int | None
    config_problem: str | None
    caught_up_at: str | None
    complete_since: str | None
    files_to_read: int
    bytes_to_derive: int
    is_purge_unfinished: bool
    unfinished_imports: list[str]
    pruned_sessions: int
    forgotten_sessions: int
    forks_of_forgotten: list[str]
    unpriced_models: list[str | None]
    learned_prices: list[str]
    unmatched_prices: list[str]
    unknown_record_types: list[str]
    unknown_files: list[str]
    backup: Backup | None
    former_backup_folders: list[str]
    damaged_files: list[str]
    size_bytes: int
    space_bytes: dict[str, int]


def status(db: sqlite3.Connection, settings: Settings, config_error: str | None = None) -> Status:
    """Return the report of `tailer status`."""
    size = settings.db.stat().st_size + wal_size(settings.db)
    counts: Counts = select(db, _COUNTS)[0]
    on_disk = _on_disk(db, settings)
    if config_error:  # Without the config, it is not known which projects are excluded.
        on_disk |= {"bytes_behind": None, "remembered_settings": None}
    daemon = lock.daemon(settings.db)
    backfill, imports = unfinished(db)
    folder = remembered.completed(db, settings).backup_folder
    note = backup_note.read(settings.db).about(folder)
    return {
        "db": printable(str(settings.db)),
        "version": __version__,
        "format": FORMAT,
        "running": daemon is not None,
        "pid": daemon.pid if daemon and daemon.pid else None,
        "config_problem": config_error or (notes.config_problem(settings.db) if daemon else None),
        "caught_up_at": notes.caught_up_at(settings.db),
        "complete_since": backfill.complete_since if backfill else None,
        "files_to_read": backfill.files_left if backfill else 0,
        "bytes_to_derive": parser_settings.bytes_left(db),
        **counts,
        "is_purge_unfinished": forgotten.needs_purge(db) or redactions.needs_purge(db),
        "unfinished_imports": imports,
        "pruned_sessions": len(pruned.sessions(db)),
        "forgotten_sessions": len(forgotten.sessions(db)),
        "forks_of_forgotten": sorted(forks_of_forgotten(db)),
        "unpriced_models": _column(db, _UNPRICED),
        "learned_prices": _column(db, "SELECT model FROM prices WHERE origin = 'learned' ORDER BY 1"),
        "unmatched_prices": _unmatched_prices(db, settings),
        "unknown_record_types": [name for name in _column(db, _OTHER_TYPES) if not is_known(name)],
        "unknown_files": _unknown_files(db),
        **on_disk,
        "backup": _backup(db, folder, note) if folder else None,
        "former_backup_folders": [printable(str(former.folder)) for former in note.former_folders],
        "damaged_files": _column(db, _DAMAGED),
        "size_bytes": size,
        "space_bytes": _space(db, size),
    }


def _backup(db: sqlite3.Connection, folder: Path, note: backup_note.BackupNote) -> Backup:
    return {
        "folder": printable(str(folder)),
        "current_at": note.current_at,
        "is_on_same_disk": note.is_on_same_disk,
        "other_machines": list(note.other_machines),
        "problems": list(note.problems),
        "lacks_erasures": note.lacks_erasures_of(db),
    }


def _unmatched_prices(db: sqlite3.Connection, settings: Settings) -> list[str]:
    if not settings.prices:
        return []
    from tailer.derive.pricing.prices import unmatched  # `status` starts faster without this.

    return unmatched(settings.prices, _column(db, "SELECT DISTINCT model FROM usage_sum_rows WHERE model NOT NULL"))


def _column(db: sqlite3.Connection, query: str) -> list[Any]:
    return [value for (value,) in db.execute(query)]


def _unknown_files(db: sqlite3.Connection) -> list[str]:
    """Return the names of the files of an unknown kind. A name that several sessions have is listed once."""
    names = set()
    for raw_name, session_id in db.execute("SELECT name, session_id FROM catalog WHERE kind = 'unknown'"):
        name = printable(os.fsdecode(raw_name))
        if role(name):  # An older release also archived some temporary files.
            names.add("<session>" + name.rpartition(session_id)[2])
    return sorted(names)


def _on_disk(db: sqlite3.Connection, settings: Settings) -> OnDisk:
    """Scan the roots that the database was filled from, and those that the next writer would read."""
    roots = unread.known_roots(db)
    if not lock.daemon(settings.db):  # Flags may have given a daemon other roots.
        roots |= {root.path for root in settings.roots}
    exclusions = remembered.exclusions_in_force(db, settings)
    survey = unread.survey(db, roots, exclusions)
    files = survey.unread
    if remembered.completed(db, settings).files_beside_projects:
        beside = unread.differing_beside(db, roots)
        owners = owners_beside(db, (file.found for file in beside), exclusions)
        files += [file for file in beside if file.found in owners]
    return {
        "bytes_behind": sum(file.found.size - file.start for file in files),
        "roots_behind": sorted({printable(file.found.root) for file in files if file.found.size}),
        "forgotten_on_disk": len(survey.last_written),
        "forgotten_but_written": unread.written_since_forgotten(db, survey.last_written),
        "remembered_settings": remembered.note(db, settings),
        "excluded_but_stored": _projects_of(db, excluded_sessions(db, exclusions.matcher())),
    }


def _projects_of(db: sqlite3.Connection, session_ids: set[str]) -> list[str]:
    """Name these sessions by their project, or else by their id if the project has other sessions too."""
    if not session_ids:
        return []
    project_of = dict(db.execute("SELECT session_id, project FROM sessions").fetchall())
    with_others = {project for session_id, project in project_of.items() if session_id not in session_ids}
    names = set()
    for session_id in session_ids & project_of.keys():
        project = project_of[session_id]
        names.add(session_id if project is None or project in with_others else project)
    return sorted(names)


def _space(db: sqlite3.Connection, size_on_disk: int) -> dict[str, int]:
    """Return the bytes that each kind of data takes. They add up to `size_on_disk`.

    Tool text is an estimate, and `other_rows` is the rest. SQLite's own `dbstat` is not used, because it reads the
    whole file and not every build has it.
    """
    parts: dict[str, int] = dict(db.execute(_CONTENT_BYTES).fetchone())
    in_use = total_bytes(db) - free_bytes(db)
    parts["tool_text"] = min(parts["tool_text"], in_use - parts["archive"] - parts["search_index"])
    return parts | {"other_rows": in_use - sum(parts.values()), "free": max(0, size_on_disk - in_use)}


def bytes_to_reparse(db: sqlite3.Connection) -> int | None:
    """Return how much of the archive has to be parsed again, or None if all rows are up to date."""
    return parser_settings.bytes_left(db) if parser_settings.any_stale(db) else None


def is_empty(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM node_rows LIMIT 1").fetchone()


def last_node_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT value FROM counters WHERE name = 'node'").fetchone()[0])


def session_fingerprint(db: sqlite3.Connection, session_id: str) -> tuple[float, ...]:
    """Return numbers that change when a file of the session appears, grows, is rewritten or goes missing."""
    return tuple(db.execute(_FILES_OF_SESSION, [session_id]).fetchone())
