"""Decide what `forget` erases, and what stands in its way."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from tailer.archive import catalog, pruned, unread
from tailer.archive.catalog import ArchivedFile
from tailer.archive.unread import UnreadFile
from tailer.config import Settings
from tailer.derive.refresh.attributes import stored_folders
from tailer.derive.session_files import sessions_with_lines_in_files
from tailer.reports.names import find_session_id, spellings_of_project
from tailer.sources.exclusions import first_cwd_on_disk
from tailer.sources.layout import transcript_of_sidecar
from tailer.transcript import references
from tailer.transcript.projects import project_of
from tailer.transcript.references import References
from tailer.upkeep import shared_files
from tailer.upkeep.forget import age, copies
from tailer.upkeep.selection import Conditions, Unarchived, select


class Request(NamedTuple):
    """What the user asked for. A session has to meet all the conditions that are given."""

    sessions: Collection[str] = ()  # As they were typed.
    project: str | None = None
    idle_since: datetime | None = None  # With this, the sessions are pruned.
    confirmed: Collection[str] | None = None  # The ids that the user agreed to. Others may match by now.


class Plan(NamedTuple):
    is_pruning: bool
    sessions: dict[str, list[ArchivedFile]]  # Each with the files that go.
    shared: dict[ArchivedFile, str]  # The files that stay, each with a session that needs it.
    losing_lines: Collection[str] = ()  # Other sessions that have lines in the files that go.
    holding_copies: Collection[str] = ()  # Other sessions that keep some of the text.
    being_imported: Collection[str] = ()  # Other sessions that a stopped import has not finished. They may keep some.
    of_unknown_age: Collection[str] = ()  # They stay, because not all of their files are read.


def plan(db: sqlite3.Connection, settings: Settings, request: Request) -> Plan:
    unread_files = _unread_by_session(db, settings)
    if request.idle_since:
        return _plan_by_age(db, request, request.idle_since, unread_files)
    return _plan_by_name(db, request, unread_files)


def _plan_by_age(
    db: sqlite3.Connection, request: Request, idle_since: datetime, unread_files: Mapping[str, list[UnreadFile]]
) -> Plan:
    old, of_unknown_age = age.judge(db, _choose(db, request, unarchived={}), idle_since, unread_files)
    heirs = shared_files.heirs(db, old, _references(unread_files)) if old else {}
    return Plan(is_pruning=True, sessions=_without(old, heirs), shared=heirs, of_unknown_age=of_unknown_age)


def _plan_by_name(db: sqlite3.Connection, request: Request, unread_files: Mapping[str, list[UnreadFile]]) -> Plan:
    chosen = _choose(db, request, _unarchived(db, unread_files))
    if not chosen:
        return Plan(is_pruning=False, sessions={}, shared={})
    _add_files_without_session(db, chosen, unread_files)
    files = [file for own in chosen.values() for file in own]
    in_unread = _references(unread_files)
    shared = {file: owner for file, owner in shared_files.plans_of(db, files).items() if owner not in chosen}
    shared |= shared_files.heirs(db, chosen, in_unread)
    return Plan(
        is_pruning=False,
        sessions=_without(chosen, shared),
        shared=shared,
        losing_lines=sorted(sessions_with_lines_in_files(db, files) - chosen.keys()),
        holding_copies=sorted(copies.holders(db, chosen.keys(), in_unread)),
        being_imported=sorted(catalog.sessions_being_imported(db) - chosen.keys()),
    )


def _choose(
    db: sqlite3.Connection, request: Request, unarchived: Mapping[str, Unarchived]
) -> dict[str, list[ArchivedFile]]:
    session_ids = request.confirmed
    if session_ids is None and request.sessions:
        session_ids = {find_session_id(db, name, more_ids=unarchived.keys()) for name in request.sessions}
    more_projects = {each.project for each in unarchived.values() if each.project}
    project = None if request.project is None else spellings_of_project(db, request.project, more_projects)
    return select(db, Conditions(session_ids, project), unarchived)


def _unread_by_session(db: sqlite3.Connection, settings: Settings) -> dict[str, list[UnreadFile]]:
    by_session = defaultdict(list)
    # The last `sync` may have been given another root than the usual ones.
    for file in unread.survey(db, catalog.last_roots(db) | catalog.roots_of_files(db), settings.exclude).unread:
        if session_id := unread.session_of(file.found):
            by_session[session_id].append(file)
    return dict(by_session)


def _unarchived(db: sqlite3.Connection, unread_files: Mapping[str, list[UnreadFile]]) -> dict[str, Unarchived]:
    """Return the sessions that were pruned or have unread files. They too can be told to stay out."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    cwds: dict[str, str | None] = {}
    for file in pruned.files(db):
        names[file.session_id].append(file.name)
        cwds[file.session_id] = file.cwd
    for session_id, files in unread_files.items():
        names[session_id] += [file.found.name for file in files]
        # A subagent may work in another folder, and its file has a longer name than the main transcript.
        transcripts = sorted((file.found for file in files if file.is_transcript), key=lambda found: -len(found.name))
        cwds[session_id] = cwds.get(session_id) or (first_cwd_on_disk(transcripts[-1].path) if transcripts else None)
    folders = stored_folders(db)
    return {
        session_id: Unarchived(project=cwd and project_of(cwd, folders), cwd=cwd, names=names[session_id])
        for session_id, cwd in cwds.items()
    }


def _add_files_without_session(
    db: sqlite3.Connection, chosen: dict[str, list[ArchivedFile]], unread_files: Mapping[str, list[UnreadFile]]
) -> None:
    """Add the files of Claude Code 2.0's subagents, whose session the catalog learns only when they are read."""
    session_of = {file.found.name: session_id for session_id in chosen for file in unread_files.get(session_id, ())}
    for file in catalog.files_without_session(db):
        session_id = session_of.get(transcript_of_sidecar(file.name))
        if session_id and file not in chosen[session_id]:
            chosen[session_id].append(file)


def _references(unread_files: Mapping[str, list[UnreadFile]]) -> dict[str, References]:
    """Return what each session's unread lines refer to."""
    found = {session_id: References() for session_id in unread_files}
    for session_id, files in unread_files.items():
        for file in files:
            if file.is_transcript:
                for piece in unread.whole_lines(file.found.path, max(0, file.start - references.LONGEST)):
                    found[session_id].add(piece)
    return found


def _without(
    sessions: dict[str, list[ArchivedFile]], shared: Collection[ArchivedFile]
) -> dict[str, list[ArchivedFile]]:
    return {session_id: [file for file in files if file not in shared] for session_id, files in sessions.items()}
