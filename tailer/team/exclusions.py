"""Decide which sessions `[team] exclude` keeps on this machine."""

import os
import sqlite3
from collections.abc import Sequence
from functools import cache, cached_property

from tailer.archive import catalog
from tailer.derive.refresh.attributes import stored_folders
from tailer.rules.attributes import FOLDER_NAMES
from tailer.sources.exclusions import Paths
from tailer.sources.layout import project_folders
from tailer.transcript import projects
from tailer.transcript.masking import may_be_masked

_FOLDER_NAMES = f"""
    SELECT value FROM threads CROSS JOIN attributes ON thread_id = id AND name IN {FOLDER_NAMES}
    WHERE session_id = ? AND agent_id IS NULL
"""


class TeamExclusions:
    """Matches patterns as `exclude` does. A pattern may also be a name from `[projects]`, or a path's last part."""

    def __init__(self, db: sqlite3.Connection, patterns: Sequence[str]) -> None:
        self._db = db
        self._paths = Paths(patterns)
        self.spellings = sorted(self._paths.spellings)
        self.excludes = cache(self._excludes)

    def _excludes(self, session_id: str | None) -> bool:
        if not self.spellings:
            return False
        folders = [folder for (folder,) in self._db.execute(_FOLDER_NAMES, [session_id])]
        if any(map(self._excludes_path, folders)):
            return True
        if folders and not any(map(may_be_masked, folders)):
            return False
        # Its path is unknown, or a part was redacted before the session was read. Its folder's name is not masked.
        files = catalog.files_of_session(self._db, session_id or "")
        return any(map(self._folder_patterns.may_have_folder, project_folders(file.name for file in files)))

    @cached_property
    def _folder_patterns(self) -> Paths:
        """The patterns, each also as a path's last part, and those that `[projects]` gives for an excluded project."""
        last_parts = [f"*/{pattern}" for pattern in self.spellings if not os.path.isabs(pattern)]
        of_projects = [folder.pattern for folder in stored_folders(self._db) if self._excludes_path(folder.project)]
        return Paths([*self.spellings, *last_parts, *of_projects])

    def _excludes_path(self, path: str) -> bool:
        names = projects.last_part(path), projects.encoded(path)
        return self._paths.has(path) or any(
            projects.matches(name, pattern) for name in names for pattern in self.spellings
        )
