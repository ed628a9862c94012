"""Refresh `usage_hours`: give a new revision to each hour whose usage rows may have changed."""

import sqlite3

from tailer.derive.rules.buckets import BUCKETS_IN_HOUR, NO_HOUR

# SQLite rounds a quotient towards zero, which is the wrong way before 1970.
_HOUR_OF_BUCKET = f"(bucket - iif(bucket < 0, {BUCKETS_IN_HOUR - 1}, 0)) / {BUCKETS_IN_HOUR}"
# The project is logged whenever a session's folders change. Those decide whether `[team] exclude` covers it.
_REVISE = f"""
    INSERT OR REPLACE INTO usage_hours (hour, revision)
    SELECT coalesce({_HOUR_OF_BUCKET}, {NO_HOUR}) AS hour, random() FROM (
        SELECT bucket FROM changed_buckets
        UNION ALL
        SELECT bucket FROM threads AS t CROSS JOIN usage_sum_rows ON thread_id = t.id WHERE t.session_id IN (
            SELECT session_id FROM changed_attributes CROSS JOIN threads ON id = thread_id WHERE name = 'project')
    ) GROUP BY hour
"""


def refresh(db: sqlite3.Connection) -> None:
    db.execute(_REVISE)


def invalidate_all(db: sqlite3.Connection) -> None:
    """Make the next push hash every hour again."""
    db.execute("UPDATE usage_hours SET revision = random(), digest = NULL")
