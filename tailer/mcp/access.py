"""Decide which sessions Claude may know of."""

import sqlite3
from typing import NamedTuple

from tailer.config import Arguments, remembered
from tailer.reports.coverage import excluded_sessions, matcher_for, sessions_in
from tailer.reports.names import all_session_ids
from tailer.sources.patterns import Patterns
from tailer.store.archive.excluded import known_checkouts


class Access(NamedTuple):
    arguments: Arguments
    folder: str | None  # The server answers for this folder's project, or with None for all projects.

    def sessions(self, db: sqlite3.Connection) -> set[str] | None:
        """Return the ids of the allowed sessions, or None if all are."""
        excluded = self.excluded(db)
        if self.folder is not None:
            return sessions_in(db, matcher_for(db, [self.folder])) - excluded
        return all_session_ids(db) - excluded if excluded else None

    def excluded(self, db: sqlite3.Connection) -> set[str]:
        """Return the excluded sessions. The config is read each time, so a new exclusion applies at once."""
        settings = remembered.completed(db, self.arguments.load_file())
        patterns = [*(settings.exclude or ()), *remembered.excluded_patterns(db)]
        return excluded_sessions(db, Patterns(patterns, settings.project_folders, known_checkouts(db)))
