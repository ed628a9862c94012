"""Find the archived files that contain a text: in any generation, in any field, and however JSON escapes it."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TypedDict, cast

from tailer.derive.reread import node_at
from tailer.errors import TailerError
from tailer.reports.filters import Filters
from tailer.reports.search.snippets import snippet_around
from tailer.sources import escapes
from tailer.store.archive.scan import Finder, IfDamaged, Occurrence
from tailer.system.times import utc_text

SHORTEST, LONGEST = 3, 16 * 1024  # Bytes. A shorter text would match almost every line.
_GENERATIONS = """
    SELECT * FROM (
        SELECT g.id, f.modified, s.ended_at, f.session_id, f.agent_id, s.title, s.project, f.path, f.missing_since
        FROM generations AS g JOIN catalog AS f ON f.id = g.file_id LEFT JOIN sessions AS s USING (session_id))
    WHERE {conditions} ORDER BY id
"""


class FileWithText(TypedDict):
    session_id: str | None
    agent_id: str | None
    title: str | None
    project: str | None
    path: str
    missing_since: str | None
    matches: int
    first_at: str
    last_at: str
    snippet: str  # Of the first match.


COLUMNS = tuple(FileWithText.__annotations__)


def search_archive(db: sqlite3.Connection, text: str, filters: Filters, if_damaged: IfDamaged) -> list[FileWithText]:
    """Return one row for each file that contains the text. The file with the latest match comes first."""
    if not SHORTEST <= len(escapes.normalize(text.encode())) <= LONGEST:
        raise TailerError(f"give from {SHORTEST} to {LONGEST:,} bytes to look for; backslashes do not count")
    return files_containing(db, [text], filters, if_damaged)[text]


def files_containing(
    db: sqlite3.Connection, texts: Collection[str], filters: Filters, if_damaged: IfDamaged
) -> dict[str, list[FileWithText]]:
    """Return the rows of `search_archive` for each of several texts. The archive is read only once."""
    files: defaultdict[str, dict[str, FileWithText]] = defaultdict(dict)
    for generation, occurrence, time in _matches(db, Finder(texts), filters, if_damaged):
        by_path = files[occurrence.text]
        if generation["path"] not in by_path:
            by_path[generation["path"]] = _row_of_file(generation, occurrence, time)
        file = by_path[generation["path"]]
        file["matches"] += 1
        file["first_at"] = min(file["first_at"], time)
        file["last_at"] = max(file["last_at"], time)
    return {text: sorted(files[text].values(), key=lambda file: file["last_at"], reverse=True) for text in texts}


def _matches(
    db: sqlite3.Connection, finder: Finder, filters: Filters, if_damaged: IfDamaged
) -> Iterator[tuple[sqlite3.Row, Occurrence, str]]:
    """Yield each match that passes the filters, with its generation and its time."""
    parameters = filters.parameters()
    of_files = filters._replace(start_ms=None, stop_ms=None).conditions("", has_project=True)
    rows = db.execute(_GENERATIONS.format(conditions=" AND ".join(of_files) or "1"), parameters)
    generations = {row["id"]: row for row in rows}
    for generation_id, occurrence in finder.in_archive(db, generations, if_damaged):
        if _is_exact(occurrence):
            generation, node = generations[generation_id], node_at(db, generation_id, occurrence.offset)
            time = (node and node.timestamp) or _time_of_file(generation)
            if (parameters["start"] or "") <= time and (not parameters["stop"] or time < parameters["stop"]):
                yield generation, occurrence, time


def _row_of_file(generation: sqlite3.Row, first: Occurrence, time: str) -> FileWithText:
    row = dict(generation) | {"matches": 0, "first_at": time, "last_at": time, "snippet": _snippet(first)}
    return cast(FileWithText, {name: row[name] for name in COLUMNS})


def _time_of_file(generation: sqlite3.Row) -> str:
    """Return the time to use for a match in a side file, or in a line that has no time.

    Copying a file changes its modification time, so the result is never later than the end of the session.
    """
    modified = str(utc_text(1000 * (generation["modified"] or 0)))
    return min(modified, generation["ended_at"] or modified)


def _is_exact(occurrence: Occurrence) -> bool:
    """Tell whether the match is really the text, since the scan ignores backslashes.

    Without this check, "the" followed by an escaped line break would match "then".
    """
    text = occurrence.text.encode()
    if occurrence.spelling == text:
        return True
    reach = escapes.longest_spelling(0)
    around = occurrence.before[-reach:] + occurrence.spelling + occurrence.after[:reach]
    return any(text in level for level in escapes.levels(around.replace(b"\0", b"")))


def _snippet(occurrence: Occurrence) -> str:
    def readable(data: bytes) -> str:
        return escapes.unescaped(data.replace(b"\0", b"")).decode(errors="replace")

    whole = readable(occurrence.before + occurrence.spelling + occurrence.after)
    return snippet_around(whole, len(readable(occurrence.before)))
