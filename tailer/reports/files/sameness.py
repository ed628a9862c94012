"""Tell which paths are one file of a project: those that are the same from the top of their worktrees."""

import sqlite3
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from tailer.derive import whereabouts
from tailer.sources.checkouts import Checkout, best, listed_project, nearest
from tailer.sources.projects import comparable, inner_path, parent_of, with_parents
from tailer.store.archive import checkouts
from tailer.store.archive.projects import project_folders
from tailer.system import fold_case


class ProjectFile(NamedTuple):
    project: str  # Its name in `[projects]`, or else its identity.
    inner_path: str
    is_certain: bool  # Git or `[projects]` says so.


class ProjectFiles:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._entries = db, project_folders(db)
        self._known_at = cache(partial(checkouts.known_at, db))

    def as_edited(self, path: str, session_id: str | None) -> ProjectFile:
        """Return the file that a path was when a session edited it."""
        session, place = whereabouts.of_session(self._db, session_id), whereabouts.place_of(self._db, session_id)

        def look_up(folder: str) -> Checkout | None:
            own = place if place and inner_path(folder, place.top) is not None else None
            return best(own, nearest(self._known_at, folder))

        before_move = session.moved_from and inner_path(path, session.moved_from)
        if before_move and session.cwd and not look_up(parent_of(path)):
            path = session.cwd + before_move
        return self._in_checkout(path, session.locate(parent_of(path), {}, look_up))

    def on_disk(self, path: str) -> set[ProjectFile]:
        """Return the files that a path can be now. Outside a repository, any folder above it may be a project."""
        from tailer.reports.coverage import matcher_for

        checkout = matcher_for(self._db, []).locate(parent_of(path))
        if checkout.is_from_git or checkout.top != checkout.main:
            return {self._in_checkout(path, checkout)}
        return {self._in_checkout(path, Checkout(folder, folder)) for folder in with_parents(parent_of(path))}

    def _in_checkout(self, path: str, checkout: Checkout) -> ProjectFile:
        listed = listed_project(parent_of(path), checkout, self._entries)
        inner = fold_case(inner_path(path, checkout.top) or path)
        return ProjectFile(comparable(listed or checkout.identity), inner, bool(listed) or checkout.is_from_git)


def best_of(at_one_path: Iterable[ProjectFile]) -> ProjectFile:
    """Return the file that a path is, for the sessions that only know it from the plain folder around it."""
    return min(at_one_path, key=lambda file: (not file.is_certain, len(file.inner_path), file.project))
