"""Let forgotten and pruned sessions in again. The next writer reads them, as far as they still exist anywhere."""

import sqlite3
from collections.abc import Collection, Mapping

from tailer.config import Settings
from tailer.config.remembered import exclusions_in_force
from tailer.derive import parser_settings, reparse
from tailer.errors import TailerError
from tailer.reports.names import only_match
from tailer.sources.scan import FoundFile
from tailer.store.archive import forgotten, pruned, scan, unread
from tailer.store.writer import Writer
from tailer.transcript import references

_TRANSCRIPTS = "SELECT g.id FROM generations AS g JOIN catalog AS f ON f.id = g.file_id WHERE f.kind = 'transcript'"


def kept_out(db: sqlite3.Connection, names: Collection[str]) -> set[str]:
    """Return the forgotten or pruned sessions that have these ids or id prefixes. Without names, return all."""
    session_ids = {*forgotten.sessions(db), *pruned.sessions(db)}
    return {_find(name, session_ids) for name in names} if names else session_ids


def latest_files_on_disk(db: sqlite3.Connection, settings: Settings) -> dict[str, FoundFile]:
    """Return the latest file of each forgotten or pruned session that still has one."""
    survey = unread.survey(db, unread.known_roots(db), exclusions_in_force(db, settings))
    oldest_first = sorted(survey.still_pruned, key=lambda found: found.modified_ns)
    of_pruned = {session_id: found for found in oldest_first if (session_id := unread.session_of(found))}
    return of_pruned | survey.last_written


def undo(writer: Writer, session_ids: Collection[str], decisions: Mapping[str, forgotten.Decision] = {}) -> None:
    """Let the sessions in again. `decisions` are another machine's, which keep their own times."""
    db = writer.db
    without_rows = _search_for_lines_of(db, forgotten.sessions(db).keys() & session_ids)
    with writer.transaction():
        forgotten.remove(db, session_ids)
        forgotten.decide(db, decisions)
        pruned.remove(db, session_ids)
        parser_settings.mark_stale(db, without_rows)
    reparse.parse_stale_now(db, writer.transaction, only=without_rows)


def _find(name: str, session_ids: Collection[str]) -> str:
    found = [name] if name in session_ids else sorted(each for each in session_ids if name and each.startswith(name))
    if not found:
        raise TailerError(f"no forgotten or pruned session has the id or id prefix {name!r}")
    return only_match(name, found)


def _search_for_lines_of(db: sqlite3.Connection, session_ids: set[str]) -> set[int]:
    """Return the generations with these sessions' lines. No row tells that of a forgotten session."""

    def has_lines(generation_id: int) -> bool:
        windows = scan.windows(db, generation_id, references.LONGEST, if_damaged=lambda _: None)
        return any(not session_ids.isdisjoint(references.session_ids_in(window.data)) for window in windows)

    return {each for (each,) in db.execute(_TRANSCRIPTS).fetchall() if has_lines(each)} if session_ids else set()
