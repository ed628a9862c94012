"""Look at what the rows do not tell: the files that are unread or pruned, and the imports that were stopped."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tailer.config import Settings, remembered
from tailer.reports.coverage import matcher_for
from tailer.sources.exclusions import first_cwd_on_disk
from tailer.sources.layout import is_of_subagent, is_transcript, printable
from tailer.store.archive import backup_files, catalog, forgotten, partial_imports, pruned, unread
from tailer.store.archive.unread import UnreadFile
from tailer.transcript import references
from tailer.transcript.references import References
from tailer.upkeep.selection import Unarchived

FilesBySession = Mapping[str, list[UnreadFile]]


class Disk(NamedTuple):
    """Each field is keyed by session id."""

    unread: FilesBySession
    pruned: FilesBySession
    unread_beside: Mapping[str, str]  # The path of one such file.
    unfinished_imports: Mapping[str, str]  # The path of the other database.

    def what_is_unread_of(self, session_id: str) -> str | None:
        if session_id in self.unfinished_imports:
            return f"the import of {printable(self.unfinished_imports[session_id])} is unfinished"
        if files := self.unread.get(session_id):
            return f"{printable(files[0].found.path)} is not fully read"
        if path := self.unread_beside.get(session_id):
            return f"{path} is not fully read"
        return None


def look_at_disk(db: sqlite3.Connection, settings: Settings) -> Disk:
    settings = remembered.completed(db, settings)
    exclusions = remembered.exclusions_in_force(db, settings)
    survey = unread.survey(db, unread.known_roots(db), exclusions)
    beside = catalog.unfinished_beside(db) if settings.files_beside_projects else {}
    return Disk(
        unread=_by_session(survey.unread),
        pruned=_by_session(UnreadFile(found, known=None) for found in survey.still_pruned),
        unread_beside={each: path for each, path in beside.items() if unread.may_read_beside(db, each, exclusions)},
        unfinished_imports=partial_imports.still_to_come(db),
    )


def references_in(files_by_session: FilesBySession) -> dict[str, References]:
    """Return what each session's unread lines refer to."""
    found = {session_id: References() for session_id in files_by_session}
    for session_id, files in files_by_session.items():
        for file in files:
            if is_transcript(file.found.name):
                for piece in unread.whole_lines(file.found.path, max(0, file.start - references.LONGEST)):
                    found[session_id].add(piece)
    return found


def unarchived(db: sqlite3.Connection, disk: Disk) -> dict[str, Unarchived]:
    """Return the sessions that were erased, have unread files, or are only in the backup folder."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    cwds: dict[str, str | None] = dict.fromkeys([*forgotten.sessions(db), *backup_files.sessions_left_out(db)])
    cwds |= pruned.folders_of_usage(db)
    for file in pruned.files(db):
        names[file.session_id].append(file.name)
        cwds[file.session_id] = file.cwd
    for session_id, files in disk.unread.items():
        names[session_id] += [file.found.name for file in files]
        cwds[session_id] = cwds.get(session_id) or _cwd_in(files)
    matcher = matcher_for(db, [])
    return {
        session_id: Unarchived(project=cwd and matcher.project_of(cwd), cwd=cwd, names=names[session_id])
        for session_id, cwd in cwds.items()
    }


def _cwd_in(files: list[UnreadFile]) -> str | None:
    """Return the folder of a session. The main transcript decides, since a subagent may work in another one."""
    transcripts = [file.found for file in files if is_transcript(file.found.name)]
    main_first = sorted(transcripts, key=lambda found: is_of_subagent(found.name))
    return first_cwd_on_disk(main_first[0].path) if main_first else None


def _by_session(files: Iterable[UnreadFile]) -> FilesBySession:
    by_session = defaultdict(list)
    for file in files:
        if session_id := unread.session_of(file.found):
            by_session[session_id].append(file)
    return dict(by_session)
