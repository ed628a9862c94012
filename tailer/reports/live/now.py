"""Report what is happening now: the open five-hour window, the limits, today's cost and the active sessions."""

import sqlite3
from datetime import datetime

from tailer.reports.filters import Filters
from tailer.reports.live import actions, quota
from tailer.reports.live.rows import ActiveSession, Overview
from tailer.reports.live.states import BY_URGENCY, SessionState, session_states
from tailer.reports.sessions.context import current_context
from tailer.reports.sessions.listing import active_session_ids
from tailer.reports.usage import totals
from tailer.reports.usage.spending import open_window, spent_today
from tailer.system.times import utc_text


def overview(db: sqlite3.Connection, now: datetime) -> Overview:
    return {
        "window": open_window(db, now),
        "today": spent_today(db, now),
        "sessions": active_sessions(db, now),
        "quota": quota.limits(db, now),
    }


def active_sessions(db: sqlite3.Connection, now: datetime) -> list[ActiveSession]:
    """Return the sessions that were active lately or have a running client. The longest wait comes first.

    One that holds only `/clear` is left out, unless a terminal is still open on it.
    """
    states = session_states(db, also=active_session_ids(db, now))
    sessions = [session_now(db, session_id, state) for session_id, state in states.items()]
    return sorted((each for each in sessions if each["pid"] or not each["holds_only_clear"]), key=_urgency)


def session_now(db: sqlite3.Connection, session_id: str, found: SessionState) -> ActiveSession:
    """Return a session's row of `now`."""
    query = "SELECT title, project, started_at, ended_at, holds_only_clear FROM sessions WHERE session_id = ?"
    title, project, started_at, ended_at, holds_only_clear = db.execute(query, [session_id]).fetchone()
    state, client = found
    waiting = client if state == "waiting" else None
    context = current_context(db, session_id)
    return {
        "session_id": session_id,
        "title": title,
        "project": project,
        "started_at": started_at,
        "ended_at": ended_at,
        "holds_only_clear": holds_only_clear,
        **totals.spent(db, Filters(session_id=session_id)),
        "model": context.model,
        "context_tokens": context.tokens,
        "last_action": actions.last_action(db, session_id),
        "state": state,
        "state_since": utc_text(client.status_since) if client and state else None,
        "waiting_for": waiting.waiting_for if waiting else None,
        "pending_call": actions.pending_call(db, waiting) if waiting else None,
        "pid": client.pid if client else None,
        "tmux": client.tmux if client else None,
    }


def _urgency(session: ActiveSession) -> tuple[int, str]:
    waiting_since = session["state_since"] if session["state"] == "waiting" else None
    return BY_URGENCY.index(session["state"]), waiting_since or ""
