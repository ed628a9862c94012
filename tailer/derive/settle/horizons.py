"""Which sessions' unlogged usage a change can reach.

A session's *horizon* is the first line with a time after its last total. Nothing beyond that is in any of its totals,
so an append to a long session that was resumed costs no more than any other. If the clock was set back before that
line, any time can be in a total.
"""

import sqlite3
from typing import NamedTuple

from tailer.derive.tables import FIRST_PLACE, LAST_PLACE, Place

END_OF_TIME = "9999-99"  # Sorts after every timestamp.


class TimedLine(NamedTuple):
    place: Place
    time: str


_SHARING_A_CHANGED_TOTAL = """
    SELECT thread_id FROM changed_totals
    UNION
    SELECT thread_id FROM totals WHERE start_ms IN (SELECT start_ms FROM changed_totals)
"""
_CHANGED_REQUESTS = """
    SELECT main.id, min(earliest) FROM changed_requests CROSS JOIN threads AS t ON t.id = thread_id
    CROSS JOIN threads AS main ON main.session_id IS t.session_id AND main.agent_id IS NULL GROUP BY 1
"""
_CHANGED_LINES = """
    SELECT thread_id, version_id, min(byte_offset) FROM changed_records GROUP BY 1, 2
    HAVING EXISTS (SELECT 1 FROM totals WHERE thread_id = changed_records.thread_id)
"""
# The thread, and those of its forks that can have inherited what changed.
_WITH_ITS_FORKS = """
    SELECT :thread UNION ALL
    SELECT fork.thread_id FROM threads CROSS JOIN facts AS fork ON name = 'forked_from' AND value = session_id
    WHERE id = :thread
        AND :time <= coalesce((SELECT value FROM facts WHERE thread_id = fork.thread_id AND name = 'ended_at'), '')
"""
_LAST_TOTAL = "SELECT version_id, byte_offset FROM totals WHERE thread_id = ? ORDER BY 1 DESC, 2 DESC LIMIT 1"
_TIMED_LINE = """
    SELECT version_id, byte_offset, r.timestamp
    FROM positions AS p CROSS JOIN records AS r USING (version_id, byte_offset)
    WHERE p.thread_id = ? AND (p.version_id, p.byte_offset) > (?, ?) AND (p.version_id, p.byte_offset) < (?, ?)
        AND r.timestamp IS NOT NULL
    ORDER BY p.version_id {order}, p.byte_offset {order} LIMIT 1
"""
_LATEST_TIME = """
    SELECT max(r.timestamp) FROM positions AS p CROSS JOIN records AS r USING (version_id, byte_offset)
    WHERE p.thread_id = ? AND (p.version_id, p.byte_offset) < (?, ?)
"""
_LATER_REQUEST_BEFORE = """
    SELECT 1 FROM requests WHERE thread_id = ? AND timestamp > ? AND (version_id, byte_offset) < (?, ?) LIMIT 1
"""


def affected_threads(db: sqlite3.Connection) -> set[int]:
    """The main threads to settle again."""
    earliest_change: dict[int, str] = dict(db.execute(_CHANGED_REQUESTS).fetchall())
    for thread_id, version_id, offset in db.execute(_CHANGED_LINES).fetchall():
        if (horizon := _horizon(db, thread_id)) and (version_id, offset) <= horizon.place:
            earliest_change[thread_id] = ""  # The line may give a total another time.
    affected = {thread_id for (thread_id,) in db.execute(_SHARING_A_CHANGED_TOTAL)}
    for changed_thread, time in earliest_change.items():
        for (thread_id,) in db.execute(_WITH_ITS_FORKS, {"thread": changed_thread, "time": time}).fetchall():
            is_fork = thread_id != changed_thread
            if thread_id not in affected and (horizon := _horizon(db, thread_id)) and (is_fork or time <= horizon.time):
                affected.add(thread_id)
    return affected


def _horizon(db: sqlite3.Connection, thread_id: int) -> TimedLine | None:
    """None if it has no total."""
    last_total = db.execute(_LAST_TOTAL, [thread_id]).fetchone()
    if not last_total:
        return None
    place = tuple(last_total)
    after = nearest_timed_line(db, thread_id, place, LAST_PLACE)
    if not after:
        return TimedLine(LAST_PLACE, END_OF_TIME)
    # As `RunningTotal.clock_went_back`, but without reading all of the session's requests at each append.
    before = nearest_timed_line(db, thread_id, place, FIRST_PLACE)
    has_later_request = db.execute(_LATER_REQUEST_BEFORE, [thread_id, after.time, *place]).fetchone()
    if has_later_request or (before and before.time > after.time):
        return after._replace(time=END_OF_TIME)
    return after


def latest_time_before(db: sqlite3.Connection, thread_id: int, place: Place) -> str:
    """The latest time of all the thread's lines before that place. Empty if none has a time."""
    return str(db.execute(_LATEST_TIME, [thread_id, *place]).fetchone()[0] or "")


def nearest_timed_line(db: sqlite3.Connection, thread_id: int, start: Place, towards: Place) -> TimedLine | None:
    query = _TIMED_LINE.format(order="ASC" if start < towards else "DESC")
    row = db.execute(query, [thread_id, *min(start, towards), *max(start, towards)]).fetchone()
    if not row:
        return None
    version_id, offset, time = row
    return TimedLine((version_id, offset), time)
