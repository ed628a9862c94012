"""Decide which files on disk are still to be read, and which stay out because they were forgotten or pruned."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tailer.sources.beside import FoldersBeside
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import Root, is_transcript, session_in_name, transcript_of_sidecar
from tailer.sources.scan import FoundFile, Scan
from tailer.store.archive import catalog, forgotten, pruned
from tailer.store.archive.catalog import KnownFile

PIECE = 2**20  # Bytes.


class Differences(NamedTuple):
    new: list[FoundFile]
    changed: dict[FoundFile, KnownFile]
    new_sources: dict[int, str]  # The label that its root has now, by the file's id.
    not_found: dict[str, KnownFile]  # By path. Those that still exist are excluded, or under another root.


class NewFiles(NamedTuple):
    to_read: list[FoundFile]
    still_pruned: list[FoundFile]
    resumed: set[str]  # The pruned sessions that come back. All their files are to be read.
    last_written: dict[str, FoundFile]  # The latest file of each forgotten session that has one here.


class UnreadFile(NamedTuple):
    found: FoundFile
    known: KnownFile | None

    @property
    def start(self) -> int:
        """The offset where its unread bytes begin. A file that has changed but has not grown is read again."""
        return self.known.size if self.known and self.known.size < self.found.size else 0


class Survey(NamedTuple):
    unread: list[UnreadFile]
    still_pruned: list[FoundFile]
    last_written: dict[str, FoundFile]  # As in `NewFiles`.


def sort_out(db: sqlite3.Connection, new: Collection[FoundFile], exclusions: Exclusions) -> NewFiles:
    """Decide about files under a root that the catalog lacks."""
    if not new or not (forgotten.has_any(db) or pruned.has_any(db)):
        return NewFiles(exclusions.without_excluded(new), still_pruned=[], resumed=set(), last_written={})
    others, of_pruned, changed_transcripts = [], {}, []
    last_written: dict[str, FoundFile] = {}
    for found in new:
        pruned_with = pruned.session_of(db, found)
        session_id = pruned_with or session_of(found)
        if forgotten.keeps_out(db, found.name, session_id):
            if session_id and found.modified_ns >= last_written.get(session_id, found).modified_ns:
                last_written[session_id] = found
        elif session_id and pruned.has_session(db, session_id):
            of_pruned[found] = session_id
            if is_transcript(found.name) and not pruned_with:
                changed_transcripts.append(found)
        elif session_id or found.size:  # An empty file that names no session waits: it may become a forgotten one's.
            others.append(found)

    to_read = exclusions.without_excluded(others)
    changed_transcripts = exclusions.without_excluded(changed_transcripts)
    resumed = {of_pruned[found] for found in changed_transcripts}
    resumed |= _pruned_sessions_needed_by(db, [*to_read, *changed_transcripts])
    to_read += exclusions.without_excluded(found for found, session_id in of_pruned.items() if session_id in resumed)
    still_pruned = [found for found, session_id in of_pruned.items() if session_id not in resumed]
    return NewFiles(to_read, still_pruned, resumed, last_written)


def may_read_beside(db: sqlite3.Connection, session_id: str, exclusions: Exclusions) -> bool:
    """Return whether a session's files beside `projects/` are to be read. Its transcript has to allow that."""
    return any(exclusions.surely_allows(each.path, each.name) for each in catalog.main_transcripts(db, session_id))


def known_roots(db: sqlite3.Connection) -> set[Path]:
    """Return the roots that the database was filled from. The last `sync` may have had an unusual one."""
    return catalog.last_roots(db) | catalog.roots_of_files(db)


def compare(db: sqlite3.Connection, files: Iterable[FoundFile]) -> Differences:
    """Compare what a scan found with the catalog, by `stat` alone."""
    differences = Differences(new=[], changed={}, new_sources={}, not_found=catalog.all_known(db))
    for found in files:
        known = differences.not_found.pop(found.path, None)
        if not known:
            differences.new.append(found)
            continue
        if found.stat_signature != known.stat_signature:
            differences.changed[found] = known
        if found.source and found.source != known.source:
            differences.new_sources[known.id] = found.source
    return differences


def _differing(db: sqlite3.Connection, files: Iterable[FoundFile]) -> list[UnreadFile]:
    """Return the new and the changed files. One that only has a new owner or mode has no unread bytes."""
    differences = compare(db, files)
    changed = (UnreadFile(found, known) for found, known in differences.changed.items() if _was_written(found, known))
    return [*(UnreadFile(found, None) for found in differences.new), *changed]


def _was_written(found: FoundFile, known: KnownFile) -> bool:
    if known.stat_signature:  # It has the time in nanoseconds.
        return not found.has_size_and_time_of(known.stat_signature)
    return (found.size, found.modified) != (known.size, known.modified)


def differing_beside(db: sqlite3.Connection, roots: Iterable[Path]) -> list[UnreadFile]:
    """Return the files beside these roots that are new or have changed, whether or not they may be read."""
    return _differing(db, FoldersBeside(list(map(Root, roots))).everything())


def survey(db: sqlite3.Connection, roots: Iterable[Path], exclusions: Exclusions) -> Survey:
    """Find the files under these roots that are still to be read."""
    files = _differing(db, Scan(list(map(Root, roots)), exclusions.names_folder).everything())
    new = [file.found for file in files if not file.known]
    changed = [file.found for file in files if file.known]
    new_files = sort_out(db, new, exclusions)
    to_read = {*new_files.to_read, *exclusions.without_excluded(changed)}
    unread = [file for file in files if file.found in to_read]
    return Survey(unread, new_files.still_pruned, new_files.last_written)


def written_since_forgotten(db: sqlite3.Connection, last_written: dict[str, FoundFile]) -> list[str]:
    """Return the forgotten sessions in which someone went on working. That work is not stored."""
    times = forgotten.sessions(db) if last_written else {}
    known = {session_id: ns for session_id, ns in times.items() if ns and session_id in last_written}
    return sorted(session_id for session_id, ns in known.items() if last_written[session_id].modified_ns > ns)


def session_of(found: FoundFile) -> str | None:
    """Return the session of a file under a root. Of a subagent of Claude Code 2.0, only the lines tell it."""
    if session_id := session_in_name(found.name):
        return session_id
    from tailer.transcript.references import session_ids_in  # `status` starts faster without this.

    pieces = whole_lines(transcript_of_sidecar(found.path))
    return next((session_id for piece in pieces for session_id in session_ids_in(piece)), None)


def whole_lines(path: str, start: int = 0) -> Iterator[bytes]:
    """Yield a file's bytes in pieces that end with a line. An unreadable file has none."""
    from tailer.sources.reader import open_file  # `status` starts faster without this.

    with suppress(OSError), open_file(path) as stream:
        stream.seek(start)
        while piece := stream.read(PIECE):
            yield piece + stream.readline(PIECE)


def _pruned_sessions_needed_by(db: sqlite3.Connection, files: Collection[FoundFile]) -> set[str]:
    """Return the pruned sessions whose saved outputs or attachments these transcripts point to, as a fork does."""
    if not files or not pruned.has_any(db):
        return set()
    from tailer.transcript.references import pointers_in

    pieces = (piece for found in files if is_transcript(found.name) for piece in whole_lines(found.path))
    named = {pointer.session_id for piece in pieces for pointer in pointers_in(piece)}
    return {session_id for session_id in named if pruned.has_session(db, session_id)}
