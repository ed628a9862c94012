"""Decide what `forget` erases, and what stands in its way."""

import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tailer.config import Settings
from tailer.errors import TailerError
from tailer.reports.names import all_session_ids, find_session_id
from tailer.reports.projects import all_projects, find_project, larger_projects, no_such_project
from tailer.sources.layout import printable, transcript_of_sidecar
from tailer.store.archive import catalog
from tailer.store.archive.catalog import ArchivedFile
from tailer.upkeep import shared_files
from tailer.upkeep.forget import age, copies
from tailer.upkeep.forget.disk import Disk, look_at_disk, references_in, unarchived
from tailer.upkeep.selection import Conditions, Unarchived, select


class Request(NamedTuple):
    """What the user asked for. A session has to meet all the conditions that are given."""

    sessions: Collection[str] = ()  # As they were typed.
    project: str | None = None
    idle_since: datetime | None = None  # With this, the sessions are pruned.
    confirmed: Collection[str] | None = None  # The ids that the user agreed to. Others may match by now.


@dataclass(frozen=True)
class Plan:
    is_pruning: bool
    sessions: dict[str, list[ArchivedFile]]  # Each with the files that go.
    shared: Mapping[ArchivedFile, str] = field(default_factory=dict)  # The files that stay, each with its owner then.
    folders: Collection[str] = ()  # Where they worked, if a project was given.
    # When pruning:
    of_unknown_age: Mapping[str, str] = field(default_factory=dict)  # These stay. Each has the reason.
    with_lines_of_others: Collection[str] = ()  # These stay too: see `age.Judgement`.
    # When forgetting by name:
    unarchived_names: Collection[str] = ()  # The sessions' files that are unread or pruned.
    losing_lines: Collection[str] = ()  # Other sessions that have records only in the files that go.
    holding_copies: Collection[str] = ()  # Other sessions that keep some of the text.
    unfinished_imports: Collection[str] = ()  # The databases from which more sessions with the text may come.


def plan(db: sqlite3.Connection, settings: Settings, request: Request) -> Plan:
    disk = look_at_disk(db, settings)
    if request.idle_since:
        return _plan_by_age(db, request, request.idle_since, disk)
    return _plan_by_name(db, request, disk)


def _plan_by_age(db: sqlite3.Connection, request: Request, idle_since: datetime, disk: Disk) -> Plan:
    # What is not stored cannot be pruned. It only keeps its id or its project from counting as mistyped.
    has_names = bool(request.sessions) or request.project is not None
    chosen = _choose(db, request, unarchived(db, disk) if has_names else {})
    stored_ids = all_session_ids(db).union(catalog.session_ids(db))
    stored = {session_id: files for session_id, files in chosen.items() if session_id in stored_ids}
    judgement = age.judge(db, stored, idle_since, disk)
    heirs = shared_files.heirs(db, judgement.old, references_in(disk.unread)) if judgement.old else {}
    return Plan(
        is_pruning=True,
        sessions=_without(judgement.old, heirs),
        shared=heirs,
        folders=_folders(db, request, judgement.old, {}),
        of_unknown_age=judgement.of_unknown_age,
        with_lines_of_others=judgement.with_lines_of_others,
    )


def _plan_by_name(db: sqlite3.Connection, request: Request, disk: Disk) -> Plan:
    if request.project is not None and disk.unfinished_imports:
        raise TailerError(
            f"nothing was erased: the import of {printable(min(disk.unfinished_imports.values()))} is unfinished, "
            "so it is not known which of its sessions belong to the project. "
            "First run `tailer import` again, or `tailer sync` for the backup folder"
        )
    more = unarchived(db, disk)
    chosen = _choose(db, request, more)
    if not chosen:
        return Plan(is_pruning=False, sessions={})
    _add_files_without_session(db, chosen, disk)
    files = [file for own in chosen.values() for file in own]
    in_unread = references_in(disk.unread)
    shared = _owned_by_others(db, chosen, files) | shared_files.heirs(db, chosen, in_unread)
    # A plan is the work of all its sessions. A saved output or an attachment is this one's text, as a copy is.
    with_attachments = {owner for file, owner in shared.items() if file.kind.is_attachment}
    with_records = copies.holders(db, chosen.keys(), references_in(disk.pruned) | in_unread)
    return Plan(
        is_pruning=False,
        sessions=_without(chosen, shared),
        shared=shared,
        folders=_folders(db, request, chosen, more),
        unarchived_names=[name for session_id in chosen.keys() & more.keys() for name in more[session_id].names],
        losing_lines=sorted(copies.losers(db, chosen.keys(), files)),
        holding_copies=sorted(with_records | with_attachments),
        unfinished_imports=sorted({path for each, path in disk.unfinished_imports.items() if each not in chosen}),
    )


def _choose(db: sqlite3.Connection, request: Request, more: Mapping[str, Unarchived]) -> dict[str, list[ArchivedFile]]:
    session_ids = request.confirmed
    if session_ids is None and request.sessions:
        session_ids = {find_session_id(db, name, more_ids=more.keys()) for name in request.sessions}
    if request.project is None:
        return select(db, Conditions(session_ids), more)
    more_projects = {each.project for each in more.values() if each.project}
    matcher = find_project(db, request.project, more_projects)
    if larger := larger_projects(db, matcher):
        raise TailerError(
            f"nothing was erased: {request.project} is one folder of the project {min(larger)}. "
            "Give that to erase all of it, or else name the sessions"
        )
    of_project = select(db, Conditions(project=matcher), more)
    if not of_project:
        raise TailerError(no_such_project(request.project, sorted({*all_projects(db), *more_projects})))
    return {each: files for each, files in of_project.items() if session_ids is None or each in session_ids}


def _folders(
    db: sqlite3.Connection, request: Request, session_ids: Collection[str], more: Mapping[str, Unarchived]
) -> list[str]:
    if request.project is None:
        return []
    cwds = {session_id: each.cwd for session_id, each in more.items()}
    cwds.update(db.execute("SELECT session_id, cwd FROM sessions WHERE cwd IS NOT NULL"))
    return sorted({cwd for session_id in session_ids if (cwd := cwds.get(session_id))})


def _add_files_without_session(db: sqlite3.Connection, chosen: dict[str, list[ArchivedFile]], disk: Disk) -> None:
    """Add the files of Claude Code 2.0's subagents, whose session the catalog learns only when they are read."""
    session_of = {file.found.name: session_id for session_id in chosen for file in disk.unread.get(session_id, ())}
    for file in catalog.files_without_session(db):
        session_id = session_of.get(transcript_of_sidecar(file.name))
        if session_id and file not in chosen[session_id]:
            chosen[session_id].append(file)


def _owned_by_others(
    db: sqlite3.Connection, session_ids: Collection[str], files: list[ArchivedFile]
) -> dict[ArchivedFile, str]:
    """Return the plans and attachments of these sessions that are another one's already, each with that session."""
    shared = shared_files.plans_of(db, files)
    shared += [file for session_id in session_ids for file in catalog.attachments_named_after(db, session_id)]
    return {file: file.session_id for file in shared if file.session_id and file.session_id not in session_ids}


def _without(
    sessions: dict[str, list[ArchivedFile]], shared: Collection[ArchivedFile]
) -> dict[str, list[ArchivedFile]]:
    return {session_id: [file for file in files if file not in shared] for session_id, files in sessions.items()}
