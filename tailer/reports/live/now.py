"""Report what is happening now: the open five-hour window, the limits, today's cost and the active sessions."""

import sqlite3
from datetime import datetime

from tailer.reports import ResultRow
from tailer.reports.filters import Filters
from tailer.reports.live import actions, quota
from tailer.reports.live.states import BY_URGENCY, SessionState, session_states
from tailer.reports.sessions.context import current_context
from tailer.reports.sessions.listing import active_session_ids
from tailer.reports.usage import totals
from tailer.reports.usage.spending import open_window, spent_today
from tailer.system.times import utc_text


def overview(db: sqlite3.Connection, now: datetime) -> ResultRow:
    today = spent_today(db, now)
    return {
        "window": open_window(db, now),
        "today_usd": today["cost_usd"],
        "today": today,
        "sessions": active_sessions(db, now),
        "quota": quota.limits(db, now),
    }


def active_sessions(db: sqlite3.Connection, now: datetime) -> list[ResultRow]:
    """Return the sessions that were active lately or have a running client. The longest wait comes first."""
    states = session_states(db, also=active_session_ids(db, now))
    sessions = [session_now(db, session_id, state) for session_id, state in states.items()]
    return sorted(sessions, key=_urgency)


def session_now(db: sqlite3.Connection, session_id: str, found: SessionState) -> ResultRow:
    """Return a session's row of `now`."""
    query = (
        "SELECT session_id, title, project, started_at, ended_at, holds_only_clear FROM sessions WHERE session_id = ?"
    )
    state, client = found
    waiting = client if state == "waiting" else None
    return {
        **db.execute(query, [session_id]).fetchone(),
        **totals.spent(db, Filters(session_id=session_id)),
        **current_context(db, session_id),
        "last_action": actions.last_action(db, session_id),
        "state": state,
        "state_since": utc_text(client.status_since) if client and state else None,
        "waiting_for": waiting and waiting.waiting_for,
        "pending_call": waiting and actions.pending_call(db, waiting),
        "pid": client and client.pid,
        "tmux": client and client.tmux,
    }


def _urgency(session: ResultRow) -> tuple[int, str]:
    return BY_URGENCY.index(session["state"]), session["state_since"] if session["state"] == "waiting" else ""
