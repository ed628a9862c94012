"""Which sessions `[team] exclude` keeps on this machine."""

import os
import sqlite3
from collections.abc import Sequence
from functools import cache

from tailer.archive import catalog
from tailer.derive.facts import PLACES
from tailer.sources.exclusions import Paths
from tailer.transcript import projects
from tailer.transcript.masking import may_be_masked

_PLACES = f"""
    SELECT value FROM threads CROSS JOIN facts ON thread_id = id AND name IN {PLACES}
    WHERE session_id = ? AND agent_id IS NULL
"""


class TeamExclusions:
    """A pattern is as in `exclude`. It may also be a name from `[projects]`, or the last part that the team sees."""

    def __init__(self, db: sqlite3.Connection, patterns: Sequence[str]) -> None:
        self._db = db
        self._paths = Paths(patterns)
        self.spellings = sorted(self._paths.spellings)
        self.cover = cache(self._cover)

    def _cover(self, session_id: str | None) -> bool:
        if not self.spellings:
            return False
        places = [place for (place,) in self._db.execute(_PLACES, [session_id])]
        if any(map(self._cover_place, places)):
            return True
        if places and not any(map(may_be_masked, places)):
            return False
        files = catalog.files_of_session(self._db, session_id or "")
        return any(self._may_cover_folder(file.name.partition("/")[0]) for file in files)

    def _may_cover_folder(self, folder: str) -> bool:
        """For a session whose path is unknown, or has a part that was redacted before the session was read."""
        as_last_parts = Paths([f"*/{pattern}" for pattern in self.spellings if not os.path.isabs(pattern)])
        return self._paths.may_have_folder(folder) or as_last_parts.may_have_folder(folder)

    def _cover_place(self, place: str) -> bool:
        names = projects.last_part(place), projects.encoded(place)
        return self._paths.has(place) or any(
            projects.matches(name, pattern) for name in names for pattern in self.spellings
        )
