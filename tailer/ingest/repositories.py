"""Look up which repositories the sessions' folders lie in, and archive that while the folders exist."""

import sqlite3
import time
from collections.abc import Iterable
from functools import cache
from typing import cast

from tailer.config import Settings
from tailer.derive import whereabouts
from tailer.derive.refresh import places, refreshing
from tailer.derive.rows import Candidate, Rows
from tailer.derive.whereabouts import Whereabouts
from tailer.sources.checkouts import Checkout, Sighting
from tailer.sources.folders import real_path
from tailer.sources.git import GitReader
from tailer.sources.matcher import is_one_path
from tailer.store.archive import checkouts, redactions

LOOK_AGAIN_AFTER = 60  # Seconds. A session may run `git init`, or add a remote.

_OUTSIDE_GIT = """
    SELECT value, main, session_id FROM places CROSS JOIN threads ON id = places.thread_id
    CROSS JOIN attributes ON attributes.thread_id = id AND name = 'cwd'
    WHERE coalesce(repository, git_id) IS NULL AND session_id IS NOT NULL
"""


class Repositories:
    """The caller owns the transactions."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._forget_what_was_seen()

    def look_up_missing(self) -> None:
        """Look up the sessions that have no repository yet. An older tailer stored them, or a disk was not there."""
        checkout_of = cache(GitReader().checkout_of)
        rows = self._db.execute(_OUTSIDE_GIT).fetchall()
        self._look_up(session_id for cwd, main, session_id in rows if checkout_of(cwd) or checkout_of(main))

    def look_up_sessions_of(self, batch: Iterable[Rows]) -> None:
        candidates = (row for rows in batch for row in cast(list[Candidate], rows.by_type.get(Candidate, [])))
        self._look_up(filter(None, {row.thread.session_id for row in candidates}))

    def look_up_exclusions(self, settings: Settings) -> None:
        """Remember the excluded repositories, so that they stay out when they are moved."""
        patterns = [*(settings.exclude or ()), *((settings.team and settings.team.exclude) or ())]
        paths = {real_path(pattern) for pattern in patterns if is_one_path(pattern)}
        stored = checkouts.of_session(self._db, checkouts.OF_EXCLUSIONS)
        git = GitReader()
        wanted = {path: checkout for path in paths if (checkout := git.checkout_of(path) or stored.get(path))}
        if wanted != stored:
            checkouts.remove(self._db, [checkouts.OF_EXCLUSIONS])
            store(self._db, [Sighting(checkouts.OF_EXCLUSIONS, path, checkout) for path, checkout in wanted.items()])

    def _look_up(self, session_ids: Iterable[str]) -> None:
        if time.monotonic() > self._seen_since + LOOK_AGAIN_AFTER:
            self._forget_what_was_seen()
        git = GitReader()
        store(self._db, [sighting for session_id in session_ids for sighting in self._sightings(session_id, git)])

    def _sightings(self, session_id: str, git: GitReader) -> list[Sighting]:
        """Return what the disk says about each folder that the session's place depends on."""
        found = whereabouts.of_session(self._db, session_id)
        folders = found._replace(started_at=None, ended_at=None)
        if self._seen.get(session_id) == folders:
            return []
        self._seen[session_id] = folders
        sightings = []

        def read(folder: str) -> Checkout | None:
            if checkout := git.checkout_of(folder):
                sightings.append(Sighting(session_id, folder, checkout))
            return checkout

        for folder in found.folders:
            found.locate(folder, {}, read)
        return sightings

    def _forget_what_was_seen(self) -> None:
        self._seen: dict[str, Whereabouts] = {}
        self._seen_since = time.monotonic()


def store(db: sqlite3.Connection, sightings: list[Sighting]) -> None:
    """Archive the sightings, and let the projects follow."""
    if sightings and (changed := checkouts.add(db, sightings, redactions.mask(db))):
        with refreshing(db):
            places.log_sessions(db, changed)
