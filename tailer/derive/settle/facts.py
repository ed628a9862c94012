"""`facts`: the winning offers of each thread."""

import sqlite3
from collections.abc import Sequence

from tailer.derive.facts import PLACES, best_of_each_version, decide
from tailer.derive.settle import usage_hours, usage_sums
from tailer.derive.tables import Offer, Thread
from tailer.transcript.projects import ProjectFolder

_OFFERS = """
    SELECT o.id, v.file_id, v.stale_from IS NOT NULL, o.version_id, o.byte_offset, o.name, o.value, o.is_fallback
    FROM offers AS o CROSS JOIN versions AS v ON v.id = o.version_id WHERE o.thread_id = ? ORDER BY o.id
"""
_THIS_THREAD = Thread(None, None)  # The rules see one thread at a time, so it needs no name.


def settle(db: sqlite3.Connection) -> None:
    folders = stored_folders(db)
    for (thread_id,) in db.execute("SELECT DISTINCT thread_id FROM changed_offers").fetchall():
        _settle_thread(db, thread_id, folders)


def apply_project_folders(db: sqlite3.Connection, folders: Sequence[ProjectFolder]) -> None:
    """A change applies to all of history."""
    if list(folders) != stored_folders(db):
        db.execute("DELETE FROM project_folders")
        db.executemany("INSERT INTO project_folders (pattern, project) VALUES (?, ?)", folders)
        for (thread_id,) in db.execute("SELECT thread_id FROM facts WHERE name = 'cwd'").fetchall():
            _settle_thread(db, thread_id, folders)


def stored_folders(db: sqlite3.Connection) -> list[ProjectFolder]:
    return list(map(ProjectFolder._make, db.execute("SELECT pattern, project FROM project_folders ORDER BY id")))


def _settle_thread(db: sqlite3.Connection, thread_id: int, folders: Sequence[ProjectFolder]) -> None:
    offers: list[Offer] = []
    prunable: dict[int, Offer] = {}
    file_of_version: dict[int, int] = {}
    for offer_id, file_id, is_stale, version_id, offset, *said in db.execute(_OFFERS, [thread_id]):
        offers.append(Offer(version_id, offset, _THIS_THREAD, *said))
        file_of_version[version_id] = file_id
        if not is_stale:  # In a stale version, the offer that is winning may be about to go.
            prunable[offer_id] = offers[-1]

    # Each append offers the same facts again. Without this, the offers would grow with every line.
    best = set(best_of_each_version(prunable.values()))
    beaten = [(offer_id,) for offer_id, offer in prunable.items() if offer not in best]
    db.executemany("DELETE FROM offers WHERE id = ?", beaten)

    before = dict(db.execute("SELECT name, value FROM facts WHERE thread_id = ?", [thread_id]).fetchall())
    after = decide(offers, file_of_version, folders)
    if ("version_id" in before) != ("version_id" in after):
        db.execute("INSERT INTO changed_sessions SELECT session_id FROM threads WHERE id = ?", [thread_id])
    db.executemany(
        "DELETE FROM facts WHERE thread_id = ? AND name = ?", [(thread_id, name) for name in before.keys() - after]
    )
    db.executemany(
        "INSERT OR REPLACE INTO facts (thread_id, name, value) VALUES (?, ?, ?)",
        [(thread_id, name, value) for name, value in after.items() - before.items()],
    )
    if before.get("project") != after.get("project"):
        usage_sums.copy_project(db, thread_id)
    if any(before.get(name) != after.get(name) for name in PLACES):
        usage_hours.mark_session(db, thread_id)
