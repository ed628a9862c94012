"""Find the session of each file beside `projects/`. A file waits until that session is known not to be excluded.

Such a file often appears before the lines that tell whose it is. A plan is named after a slug, which only those have.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from tailer.derive.rows import Candidate, Rows, SlugRow
from tailer.derive.session_files import owners_beside
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import printable, session_in_name, slug_of_plan
from tailer.sources.scan import FoundFile


class Owners:
    def __init__(self, db: sqlite3.Connection, exclusions: Exclusions) -> None:
        self._db, self._exclusions = db, exclusions
        self._waiting: defaultdict[str | None, set[str]] = defaultdict(set)  # Paths, by session id or by slug.
        self.to_check_again: set[str] = set()  # The paths that were waiting for lines which are now stored.

    def admit(self, files: Iterable[FoundFile]) -> dict[FoundFile, str]:
        """Return the files that may be read, each with its session. The others wait."""
        files = list(files)
        owners = owners_beside(self._db, files, self._exclusions)
        for found in files:
            if found not in owners:
                self._waiting[session_in_name(found.name) or slug_of_plan(printable(found.name))].add(found.path)
        return owners

    def note_stored(self, rows: Rows) -> None:
        """Release the files that wait for a session or a slug of these rows."""
        if self._waiting:
            candidates = cast(list[Candidate], rows.by_type.get(Candidate, []))
            slugs = cast(list[SlugRow], rows.by_type.get(SlugRow, []))
            for key in {row.thread.session_id for row in candidates} | {row.slug for row in slugs}:
                self.to_check_again |= self._waiting.pop(key, set())
