"""Refresh `twins`: the copies that no uuid links any more.

A fork that the Agent SDK made names only its parent's uuids. If that parent is missing and had new uuids too, nothing
names the grandparent's. But their requests still show which sessions are related, and the records keep their times.
"""

import sqlite3
from collections import Counter
from typing import NamedTuple

# A line that is later than all of a fork's copies cannot be a twin of one.
_AFFECTED = """
    SELECT thread_id FROM changed_attributes WHERE name IN ('renamed_until', 'forked_from')
    UNION
    SELECT thread_id FROM attributes INDEXED BY attributes_renamed_forks WHERE name = 'renamed_until' AND +value >= (
        SELECT min(iif(is_old, '', r.timestamp)) FROM changed_nodes LEFT JOIN node_rows AS r USING (id))
"""
_MISSING_PARENT = """
    SELECT parent.value FROM attributes AS renamed CROSS JOIN attributes AS parent USING (thread_id)
    WHERE thread_id = ? AND renamed.name = 'renamed_until' AND parent.name = 'forked_from'
        AND NOT EXISTS (
            SELECT 1 FROM threads AS t CROSS JOIN attributes AS began ON began.thread_id = t.id
            WHERE t.session_id = parent.value AND began.name = 'started_at')
"""
# The parent's other forks name the same uuids, so they are linked already.
_RELATIVES = """
    SELECT DISTINCT same.thread_id FROM usage_observations AS copy
    CROSS JOIN usage_observations AS same USING (message_id, prompt_size)
    WHERE copy.owner = :parent AND copy.thread_id = :fork
        AND :parent IS NOT (SELECT value FROM attributes WHERE thread_id = same.thread_id AND name = 'forked_from')
"""
_RECORDS = """
    SELECT timestamp, kind, uuid FROM node_rows WHERE thread_id = ? AND uuid IS NOT NULL AND timestamp IS NOT NULL
    ORDER BY generation_id, byte_offset
"""


class _Place(NamedTuple):
    """What a record has in common with its copies."""

    timestamp: str
    kind: str
    occurrence: int  # Several hooks can report in the same millisecond.


def refresh(db: sqlite3.Connection) -> None:
    for (fork_id,) in db.execute(_AFFECTED).fetchall():
        stored = set(db.execute("SELECT thread_id, uuid, other_uuid FROM twins WHERE thread_id = ?", [fork_id]))
        wanted = {(fork_id, uuid, other_uuid) for uuid, other_uuid in _twins_of(db, fork_id)}
        db.executemany("DELETE FROM twins WHERE thread_id = ? AND uuid = ? AND other_uuid = ?", stored - wanted)
        db.executemany("INSERT INTO twins VALUES (?, ?, ?)", wanted - stored)
        changed = {(each,) for _, uuid, other_uuid in stored ^ wanted for each in (uuid, other_uuid)}
        db.executemany("INSERT INTO changed_twins VALUES (?)", changed)


def _twins_of(db: sqlite3.Connection, fork_id: int) -> list[tuple[str, str]]:
    """Return the uuids of the fork's records, each with that of the same record in a relative."""
    (parent_id,) = db.execute(_MISSING_PARENT, [fork_id]).fetchone() or [None]
    relatives = db.execute(_RELATIVES, {"parent": parent_id, "fork": fork_id}).fetchall()
    own = _uuids_by_place(db, fork_id) if relatives else {}
    return [
        (own[place], uuid)
        for (thread_id,) in relatives
        for place, uuid in _uuids_by_place(db, thread_id).items()
        if place in own
    ]


def _uuids_by_place(db: sqlite3.Connection, thread_id: int) -> dict[_Place, str]:
    seen: Counter[tuple[str, str]] = Counter()
    uuids = {}
    for timestamp, kind, uuid in db.execute(_RECORDS, [thread_id]):
        seen[timestamp, kind] += 1
        uuids[_Place(timestamp, kind, seen[timestamp, kind])] = uuid
    return uuids
