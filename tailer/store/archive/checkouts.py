"""Store which checkouts the sessions' folders lay in. Once a folder is gone, nothing else tells."""

import sqlite3
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tailer.sources.checkouts import Checkout, Sighting

if TYPE_CHECKING:
    from tailer.sources.masking import Mask

COLUMNS = ", ".join(Checkout._fields)

# A path can be used for another repository later, so the first sighting stays. It gives way only to
# a repository that was made inside it, or if it told nothing about git.
_ADD = f"""
    INSERT INTO checkouts (session_id, folder, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET ({COLUMNS}) = ({", ".join(f"excluded.{name}" for name in Checkout._fields)})
    WHERE length(excluded.top) > length(top) OR (excluded.git_id IS NOT git_id AND coalesce(repository, git_id) IS NULL)
"""
# Written as ranges, so that the index skips the rows that have the remote already.
_WITH_OTHER_REMOTE = " UNION ".join(
    f"SELECT session_id, folder FROM checkouts WHERE git_id = :git_id AND repository {comparison}"
    for comparison in ("IS NULL", "< :repository", "> :repository")
)
_SET_REMOTE = f"""
    UPDATE checkouts SET repository = :repository WHERE (session_id, folder) IN ({_WITH_OTHER_REMOTE})
    RETURNING session_id
"""
_BEST_KNOWN = f"""
    SELECT {COLUMNS} FROM known_folders WHERE top = ?
    ORDER BY is_from_git DESC, can_name DESC, main DESC, repository DESC, git_id DESC LIMIT 1
"""


def add(db: sqlite3.Connection, sightings: Iterable[Sighting], mask: "Mask") -> set[str]:
    """Store the sightings. This and the next three return the sessions whose checkouts have changed."""
    return {
        session_id
        for session_id, folder, checkout in sightings
        if db.execute(_ADD, [session_id, masked_text(folder, mask), *masked(checkout, mask)]).rowcount
    }


def follow_remotes(db: sqlite3.Connection, on_disk: Iterable[Checkout], mask: "Mask") -> set[str]:
    """Give the earlier sessions of these repositories the remotes that those have now."""
    with_remote = {(each.git_id, masked_text(each.repository, mask)) for each in on_disk if each.repository}
    return {
        session_id
        for git_id, repository in with_remote
        for (session_id,) in db.execute(_SET_REMOTE, {"git_id": git_id, "repository": repository})
    }


def set_can_name(db: sqlite3.Connection, main: str, can_name: bool) -> set[str]:
    query = (
        "UPDATE checkouts SET can_name = :can_name WHERE main = :main AND can_name != :can_name RETURNING session_id"
    )
    return {session_id for (session_id,) in db.execute(query, {"main": main, "can_name": can_name})}


def mask_all(db: sqlite3.Connection, mask: "Mask") -> set[str]:
    changed = [
        each
        for each in all_sightings(db)
        if (masked_text(each.folder, mask), masked(each.checkout, mask)) != (each.folder, each.checkout)
    ]
    keys = [(each.session_id, each.folder) for each in changed]
    db.executemany("DELETE FROM checkouts WHERE session_id = ? AND folder = ?", keys)
    return add(db, changed, mask)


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


def remove(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    db.executemany("DELETE FROM checkouts WHERE session_id = ?", [(session_id,) for session_id in session_ids])


def from_row(columns: Iterable[Any]) -> Checkout:
    top, main, repository, git_id, can_name = columns
    return Checkout(top, main, repository, git_id, bool(can_name))


def masked(checkout: Checkout, mask: "Mask") -> Checkout:
    if not mask.redactions:
        return checkout
    top, main = masked_text(checkout.top, mask), masked_text(checkout.main, mask)
    return checkout._replace(
        top=top, main=main, repository=checkout.repository and masked_text(checkout.repository, mask)
    )


def masked_text(text: str, mask: "Mask") -> str:
    return mask.over(text.encode()).decode(errors="replace") if mask.redactions else text
