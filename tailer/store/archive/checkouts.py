"""Store which checkouts the sessions' folders lay in. Once a folder is gone, nothing else tells."""

import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from tailer.sources.checkouts import Checkout, Sighting
from tailer.sources.matcher import Known

if TYPE_CHECKING:
    from tailer.sources.masking import Mask

OF_EXCLUSIONS = ""  # In place of a session's id.
COLUMNS = ", ".join(Checkout._fields)

# A path can be used for another repository later, so the first sighting stays. It gives way only to
# a repository that was made inside it, or if it told nothing about git.
_ADD = f"""
    INSERT INTO checkouts (session_id, folder, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET ({COLUMNS}) = ({", ".join(f"excluded.{name}" for name in Checkout._fields)})
    WHERE length(excluded.top) > length(top)
        OR (excluded.git_id IS NOT git_id AND coalesce(repository, git_id) IS NULL)
"""
# Written as ranges, so that the index skips the rows that have the remote already.
_WITH_OTHER_REMOTE = " UNION ".join(
    f"SELECT session_id, folder FROM checkouts WHERE is_local AND git_id = :git_id AND repository {comparison}"
    for comparison in ("IS NULL", "< :repository", "> :repository")
)
_SET_REMOTE = f"""
    UPDATE checkouts SET repository = :repository WHERE (session_id, folder) IN ({_WITH_OTHER_REMOTE})
    RETURNING session_id
"""
_BEST_KNOWN = f"""
    SELECT {COLUMNS} FROM known_folders WHERE top = ?
    ORDER BY is_from_git DESC, is_local DESC, main DESC, repository DESC, git_id DESC LIMIT 1
"""


def add(db: sqlite3.Connection, sightings: Iterable[Sighting], mask: "Mask") -> set[str]:
    """Store the sightings, and return the sessions whose checkouts have changed."""
    changed = set()
    for session_id, folder, checkout in (_masked(each, mask) for each in sightings):
        if db.execute(_ADD, [session_id, folder, *checkout]).rowcount:
            changed.add(session_id)
        if checkout.is_local and checkout.repository:  # Its remote may be new, or renamed.
            changed.update(each for (each,) in db.execute(_SET_REMOTE, checkout._asdict()))
    return changed


def of_session(db: sqlite3.Connection, session_id: str) -> dict[str, Checkout]:
    rows = db.execute(f"SELECT folder, {COLUMNS} FROM checkouts WHERE session_id = ?", [session_id])
    return {folder: from_row(columns) for folder, *columns in rows}


def all_sightings(db: sqlite3.Connection) -> list[Sighting]:
    rows = db.execute(f"SELECT session_id, folder, {COLUMNS} FROM checkouts")
    return [Sighting(session_id, folder, from_row(columns)) for session_id, folder, *columns in rows]


def known_at(db: sqlite3.Connection, folder: str) -> Checkout | None:
    """Return the checkout whose top is this folder, according to any session."""
    row = db.execute(_BEST_KNOWN, [folder]).fetchone()
    return from_row(row) if row else None


def known(db: sqlite3.Connection) -> Known:
    def at(folder: str) -> Checkout | None:
        query = f"SELECT {COLUMNS} FROM checkouts WHERE session_id = ? AND folder = ?"
        row = db.execute(query, [OF_EXCLUSIONS, folder]).fetchone()
        return from_row(row) if row else known_at(db, folder)

    return Known(at, partial(of_session, db))


def remove(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    db.executemany("DELETE FROM checkouts WHERE session_id = ?", [(session_id,) for session_id in session_ids])


def mask_all(db: sqlite3.Connection, mask: "Mask") -> set[str]:
    """Mask the stored paths and remotes, and return the sessions whose checkouts have changed."""
    changed = [each for each in all_sightings(db) if _masked(each, mask) != each]
    keys = [(each.session_id, each.folder) for each in changed]
    db.executemany("DELETE FROM checkouts WHERE session_id = ? AND folder = ?", keys)
    return add(db, changed, mask)


def from_row(columns: Iterable[Any]) -> Checkout:
    top, main, repository, git_id, is_local = columns
    return Checkout(top, main, repository, git_id, bool(is_local))


def _masked(sighting: Sighting, mask: "Mask") -> Sighting:
    def over(text: str) -> str:
        return mask.over(text.encode()).decode(errors="replace") if mask.redactions else text

    session_id, folder, checkout = sighting
    repository = checkout.repository and over(checkout.repository)
    masked = checkout._replace(top=over(checkout.top), main=over(checkout.main), repository=repository)
    return Sighting(session_id, over(folder), masked)
