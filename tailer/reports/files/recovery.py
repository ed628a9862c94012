"""Get a file back as an edit left it. This collects the evidence, and `derive/rules/file_history.py` decides."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from tailer.derive import versions
from tailer.derive.reread import records_at
from tailer.derive.rows import LAST_LOCATION, Location
from tailer.derive.rules.file_history import Event, FileCopy, PossibleChange, content_after
from tailer.errors import TailerError
from tailer.reports.files.edits import EditedFile, absolute, path_of
from tailer.sources import kinds
from tailer.sources.projects import last_part
from tailer.store.archive import catalog, chunks, generations, redactions
from tailer.store.archive.catalog import ArchivedFile
from tailer.system.times import utc_text
from tailer.transcript.content import content_of
from tailer.transcript.edits import EDIT_TOOLS, Edit, backups_in, edit_of
from tailer.transcript.fields import Json, mapping

_HARMLESS_TOOLS = (
    *("Read", "Grep", "Glob", "LS", "WebFetch", "WebSearch", "ToolSearch", "AskUserQuestion"),
    *("EnterPlanMode", "ExitPlanMode", "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList"),
)
_THREADS = "SELECT id FROM threads WHERE session_id IS :session"
# Each query gives the times of one kind of possible change, as text or in milliseconds.
_NOTICED_BY_THE_CLIENT = f"""
    SELECT timestamp FROM node_rows WHERE thread_id IN ({_THREADS}) AND kind = 'attachment'
        AND instr(extra, '"edited_text_file"') AND instr(extra, :filename)
"""
# The client writes a cost snapshot when it exits. It does not notice what changes until it is resumed.
_EXITS = f"""
    SELECT (
        SELECT timestamp FROM node_rows
        WHERE generation_id = s.generation_id AND byte_offset < s.byte_offset AND timestamp IS NOT NULL
        ORDER BY byte_offset DESC LIMIT 1)
    FROM cost_snapshots AS s WHERE thread_id IN ({_THREADS})
"""
_SHELL_INPUTS = f"SELECT timestamp FROM node_rows WHERE thread_id IN ({_THREADS}) AND kind = 'shell_input'"
# After a compaction, the client no longer watches the files that Claude has read.
_COMPACTIONS = f"SELECT timestamp FROM node_rows WHERE thread_id IN ({_THREADS}) AND kind = 'compaction'"
_HOOKS = f"SELECT timestamp FROM hook_run_rows WHERE thread_id IN ({_THREADS})"
# The calls in one reply run one after another, so it is the time of the result that counts.
# An edit of this file often fails because the file has changed.
_CALLS = f"""
    SELECT coalesce(result.time_ms, c.time_ms)
    FROM tool_blocks AS c CROSS JOIN call_links AS link ON link.call_id = c.id
    LEFT JOIN tool_blocks AS result ON result.id = link.result_id
    WHERE c.thread_id IN ({_THREADS}) AND c.name NOT IN {_HARMLESS_TOOLS}
        AND (c.name NOT IN {EDIT_TOOLS} OR (result.outcome IS NOT 'ok' AND instr(c.subject, :filename)))
"""
_POSSIBLE_CHANGES = " UNION ".join([_NOTICED_BY_THE_CLIENT, _EXITS, _SHELL_INPUTS, _COMPACTIONS, _HOOKS, _CALLS])
_CHECKPOINTS = f"""
    SELECT generation_id, byte_offset FROM node_rows
    WHERE thread_id IN ({_THREADS}) AND type IN ('file-history-snapshot', 'file-history-delta')
"""
_FIRST_CWD = f"""
    SELECT value FROM attributes WHERE thread_id IN ({_THREADS}) AND name IN ('first_cwd', 'cwd') ORDER BY name DESC
"""


class _Dated(NamedTuple):
    timestamp: str
    location: Location  # This orders events that have the same time.
    event: Event
    edit_number: int | None = None


def recover(db: sqlite3.Connection, file: EditedFile, number: int, *, with_masks: bool = False) -> bytes:
    """Return the file as the edit with this number left it. If that is not known, name the nearest that is."""
    if not file.is_at_the_given_path:
        raise TailerError(f"Claude has made no edit to a file at that path; if you mean {file.path}, give that path")
    numbers = range(1, len(file.edits) + 1)
    if number not in numbers:
        raise TailerError(f"there is no edit {number} of {file.path}: the last one is {numbers[-1]}")
    history_of = cache(lambda path, session_id: _history(db, file._replace(path=path), session_id))

    def after(number: int) -> bytes | None:
        row = file.edits[number - 1]
        if row["is_by_shell"]:  # Its patch has neither the rest of the file nor the exact spaces.
            return None
        history = history_of(path_of(row), row["session_id"])
        events = [dated.event for dated in history]
        index = [dated.edit_number for dated in history].index(number)
        edit = events[index]
        assert isinstance(edit, Edit)
        return content_after(events[:index], edit, events[index + 1 :])

    if (content := after(number)) is not None:
        if not with_masks and redactions.with_declined(db).may_show_in(content):
            raise TailerError(
                f"{file.path} may have held a string that was redacted, and would have the mask in its place: "
                "to get it anyway, add --with-masks to `tailer edits`"
            )
        return content
    unknown = f"what {file.path} held after edit {number} is not known exactly"
    for other in sorted(numbers, key=lambda other: abs(other - number)):
        with suppress(chunks.DamagedArchive):
            if after(other) is not None:
                raise TailerError(f"{unknown}; the nearest edit for which it is known is {other}")
    raise TailerError(f"{unknown}; no other edit's content is known either")


def _history(db: sqlite3.Connection, file: EditedFile, session_id: str | None) -> list[_Dated]:
    """Return what one session shows about the file, in order of time."""
    parameters = {"session": session_id, "filename": last_part(file.path)}
    times = filter(None, (utc_text(time) for (time,) in db.execute(_POSSIBLE_CHANGES, parameters)))
    changes = [_Dated(time, LAST_LOCATION, PossibleChange()) for time in times]
    history = [*changes, *_edits(db, file, session_id), *_checkpoints(db, file, session_id)]
    return sorted(history, key=lambda dated: (dated.timestamp, dated.location))


def _edits(db: sqlite3.Connection, file: EditedFile, session_id: str | None) -> Iterator[_Dated]:
    """Yield the session's edits, read from the archive. Any other edit counts only as a change."""

    def is_readable(edit: sqlite3.Row) -> bool:
        return edit["session_id"] == session_id and not edit["is_by_shell"]

    # Each worktree has its own copy of the file.
    at_path = {number: edit for number, edit in enumerate(file.edits, 1) if path_of(edit) == file.path}
    own = filter(is_readable, at_path.values())
    records = records_at(db, [location for edit in own for location in _locations(edit)])
    for number, edit in at_path.items():
        call, result = _locations(edit)
        if not is_readable(edit):
            yield _Dated(edit["ended_at"], result, PossibleChange())
            continue
        yield _Dated(edit["ended_at"], result, _edit_of(edit, records[call], records[result]), number)
        if mapping(records[result].get("toolUseResult")).get("contentNotInModelContext"):
            # Claude has read only a part of the file, so the client was not watching it before or after the call.
            yield _Dated(edit["started_at"] or "", call, PossibleChange())
            yield _Dated(edit["ended_at"], LAST_LOCATION, PossibleChange())


def _locations(edit: sqlite3.Row) -> tuple[Location, Location]:
    """Return the locations of the call and of its result."""
    return (edit["generation_id"], edit["byte_offset"]), (edit["result_generation_id"], edit["result_byte_offset"])


def _edit_of(edit: sqlite3.Row, call: Json, result: Json) -> Edit:
    inputs = {each.get("id"): each.get("input") for each in content_of(call).calls if type(each.get("id")) is str}
    has_own_details = len(content_of(result).results) == 1  # Of several results, it is not known whose they are.
    details = mapping(result.get("toolUseResult")) if has_own_details else {}
    return edit_of(edit["name"], mapping(inputs.get(edit["tool_use_id"])), details)


def _checkpoints(db: sqlite3.Connection, file: EditedFile, session_id: str | None) -> Iterator[_Dated]:
    """Yield the file's copies in the session's checkpoints. A copy that is not in the archive tells nothing."""
    checkpoints = (each for each in catalog.files_of_session(db, session_id or "") if each.kind == kinds.CHECKPOINT)
    copies = {last_part(name): files for name, files in versions.copies_by_name(checkpoints).items()}
    if not copies:
        return
    copy_named = cache(lambda name: _certain_copy(db, copies[name]))
    (folder,) = db.execute(_FIRST_CWD, {"session": session_id}).fetchone() or [None]
    locations = [tuple(row) for row in db.execute(_CHECKPOINTS, {"session": session_id})]
    for location, record in records_at(db, locations).items():
        for backup in backups_in(record):
            if absolute(backup.path, folder) != file.path:
                continue
            if not backup.name:  # The file did not exist.
                yield _Dated(backup.timestamp, location, PossibleChange())
            elif backup.name in copies and (copy := copy_named(backup.name)) is not None:
                yield _Dated(backup.timestamp, location, copy)


def _certain_copy(db: sqlite3.Connection, files: list[ArchivedFile]) -> FileCopy | None:
    """Return a checkpoint's content. If it was rewritten, or two machines have another, either one may be meant."""
    choice = versions.choose(db, files)
    if not choice.diverged and len(generations.of_file(db, choice.best.file.id)) == 1:
        with suppress(chunks.DamagedArchive):
            return FileCopy(b"".join(chunks.content(db, choice.best.generation_id)))
    return None
