"""Refresh `places`, and the attribute `project`. `sources/checkouts.py` decides where a folder belongs.

A session's place can depend on what other sessions know, and a project's name on which of them is the latest.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from tailer.derive import whereabouts
from tailer.derive.whereabouts import Whereabouts
from tailer.sources.checkouts import Checkout, Lookup, Sighting, known_folders, listed_project, nearest
from tailer.sources.projects import ProjectFolder
from tailer.store.archive import checkouts, redactions
from tailer.store.archive.checkouts import COLUMNS
from tailer.store.archive.projects import project_folders, store_project_folders

_MOVED = """
    SELECT thread_id FROM changed_places
    UNION SELECT thread_id FROM changed_attributes
        WHERE name IN ('cwd', 'first_cwd', 'worktree_path', 'worktree_origin')
"""
_USED = """
    SELECT DISTINCT thread_id, identity, recency FROM changed_attributes CROSS JOIN places USING (thread_id)
    WHERE name IN ('started_at', 'ended_at')
"""
_LOOKED_BELOW = "SELECT thread_id FROM folder_lookups WHERE folder BETWEEN :top AND :top || char(0x10FFFF)"
_LATEST_FIRST = "SELECT main FROM places WHERE identity = ? ORDER BY can_name DESC, recency DESC, main DESC"
_REMOTE_OF = "SELECT min(repository) FROM places WHERE identity = ?"
_MAINS_OF = "SELECT DISTINCT main FROM places WHERE identity = ?"
_REMOTES_AT = """
    SELECT identity FROM places WHERE main = ? AND repository NOT NULL AND identity NOT NULL
    GROUP BY identity ORDER BY max(can_name) DESC, max(recency) DESC, identity
"""
_NAMED_OTHERWISE = """
    SELECT thread_id FROM places AS p WHERE identity = :identity
        AND :project IS NOT (SELECT value FROM attributes WHERE thread_id = p.thread_id AND name = 'project')
"""
# It comes from no single line, so it names no generation.
_SET_PROJECT = (
    "INSERT OR REPLACE INTO attributes (thread_id, name, from_generation_id, value) VALUES (?, 'project', 0, ?)"
)


class _Membership(NamedTuple):
    identity: str | None
    main: str


class _Session(NamedTuple):
    thread_id: int
    whereabouts: Whereabouts
    read: dict[str, Checkout]  # By folder.


def refresh(db: sqlite3.Connection) -> None:
    touched = _place_moved_sessions(db)
    to_rename = {each.identity for each in touched}
    for thread_id, identity, recency in db.execute(_USED).fetchall():
        if (new := whereabouts.of_thread(db, thread_id).recency) != recency:
            db.execute("UPDATE places SET recency = ? WHERE thread_id = ?", [new, thread_id])
            to_rename.add(identity)
    mains = {each.main for each in touched}
    mains |= {main for identity in to_rename for (main,) in db.execute(_MAINS_OF, [identity])}
    for main in mains:  # Whether it can name a project depends on who else uses it.
        to_rename.update(_identities_at(db, main))
    for identity in filter(None, to_rename):
        project = _name_of(db, identity)
        renamed = db.execute(_NAMED_OTHERWISE, {"identity": identity, "project": project}).fetchall()
        _set_project(db, [thread_id for (thread_id,) in renamed], project)


def set_project_folders(db: sqlite3.Connection, folders: Sequence[ProjectFolder]) -> None:
    """Store `[projects]` from the config. If it has changed, log every session, so that all of history follows."""
    if tuple(folders) != project_folders(db):
        store_project_folders(db, folders)
        db.execute("INSERT INTO changed_places SELECT thread_id FROM places")


def log_sessions(db: sqlite3.Connection, session_ids: Collection[str]) -> None:
    """Log that the stored checkouts of these sessions have changed."""
    threads = "SELECT id FROM threads WHERE session_id IN (SELECT value FROM json_each(?)) AND agent_id IS NULL"
    db.execute(f"INSERT INTO changed_places {threads}", [json.dumps(list(session_ids))])


def archive_inferred(db: sqlite3.Connection) -> None:
    """Let each session keep the repository that others have shown it. Call this before any of those are erased."""
    query = "SELECT DISTINCT session_id FROM folder_lookups CROSS JOIN threads ON id = thread_id"
    sightings = []
    for (session_id,) in db.execute(query).fetchall():
        place = whereabouts.place_of(db, session_id)
        if place and place.is_from_git:
            sightings.append(Sighting(session_id, whereabouts.of_session(db, session_id).folders[0], place))
    log_sessions(db, checkouts.add(db, sightings, redactions.mask(db)))


def _place_moved_sessions(db: sqlite3.Connection) -> list[_Membership]:
    """Place the sessions that have changed, and those that depend on them. Return what they have left and joined."""
    moved = {thread_id: _session(db, thread_id) for (thread_id,) in db.execute(_MOVED).fetchall()}
    if not moved:
        return []
    for top in _replace_known_folders(db, moved.values()):
        others = {thread_id for (thread_id,) in db.execute(_LOOKED_BELOW, {"top": top})} - moved.keys()
        moved |= {thread_id: _session(db, thread_id) for thread_id in others}
    known_at, entries = cache(partial(checkouts.known_at, db)), project_folders(db)
    touched = []
    for session in moved.values():
        touched += _unplace(db, session.thread_id)
        if session.whereabouts.cwd:
            touched.append(_place(db, session, known_at, entries))
    return touched


def _session(db: sqlite3.Connection, thread_id: int) -> _Session:
    (session_id,) = db.execute("SELECT session_id FROM threads WHERE id = ?", [thread_id]).fetchone()
    found = whereabouts.of_thread(db, thread_id)
    return _Session(thread_id, found, checkouts.of_session(db, session_id) if session_id and found.cwd else {})


def _replace_known_folders(db: sqlite3.Connection, sessions: Iterable[_Session]) -> list[str]:
    """Store what these sessions know, and return the folders at which another checkout is known now."""
    before: dict[str, Checkout | None] = {}
    for thread_id, found, read in sessions:
        rows = db.execute(f"SELECT {COLUMNS} FROM known_folders WHERE thread_id = ?", [thread_id])
        stored, wanted = set(map(checkouts.from_row, rows)), set(known_folders(read.values(), found.worktree))
        if stored != wanted:
            for top in {each.top for each in stored ^ wanted} - before.keys():
                before[top] = checkouts.known_at(db, top)
            db.execute("DELETE FROM known_folders WHERE thread_id = ?", [thread_id])
            db.executemany(
                f"INSERT INTO known_folders (thread_id, is_from_git, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)",
                [(thread_id, each.is_from_git, *each) for each in wanted],
            )
    return [top for top, checkout in before.items() if checkouts.known_at(db, top) != checkout]


def _unplace(db: sqlite3.Connection, thread_id: int) -> list[_Membership]:
    db.execute("DELETE FROM folder_lookups WHERE thread_id = ?", [thread_id])
    db.execute("DELETE FROM attributes WHERE thread_id = ? AND name = 'project'", [thread_id])
    db.execute("INSERT INTO changed_attributes VALUES (?, 'project')", [thread_id])
    rows = db.execute("DELETE FROM places WHERE thread_id = ? RETURNING identity, main", [thread_id])
    return list(map(_Membership._make, rows))


def _place(
    db: sqlite3.Connection, session: _Session, known_at: Lookup, entries: Sequence[ProjectFolder]
) -> _Membership:
    def infer(folder: str) -> Checkout | None:
        db.execute("INSERT OR IGNORE INTO folder_lookups VALUES (?, ?)", [session.thread_id, folder])
        return nearest(known_at, folder)

    cwd = session.whereabouts.folders[0]
    checkout = session.whereabouts.locate(cwd, session.read, infer)
    listed = listed_project(cwd, checkout, entries)
    identity = None if listed else checkout.identity
    db.execute(
        f"INSERT INTO places (thread_id, {COLUMNS}, identity, recency) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [session.thread_id, *checkout, identity, session.whereabouts.recency],
    )
    if listed:
        _set_project(db, [session.thread_id], listed)
    return _Membership(identity, checkout.main)


def _identities_at(db: sqlite3.Connection, main: str) -> list[str]:
    """Return the projects that have had this main worktree. The index gives each in one step, however many sessions."""
    identities = [""]
    query = "SELECT identity FROM places WHERE main = ? AND identity > ? ORDER BY identity LIMIT 1"
    while row := db.execute(query, [main, identities[-1]]).fetchone():
        identities.append(row[0])
    return identities[1:]


def _name_of(db: sqlite3.Connection, identity: str) -> str:
    """Return a project's path. If a repository with another remote has taken that over, return its own remote."""
    path = _path_of(db, identity)
    if _identities_at(db, path) == [identity]:
        return path
    (remote,) = db.execute(_REMOTE_OF, [identity]).fetchone()
    latest = next((each for (each,) in db.execute(_REMOTES_AT, [path]) if _path_of(db, each) == path), identity)
    return str(remote) if remote and latest != identity else path


def _path_of(db: sqlite3.Connection, identity: str) -> str:
    """Return the latest main worktree. One that another repository has used too comes last, to keep them apart."""
    mains: list[str] = []
    for (main,) in db.execute(_LATEST_FIRST, [identity]):
        if main not in mains:
            if _identities_at(db, main) == [identity]:
                return str(main)
            mains.append(main)
    return next(iter(mains), "")


def _set_project(db: sqlite3.Connection, thread_ids: Sequence[int], project: str) -> None:
    db.executemany(_SET_PROJECT, [(thread_id, project) for thread_id in thread_ids])
    db.executemany("INSERT INTO changed_attributes VALUES (?, 'project')", [(each,) for each in thread_ids])
