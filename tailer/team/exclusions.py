"""Which sessions `[team] exclude` keeps on this machine."""

import os
import sqlite3
from collections.abc import Sequence
from functools import cache, cached_property

from tailer.archive import catalog
from tailer.derive.refresh.attributes import stored_folders
from tailer.rules.attributes import FOLDER_NAMES
from tailer.sources.exclusions import Paths
from tailer.transcript import projects
from tailer.transcript.masking import may_be_masked

_FOLDER_NAMES = f"""
    SELECT value FROM threads CROSS JOIN attributes ON thread_id = id AND name IN {FOLDER_NAMES}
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
        places = [place for (place,) in self._db.execute(_FOLDER_NAMES, [session_id])]
        if any(map(self._cover_place, places)):
            return True
        if places and not any(map(may_be_masked, places)):
            return False
        # Its path is unknown, or a part was redacted before the session was read. Its folder's name is not masked.
        files = catalog.files_of_session(self._db, session_id or "")
        return any(self._any_way_to_a_folder.may_have_folder(file.name.partition("/")[0]) for file in files)

    @cached_property
    def _any_way_to_a_folder(self) -> Paths:
        """The patterns, also as last parts, and those that `[projects]` gives for an excluded project."""
        last_parts = [f"*/{pattern}" for pattern in self.spellings if not os.path.isabs(pattern)]
        of_projects = [folder.pattern for folder in stored_folders(self._db) if self._cover_place(folder.project)]
        return Paths([*self.spellings, *last_parts, *of_projects])

    def _cover_place(self, place: str) -> bool:
        names = projects.last_part(place), projects.encoded(place)
        return self._paths.has(place) or any(
            projects.matches(name, pattern) for name in names for pattern in self.spellings
        )
