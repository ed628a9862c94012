"""Check that the archive, the tables and the files on disk agree. It only reads, so the daemon may run."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tailer import database
from tailer.config import Settings, remembered
from tailer.derive import parser_settings
from tailer.derive.refresh import search
from tailer.sources.layout import printable
from tailer.store import backup_note, failures, schema
from tailer.store.archive import backup_files, catalog, chunks, generations, originals
from tailer.store.backup_folder import erasures
from tailer.store.backup_folder.labels import Unreadable
from tailer.store.backup_folder.names import ERASED, SUFFIX
from tailer.store.backup_folder.view import View
from tailer.store.connection import temporary_database
from tailer.system import progress
from tailer.upkeep.rebuild import fill_from_archive
from tailer.upkeep.repair import viewing_folder

_REBUILD = "run `tailer rebuild`"
_STALE = "some rows are still those of an older parser or setting; `tailer sync` or `tailer run` replaces them"
_STEPS_BETWEEN_CHECKS = 100
_MOST_FINDINGS = 10  # A limit for SQLite's own check, because one damaged page can cause hundreds.
_DISPLAY_NAMES = {"token_usage": "requests"}


def verify(db: sqlite3.Connection, settings: Settings) -> Iterator[str]:
    """Yield a line for each disagreement, with what to do about it. `db` has to be reading one snapshot."""
    progress.report("Checking the pages", 0)
    if findings := _damaged_pages(db):
        yield from findings
        return
    has_ended = Event()
    with ThreadPoolExecutor(1) as thread:
        of_copies = thread.submit(_check_copies, settings, has_ended)
        try:
            of_rows = [_STALE] if parser_settings.bytes_left(db) else list(_wrong_rows(db))
            progress.report("Checking the copies", 0.5)
            findings = of_copies.result() + of_rows
            progress.report("Checking the copies", 1)
        finally:
            has_ended.set()
    yield from findings


def _check_copies(settings: Settings, has_ended: Event) -> list[str]:
    """Run the checks that leave Python mostly free, on another core and with a snapshot of their own."""
    with database.reading(settings.db) as db:
        db.set_progress_handler(has_ended.is_set, _STEPS_BETWEEN_CHECKS)
        of_index = list(_wrong_index(db, has_ended))  # This comes first, and so gives its temporary file back early.
        completed = remembered.completed(db, settings)
        return [*_damaged_chunks(db), *_wrong_copies(db, completed, has_ended), *_changed_files(db), *of_index]


def _damaged_pages(db: sqlite3.Connection) -> list[str]:
    try:
        findings = [
            finding for (finding,) in db.execute(f"PRAGMA integrity_check({_MOST_FINDINGS})") if finding != "ok"
        ]
    except sqlite3.Error as error:
        if not failures.is_damage(error):
            raise
        findings = [str(error)]
    return [f"SQLite: {finding}; {_REBUILD}" for finding in findings]


def _damaged_chunks(db: sqlite3.Connection) -> Iterator[str]:
    for generation_id in generations.all_ids(db):
        if damage := chunks.find_damage(db, generation_id):
            yield str(damage)


def _wrong_copies(db: sqlite3.Connection, settings: Settings, has_ended: Event) -> Iterator[str]:
    """Check this machine's files in the backup folder. Another machine's may still be on their way."""
    if not backup_note.read(settings.db).about(folder := settings.backup_folder).current_at:
        return
    with viewing_folder(settings) as view:
        if not view:
            yield f"the backup folder {folder} cannot be reached; mount its disk, or run `tailer sync`"
            return
        if missing := sum(view.is_ours(path) and path not in view.files for path in backup_files.all_files(db)):
            yield f"the backup folder lacks {missing:,} of its files; run `tailer sync`"
        for path in sorted(path for path in view.files if view.is_ours(path) and path.endswith((SUFFIX, ERASED))):
            # Look twice, since the daemon may replace the file while it is read.
            if not has_ended.is_set() and _is_damaged(view, path) and _is_damaged(view, path):
                yield f"{printable(str(view.folder.path / path))} is damaged; run `tailer sync --recheck`"


def _is_damaged(view: View, path: str) -> bool:
    try:
        if path.endswith(ERASED):
            erasures.unpacked(view.folder.read_small(path))
        else:
            view.read_through(view.folder.copy_at(path))
    except (OSError, Unreadable) as error:
        return not isinstance(error, FileNotFoundError)
    return False


def _changed_files(db: sqlite3.Connection) -> Iterator[str]:
    for path, file in catalog.all_known(db).items():
        try:
            comparison = originals.compare(db, generations.bookmark_of_file(db, file.id).generation_id, path)
        except (FileNotFoundError, NotADirectoryError, chunks.DamagedArchive):
            continue
        except OSError as error:
            yield f"{printable(path)} is unreadable: {error.strerror}"
        else:
            if not comparison.is_same:
                yield f"{printable(path)} changed after byte {comparison.shared.size:,}; run `tailer sync --recheck`"


def _wrong_index(db: sqlite3.Connection, has_ended: Event) -> Iterator[str]:
    with temporary_database() as copy:  # FTS5 checks itself only through a connection that can write.
        db.backup(copy)
        copy.set_progress_handler(has_ended.is_set, _STEPS_BETWEEN_CHECKS)
        try:
            is_right = search.agrees_with_the_nodes(copy)
        except sqlite3.Error as error:
            if failures.is_transient(error):
                raise
            is_right = False
    if not is_right:
        yield f"the search index does not match the nodes; {_REBUILD}"


def _wrong_rows(db: sqlite3.Connection) -> Iterator[str]:
    with temporary_database() as expected:
        damage = fill_from_archive(db, expected).damage
        for view in progress.each("Comparing the rows", schema.public_views()):
            if view == "problems" and damage:
                continue  # It differs by the damage that was named above.
            stored, derived = _fingerprints(db, view), _fingerprints(expected, view)
            for session_id in sorted({session for session, _ in stored.items() ^ derived.items()}):
                whose = f" of session {session_id}" if session_id else ""
                yield f"the {_DISPLAY_NAMES.get(view, view)}{whose} differ from the archive; {_REBUILD}"


def _fingerprints(db: sqlite3.Connection, view: str) -> Counter[str]:
    """Return a number for each session that changes with any value in its rows, but not with their order."""
    rows = db.execute(f"SELECT * FROM {view}")
    names = [name for name, *_ in rows.description]
    session_column = names.index("session_id") if "session_id" in names else None
    fingerprints: Counter[str] = Counter()
    for row in rows:
        session_id = "" if session_column is None else row[session_column] or ""
        fingerprints[session_id] += hash(tuple(map(_comparable, row) if float in map(type, row) else row))
    return fingerprints


def _comparable(value: object) -> object:
    """Round a float, because the last digits of a sum depend on the order of its terms."""
    return round(value * 2**24, 0) if type(value) is float else value
