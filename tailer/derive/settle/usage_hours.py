"""`usage_hours`: a new mark for each hour whose rows in `token_usage` or `unlogged_usage` may have changed."""

import sqlite3

from tailer.derive.slots import NO_HOUR, SLOTS_IN_HOUR

# SQLite rounds a quotient towards zero, which is the wrong way before 1970.
_HOUR_OF_SLOT = f"(slot - iif(slot < 0, {SLOTS_IN_HOUR - 1}, 0)) / {SLOTS_IN_HOUR}"
_MARK = f"""
    INSERT OR REPLACE INTO usage_hours (hour, mark)
    SELECT coalesce({_HOUR_OF_SLOT}, {NO_HOUR}) AS hour, random() FROM ({{slots}}) GROUP BY hour
"""
_CHANGED = "SELECT slot FROM changed_requests UNION ALL SELECT slot FROM changed_unlogged"
_OF_SESSION = """
    SELECT slot FROM threads AS t CROSS JOIN slot_usage ON thread_id = t.id
    WHERE t.session_id = (SELECT session_id FROM threads WHERE id = ?)
"""


def settle(db: sqlite3.Connection) -> None:
    db.execute(_MARK.format(slots=_CHANGED))


def mark_session(db: sqlite3.Connection, thread_id: int) -> None:
    db.execute(_MARK.format(slots=_OF_SESSION), [thread_id])


def mark_all(db: sqlite3.Connection) -> None:
    db.execute("UPDATE usage_hours SET mark = random(), digest = NULL")
