"""List the successful edits of one file, in all sessions and in all worktrees of its project."""

import json
import os
import posixpath
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import NamedTuple, TypedDict, cast

from tailer.errors import TailerError
from tailer.reports.files.sameness import ProjectFile, ProjectFiles, best_of
from tailer.sources.layout import printable, with_slashes
from tailer.sources.projects import is_absolute, last_part, plain
from tailer.system import fold_case

MOST_CANDIDATES = 20

_HAS_THE_ENDING = "substr(e.file_path, 1 + length(e.file_path) - length(:ending)) = :ending COLLATE NOCASE"
_CALLS = """
    edited_files AS e CROSS JOIN tool_blocks AS c ON c.id = e.call_id CROSS JOIN threads AS t ON t.id = c.thread_id
    CROSS JOIN node_rows AS asked ON asked.generation_id = c.generation_id AND asked.byte_offset = c.byte_offset"""
_CWD = "(SELECT cwd FROM contexts WHERE id = asked.context_id) AS cwd"
_EDITS = f"""
    SELECT
        e.call_id, e.file_path, {_CWD}, e.is_by_shell,
        c.tool_use_id, c.name, t.session_id, t.agent_id, e.lines_added, e.lines_removed,
        asked.timestamp AS started_at, coalesce(answered.timestamp, asked.timestamp, '') AS ended_at,
        c.generation_id, c.byte_offset,
        result.generation_id AS result_generation_id, result.byte_offset AS result_byte_offset,
        (SELECT is_rewound FROM positions AS p
         WHERE (p.thread_id, p.generation_id, p.byte_offset) = (t.id, c.generation_id, c.byte_offset)) AS is_rewound
    FROM {_CALLS}
    CROSS JOIN tool_blocks AS result ON result.id = e.result_id
    CROSS JOIN node_rows AS answered
        ON answered.generation_id = result.generation_id AND answered.byte_offset = result.byte_offset
    WHERE {_HAS_THE_ENDING} AND (e.is_by_shell OR result.outcome = 'ok')
"""
_EDITS_NOT_FAILED = f"""
    SELECT e.call_id, e.file_path, {_CWD}, t.session_id, '' AS ended_at, c.generation_id, c.byte_offset
    FROM {_CALLS} LEFT JOIN tool_blocks AS result ON result.id = e.result_id
    WHERE {_HAS_THE_ENDING} AND (e.is_by_shell OR coalesce(result.outcome, 'ok') = 'ok')
"""
_PROMPT = """
    SELECT coalesce(s.command, (SELECT text FROM searchable WHERE id = r.id))
    FROM turn_starts AS s CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE s.id = (SELECT start_id FROM turn_shares WHERE call_id = ?)
"""


_in_order = itemgetter("ended_at", "generation_id", "byte_offset", "call_id")


class _File(NamedTuple):
    edits: list[sqlite3.Row]  # Oldest first.
    given_path: str | None  # The whole path by which it was asked for.
    has_the_ending: bool


class EditedFile(NamedTuple):
    path: str  # One of those that it has had.
    edits: list[sqlite3.Row]  # Oldest first. An edit's number is its position here, from 1.
    is_at_the_given_path: bool  # Otherwise only the end of its path was given.


class ListedEdit(TypedDict):
    number: int
    tool_use_id: str
    file_path: str
    name: str  # The tool's.
    started_at: str | None
    session_id: str | None
    agent_id: str | None
    title: str | None  # The session's.
    prompt: str | None  # The one that it was made for.
    lines_added: int | None
    lines_removed: int | None


COLUMNS = tuple(ListedEdit.__annotations__)


class NoEdits(TailerError):
    pass


def find_file(db: sqlite3.Connection, name: str, session_ids: Collection[str] | None = None) -> EditedFile:
    """Return the file at this path, or else the only one whose path ends in it. Raise an error if there is not one.

    With `session_ids`, one of those sessions must have edited it.
    """

    def visible_paths(file: _File) -> list[str]:
        return [path_of(edit) for edit in file.edits if session_ids is None or edit["session_id"] in session_ids]

    files = list(filter(visible_paths, _files(db, _EDITS, name)))
    found = [file for file in files if file.given_path] or [file for file in files if file.has_the_ending]
    latest_paths = sorted(visible_paths(file)[-1] for file in found or files)
    if not found:
        hint = f"; files of that name: {_some(latest_paths)}" if files else ""
        raise NoEdits(f"Claude has made no edit to {name}{hint}")
    if len(found) > 1:
        raise TailerError(f"{name!r} matches {len(found)} files, so give more of its path: {_some(latest_paths)}")
    (file,) = found
    return EditedFile(file.given_path or latest_paths[0], file.edits, is_at_the_given_path=bool(file.given_path))


def sessions_that_edited(db: sqlite3.Connection, name: str) -> set[str]:
    """Return the sessions that edited the file at this path, or any file whose path ends in it.

    An edit without a result counts too, since the session may have been stopped just after it.
    """
    files = [file for file in _files(db, _EDITS_NOT_FAILED, name) if file.given_path or file.has_the_ending]
    return {edit["session_id"] for file in files for edit in file.edits if edit["session_id"]}


def list_edits(db: sqlite3.Connection, file: EditedFile) -> list[ListedEdit]:
    query = "SELECT session_id, title FROM sessions WHERE session_id IN (SELECT value FROM json_each(?))"
    titles = dict(db.execute(query, [json.dumps([edit["session_id"] for edit in file.edits])]).fetchall())
    rows = []
    for number, edit in enumerate(file.edits, 1):
        prompt = prompt_of(db, edit["call_id"])
        more = {"number": number, "file_path": path_of(edit), "title": titles.get(edit["session_id"]), "prompt": prompt}
        row = dict(edit) | more
        rows.append(cast(ListedEdit, {column: row[column] for column in COLUMNS}))
    return rows


def prompt_of(db: sqlite3.Connection, call_id: int) -> str | None:
    """Return the prompt that a call was made for."""
    return next((prompt for (prompt,) in db.execute(_PROMPT, [call_id])), None)


def path_of(edit: sqlite3.Row) -> str:
    return absolute(edit["file_path"], edit["cwd"])


def absolute(path: str, folder: str | None) -> str:
    """Return a path from a transcript in one spelling. A relative one starts from `folder`."""
    return normalized(path if is_absolute(path) or not folder else f"{folder}/{path}")


def normalized(path: str) -> str:
    return posixpath.normpath(plain(path))


def _exact_paths(name: str) -> list[str]:
    """Return the paths that a name stands for: as it is, from the current folder, and through symbolic links."""
    paths = [normalized(name)]
    with suppress(FileNotFoundError):  # The current folder may be lost together with the file.
        paths += [normalized(printable(path)) for path in (os.path.abspath(name), os.path.realpath(name))]
    return paths


def _by_path(db: sqlite3.Connection, query: str, paths: Sequence[str]) -> dict[str, list[sqlite3.Row]]:
    """Return the query's edits of each file that has the same name as one of the paths."""
    by_path = defaultdict(list)
    for filename in {fold_case(last_part(path)) for path in paths}:
        for edit in db.execute(query, {"ending": _ascii_ending(filename)}):
            path = path_of(edit)
            if fold_case(last_part(path)) == filename:
                by_path[path].append(edit)
    return by_path


def _files(db: sqlite3.Connection, query: str, name: str) -> list[_File]:
    """Group the query's edits into the files of projects, and compare each file with the name."""
    exact, project_files = _exact_paths(name), ProjectFiles(db)
    by_path, as_edited = _by_path(db, query, exact), cache(project_files.as_edited)
    by_file: defaultdict[ProjectFile, list[sqlite3.Row]] = defaultdict(list)
    latest_at: dict[str, ProjectFile] = {}
    for path, edits in by_path.items():
        files = [as_edited(_as_written(edit), edit["session_id"]) for edit in edits]
        likeliest = best_of(files)
        for edit, file in sorted(zip(edits, files, strict=True), key=lambda pair: _in_order(pair[0])):
            latest_at[path] = file if file.is_certain else likeliest
            by_file[latest_at[path]].append(edit)

    # A path can have held the files of several repositories. Claude may also have edited it only in other worktrees.
    given = {
        latest_at[path]: path for path in [each for each in exact if each in by_path][:1] or _among(by_path, exact)
    }
    if len(by_file) > len(given):
        whole_paths = [path for path in exact if is_absolute(path)]
        now = {file: path for path in whole_paths[::-1] for file in project_files.on_disk(path) if file in by_file}
        given = now if now and (not given or all(file.is_certain for file in now)) else given
    return [
        _File(sorted(edits, key=_in_order), given.get(file), bool(_ending_in(set(map(path_of, edits)), name)))
        for file, edits in by_file.items()
    ]


def _as_written(edit: sqlite3.Row) -> str:
    """Return an edit's path with its own system's separators, as the stored folders have them."""
    return path_of(edit).replace("/", "\\") if "\\" in (edit["cwd"] or "") else path_of(edit)


def _among(paths: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """Return the paths that equal a wanted one, as this system compares paths."""
    return sorted(path for path in paths if fold_case(path) in map(fold_case, wanted))


def _ending_in(paths: Iterable[str], name: str) -> list[str]:
    if with_slashes(name).startswith("./"):  # That names only the file in the current folder.
        return []
    return sorted(path for path in paths if fold_case(path).endswith(fold_case("/" + normalized(name))))


def _ascii_ending(filename: str) -> str:
    """Return what follows the last letter that may have an accent, which can be spelled in two ways."""
    return re.split(r"[^\0-\x7f]", filename)[-1]


def _some(paths: Sequence[str]) -> str:
    more = f", and {len(paths) - MOST_CANDIDATES:,} more" if paths[MOST_CANDIDATES:] else ""
    return ", ".join(paths[:MOST_CANDIDATES]) + more
