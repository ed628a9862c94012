"""Find sessions by words in their title, or by what came of them: a commit, a pull request or an edited file."""

import re
import sqlite3
import unicodedata
from functools import cache
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.reports.files.edits import sessions_that_edited
from tailer.reports.search.folding import fold

_HASH = re.compile(r"[0-9a-f]{4,64}")
_PULL_REQUEST = re.compile(
    r"""(?: (?:https?://)?[^/]+/(?P<in_address>.+?)/(?:-/)?(?:pull|merge_requests)/ | (?P<repository>[^\s\#]+)?\# )?
        (?P<number>[0-9]{1,15}) (?:[/?\#].*)?""",
    re.VERBOSE,
)


class Lookup(NamedTuple):
    """What a user typed about a session. A field that is None does not filter."""

    title: str | None = None
    commit: str | None = None
    pr: str | None = None
    file: str | None = None
    is_orphaned: bool = False  # Its folder is gone, and every other checkout of its repository.


def look_up(db: sqlite3.Connection, lookup: Lookup) -> list[str] | None:
    """Return the ids of the sessions that fit every field that is given, or None if none is given."""
    finders = [
        (lookup.title, _with_title),
        (lookup.commit, _with_commit),
        (lookup.pr, _with_pull_request),
        (lookup.file, sessions_that_edited),
    ]
    found = [find(db, typed) for typed, find in finders if typed is not None]
    if lookup.is_orphaned:
        found.append(_orphaned(db))
    return sorted(set.intersection(*found)) if found else None


def _orphaned(db: sqlite3.Connection) -> set[str]:
    """Return the sessions of whose repository no checkout is left."""
    from tailer.reports.coverage import working_folders
    from tailer.sources.folders import is_folder

    places = {each.session_id: each.checkout for each in working_folders(db) if each.project and each.checkout}
    exists = cache(is_folder)
    still_there = {place.identity for place in places.values() if exists(place.main) or exists(place.top)}
    return {session_id for session_id, place in places.items() if place.identity not in still_there}


def _with_title(db: sqlite3.Connection, text: str) -> set[str]:
    """Return the sessions whose title has all the words, or whose id begins with the text.

    This is not done in SQL, because SQLite knows the case of only the ASCII letters.
    """
    words = _caseless(text).replace('"', " ").split()
    found = set()
    for session_id, title in db.execute("SELECT session_id, title FROM sessions"):
        caseless_title = _caseless(title or "")
        if session_id.startswith(text) or all(word in caseless_title for word in words):
            found.add(session_id)
    return found


def _caseless(text: str) -> str:
    """Return the text without case and accents. Turkish has a small i without a dot, whose capital is the usual I."""
    return fold(unicodedata.normalize("NFKC", text).casefold()).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")


def _with_commit(db: sqlite3.Connection, typed: str) -> set[str]:
    """Return the sessions that made the commit. Git shortens hashes, so either one may be the longer."""
    sha = typed.strip().lower()
    if not _HASH.fullmatch(sha):
        raise TailerError(f"{typed!r} is not a commit's hash: give 4 to 64 hexadecimal digits")
    query = """
        SELECT session_id FROM commits
        WHERE session_id IS NOT NULL AND (sha LIKE :sha || '%' OR :sha LIKE sha || '%')"""
    return {session_id for (session_id,) in db.execute(query, {"sha": sha})}


def _with_pull_request(db: sqlite3.Connection, typed: str) -> set[str]:
    match = _PULL_REQUEST.fullmatch(typed.strip())
    if not match:
        raise TailerError(f"{typed!r} is not a pull request: give its number, owner/repository#number, or its address")
    ending = f"/{match['in_address'] or match['repository'] or ''}".lower().rstrip("/")
    query = "SELECT session_id, repository FROM pull_requests WHERE session_id IS NOT NULL AND number = ?"
    linked = db.execute(query, [int(match["number"])])
    return {session_id for session_id, name in linked if not name or f"/{name.lower()}".endswith(ending)}
