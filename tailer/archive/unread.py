"""Decide which files on disk are still to be read, and which stay out because they were forgotten or pruned."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tailer.archive import catalog, forgotten, pruned
from tailer.archive.catalog import KnownFile
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import Root, is_beside, printable, role, session_in_name, transcript_of_sidecar
from tailer.sources.scan import FoundFile, Scan

PIECE = 2**20  # Bytes.


class NewFiles(NamedTuple):
    to_read: list[FoundFile]
    resumed: set[str]  # The pruned sessions that have a new or changed file. All their files are to be read.
    last_written: dict[str, int]  # For each forgotten session that has a file here, in nanoseconds since the epoch.


class UnreadFile(NamedTuple):
    found: FoundFile
    known: KnownFile | None

    @property
    def is_transcript(self) -> bool:
        named = role(printable(self.found.name))
        return named is not None and named.kind == "transcript"

    @property
    def start(self) -> int:
        """The offset where its unread bytes begin. A file that has become shorter is read again."""
        return self.known.size if self.known and self.known.size <= self.found.size else 0


class Survey(NamedTuple):
    unread: list[UnreadFile]
    last_written: dict[str, int]  # As in `NewFiles`.


def sort_out(db: sqlite3.Connection, new: Collection[FoundFile]) -> NewFiles:
    """Decide about files that the catalog lacks. Those beside `projects/` pass, since they wait for their session."""
    if not new or not (forgotten.has_any(db) or pruned.has_any(db)):
        return NewFiles(list(new), resumed=set(), last_written={})
    result = NewFiles([], resumed=set(), last_written={})
    unchanged = {}
    for found in new:
        if is_beside(found.name):
            result.to_read.append(found)
        elif pruned_with := pruned.session_of(db, found):
            unchanged[found] = pruned_with
        else:
            _sort_into(result, db, found)
    result.to_read.extend(found for found, session_id in unchanged.items() if session_id in result.resumed)
    return result


def survey(db: sqlite3.Connection, roots: Iterable[Path], exclude: Sequence[str]) -> Survey:
    """Compare the files under these roots with the catalog, as the next rescan will."""
    exclusions, known = Exclusions(exclude), catalog.all_known(db)
    new, changed = [], []
    for found in Scan(list(map(Root, roots)), exclusions.names_folder).everything():
        file = known.get(found.path)
        if not file:
            new.append(found)
        elif (found.size, found.modified) != (file.size, file.modified):
            changed.append(found)
    new_files = sort_out(db, new)
    wanted = exclusions.without_excluded([*new_files.to_read, *changed])
    return Survey([UnreadFile(found, known.get(found.path)) for found in wanted], new_files.last_written)


def written_since_forgotten(db: sqlite3.Connection, last_written: dict[str, int]) -> list[str]:
    """Return the forgotten sessions in which someone went on working. That work is not stored."""
    forgotten_ns = forgotten.sessions(db) if last_written else {}
    return sorted(session_id for session_id, ns in last_written.items() if ns > forgotten_ns.get(session_id, ns))


def session_of(found: FoundFile) -> str | None:
    """Return the session of a file under a root. Of a subagent of Claude Code 2.0, only the lines tell it."""
    if session_id := session_in_name(found.name):
        return session_id
    from tailer.transcript.references import session_ids_in

    pieces = whole_lines(transcript_of_sidecar(found.path))
    return next((session_id for piece in pieces for session_id in session_ids_in(piece)), None)


def whole_lines(path: str, start: int = 0) -> Iterator[bytes]:
    """Yield a file's bytes in pieces that end with a line. An unreadable file has none."""
    from tailer.sources.reader import open_file  # `status` starts faster without this.

    with suppress(OSError), open_file(path) as stream:
        stream.seek(start)
        while piece := stream.read(PIECE):
            yield piece + stream.readline(PIECE)


def _sort_into(result: NewFiles, db: sqlite3.Connection, found: FoundFile) -> None:
    session_id = session_of(found)
    if forgotten.keeps_out(db, found.name, session_id):
        if session_id:
            result.last_written[session_id] = max(found.modified_ns, result.last_written.get(session_id, 0))
    elif session_id or found.size:  # An empty file that names no session waits: it may become a forgotten one's.
        result.to_read.append(found)
        if session_id and pruned.has_session(db, session_id):
            result.resumed.add(session_id)
