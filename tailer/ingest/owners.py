"""Find the session of each file beside `projects/`. A file waits until that session is known not to be excluded.

Such a file often appears before the lines that tell whose it is. A plan is named after a slug, which only those have.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import cast

from tailer.archive.unread import may_read_beside
from tailer.derive.session_files import sessions_with_slug
from tailer.parse.rows import Candidate, Rows, SlugRow
from tailer.sources.exclusions import Exclusions
from tailer.sources.layout import printable, role, slug_of_plan
from tailer.sources.scan import FoundFile


class Owners:
    def __init__(self, db: sqlite3.Connection, exclusions: Exclusions) -> None:
        self._db, self._exclusions = db, exclusions
        self._waiting: defaultdict[str | None, set[str]] = defaultdict(set)  # Paths, by session id or by slug.
        self.to_check_again: set[str] = set()  # The paths that were waiting for lines which are now stored.

    def admit(self, files: Iterable[FoundFile]) -> dict[FoundFile, str]:
        """Return the files that may be read, each with its session. The others wait."""
        may_read = cache(lambda session_id: may_read_beside(self._db, session_id, self._exclusions))
        with_slug = cache(lambda slug: sessions_with_slug(self._db, slug))
        owners = {}
        for found in files:
            name = printable(found.name)
            named, slug = role(name), slug_of_plan(name)
            session_id = named and named.session_id
            session_ids = [session_id] if session_id else with_slug(slug)
            if owner := next(filter(may_read, session_ids), None):
                owners[found] = owner
            else:
                self._waiting[session_id or slug].add(found.path)
        return owners

    def note_stored(self, rows: Rows) -> None:
        """Release the files that wait for a session or a slug of these rows."""
        if self._waiting:
            candidates = cast(list[Candidate], rows.by_type.get(Candidate, []))
            slugs = cast(list[SlugRow], rows.by_type.get(SlugRow, []))
            for key in {row.thread.session_id for row in candidates} | {row.slug for row in slugs}:
                self.to_check_again |= self._waiting.pop(key, set())
