"""Look up which repositories the sessions' folders lie in, and archive that while the folders exist."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import cast

from tailer.config import Settings
from tailer.derive import whereabouts
from tailer.derive.refresh import places, refreshing
from tailer.derive.rows import Candidate, Rows
from tailer.derive.whereabouts import Whereabouts
from tailer.sources.checkouts import Checkout, Sighting, known_folders, nearest
from tailer.sources.folders import is_folder, real_path
from tailer.sources.git import GitReader
from tailer.sources.layout import printable
from tailer.sources.matcher import is_one_path
from tailer.sources.patterns import Patterns
from tailer.store.archive import checkouts, excluded, redactions

LOOK_AGAIN_AFTER = 60  # Seconds. A session may run `git init`, or add a remote.

_OUTSIDE_GIT = """
    SELECT value, main, session_id FROM places CROSS JOIN threads ON id = places.thread_id
    CROSS JOIN attributes ON attributes.thread_id = id AND name = 'cwd'
    WHERE coalesce(repository, git_id) IS NULL AND session_id IS NOT NULL
"""


class Repositories:
    """The caller owns the transactions."""

    def __init__(self, db: sqlite3.Connection, settings: Settings) -> None:
        self._db = db
        self._patterns = [*(settings.exclude or ()), *((settings.team and settings.team.exclude) or ())]
        self._exclusions = Patterns(self._patterns, settings.project_folders)
        self._forget_what_was_seen()

    def catch_up(self) -> None:
        """Take note of what has changed on the disk while no writer ran."""
        git = GitReader()
        self._look_up_exclusions(git)
        # An older tailer has stored these sessions, or a disk was not there.
        checkout_of = cache(git.checkout_of)
        rows = self._db.execute(_OUTSIDE_GIT).fetchall()
        self._look_up((session_id for cwd, main, session_id in rows if checkout_of(cwd) or checkout_of(main)), git)
        self._check_names()

    def look_up_sessions_of(self, batch: Iterable[Rows]) -> None:
        candidates = (row for rows in batch for row in cast(list[Candidate], rows.by_type.get(Candidate, [])))
        self._look_up(filter(None, {row.thread.session_id for row in candidates}), GitReader())

    def _look_up_exclusions(self, git: GitReader) -> None:
        stored, wanted = excluded.checkouts_by_path(self._db), {}
        for path in _paths_among(self._patterns):
            found = stored.get(printable(path), set())
            if now := git.checkout_of(path):
                is_gone = not is_folder(path)  # Then `now` is only a repository around it.
                found = {now} | {each for each in found if is_gone or each.is_same_repository(now)}
            wanted[printable(path)] = found
        excluded.set_checkouts(self._db, wanted, redactions.mask(self._db))

    def _check_names(self) -> None:
        """Keep a clone that is gone or excluded from naming a project that has a better one."""
        clones = defaultdict(list)
        for identity, main, can_name in self._db.execute("SELECT DISTINCT identity, main, can_name FROM places"):
            clones[identity].append((main, bool(can_name)))
        changed: set[str] = set()
        for stored in (each for identity, each in clones.items() if identity and len(each) > 1):
            exists = {main: is_folder(main) for main, _ in stored}
            allowed = {main: exists[main] and not self._is_excluded(main) for main in exists}
            now = allowed if any(allowed.values()) else exists
            for main, can_name in stored if any(now.values()) else ():
                if can_name != now[main]:
                    changed |= checkouts.set_can_name(self._db, main, now[main])
        _regroup(self._db, changed)

    def _is_excluded(self, main: str) -> bool:
        return bool(self._patterns) and self._exclusions.covers_project(main)

    def _look_up(self, session_ids: Iterable[str], git: GitReader) -> None:
        if time.monotonic() > self._seen_since + LOOK_AGAIN_AFTER:
            self._forget_what_was_seen()
        if sightings := [each for session_id in session_ids for each in self._sightings(session_id, git)]:
            db, mask = self._db, redactions.mask(self._db)
            added = checkouts.add(db, sightings, mask)
            _regroup(db, added | checkouts.follow_remotes(db, (each.checkout for each in sightings), mask))

    def _sightings(self, session_id: str, git: GitReader) -> list[Sighting]:
        """Return what the disk says about each folder that the session's place depends on."""
        found = whereabouts.of_session(self._db, session_id)._replace(started_at=None, ended_at=None)
        if self._seen.get(session_id) == found:
            return []
        self._seen[session_id] = found
        sightings = []

        def read(folder: str) -> Checkout | None:
            if checkout := git.checkout_of(folder):
                can_name = not self._is_excluded(checkout.main)
                sightings.append(Sighting(session_id, folder, checkout._replace(can_name=can_name)))
            return checkout

        for folder in found.folders:
            found.locate(folder, {}, read)
        return sightings

    def _forget_what_was_seen(self) -> None:
        self._seen: dict[str, Whereabouts] = {}
        self._seen_since = time.monotonic()


def learn_exclusions(db: sqlite3.Connection, patterns: Iterable[str], sightings: Iterable[Sighting]) -> None:
    """Take from another archive which repositories lay at the excluded paths. This machine may never have had them."""
    theirs = {known.top: known for known in known_folders((each.checkout for each in sightings), worktree=None)}
    by_path = excluded.checkouts_by_path(db)
    for path in map(printable, _paths_among(patterns)):
        if not is_folder(path) and (checkout := nearest(theirs.get, path)):
            by_path.setdefault(path, set()).add(checkout)
    excluded.set_checkouts(db, by_path, redactions.mask(db))


def add_imported(db: sqlite3.Connection, sightings: Iterable[Sighting]) -> None:
    _regroup(db, checkouts.add(db, sightings, redactions.mask(db)))


def _paths_among(patterns: Iterable[str]) -> set[str]:
    return {real_path(pattern) for pattern in patterns if is_one_path(pattern)}


def _regroup(db: sqlite3.Connection, session_ids: Collection[str]) -> None:
    if session_ids:
        with refreshing(db):
            places.log_sessions(db, session_ids)
