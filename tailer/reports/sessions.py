"""List sessions."""

import os
import sqlite3
from datetime import UTC, datetime, timedelta

from tailer.reports import Record
from tailer.reports.selection import Selection
from tailer.transcript.fields import utc_text
from tailer.transcript.projects import project_of

ACTIVE_FOR = timedelta(minutes=15)  # After a session's last line. Another machine's clock may be as far ahead.
ORDERS = {"recent": "ended_at DESC", "cost": "cost_usd DESC, ended_at DESC"}

_LIST = """
    SELECT u.*, s.missing_since, s.cwd
    FROM session_usage AS u JOIN sessions AS s ON s.session_id = u.session_id
    WHERE (:title IS NULL OR s.custom_title = :title)
        AND (:projects IS NULL OR u.project IN (SELECT value FROM json_each(:projects)))
        AND (:start IS NULL OR u.ended_at >= :start)
        AND (:stop IS NULL OR u.started_at < :stop)
"""
_ACTIVE = """
    SELECT session_id FROM facts CROSS JOIN threads ON id = thread_id
    WHERE name = 'ended_at' AND value BETWEEN ? AND ? AND session_id IS NOT NULL ORDER BY value DESC, session_id
"""


def list_sessions(
    db: sqlite3.Connection,
    selection: Selection,
    *,
    title: str | None = None,
    orphaned: bool = False,
    order: str = "recent",
) -> list[Record]:
    """Those with any activity between the dates, each with all its cost. An `orphaned` one's folder is gone."""
    active = set(active_session_ids(db, datetime.now(UTC)))
    query = f"SELECT * FROM ({_LIST}) ORDER BY {ORDERS[order]}, session_id"
    sessions = []
    for session in map(dict, db.execute(query, selection.parameters() | {"title": title})):
        cwd = session.pop("cwd")
        if not orphaned or _is_gone(project_of(cwd or "")):
            sessions.append(session | {"is_active": session["session_id"] in active})
    return sessions


def active_session_ids(db: sqlite3.Connection, now: datetime) -> list[str]:
    """The latest first."""
    bounds = [utc_text(moment.isoformat()) for moment in (now - ACTIVE_FOR, now + ACTIVE_FOR)]
    return [session_id for (session_id,) in db.execute(_ACTIVE, bounds)]


def _is_gone(folder: str) -> bool:
    return bool(folder) and not os.path.exists(folder)
