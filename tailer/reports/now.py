"""Report what is happening now: the open five-hour window, today's cost and the active sessions."""

import json
import sqlite3
from datetime import datetime, timedelta

from tailer.reports import ResultRow, usage, windows
from tailer.reports.context import MAIN_THREAD, current_context
from tailer.reports.filters import Filters, midnight_ms
from tailer.reports.sessions import active_session_ids
from tailer.rules.buckets import HOUR_MS
from tailer.transcript.content import command_line, shell_line, subject_of
from tailer.transcript.fields import utc_text

LONGEST_ACTION = 200  # Characters.

_ACTIONS = (
    "prompt",
    "command",
    "shell_input",
    "reply",
    "thinking",
    "tool_call",
    "interrupt",
    "api_error",
    "compaction",
)
_LAST_ACTION = f"""
    SELECT r.kind, (SELECT text FROM searchable WHERE id = r.id), c.name, c.body
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    LEFT JOIN tool_blocks AS c ON c.generation_id = r.generation_id AND c.byte_offset = r.byte_offset
    WHERE p.thread_id = {MAIN_THREAD}
        AND r.kind IN {_ACTIONS}
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1
"""


def overview(db: sqlite3.Connection, now: datetime) -> ResultRow:
    today = spent_today(db, now)
    return {
        "window": open_window(db, now),
        "today_usd": today["cost_usd"],
        "today": today,
        "sessions": [_active_session(db, session_id) for session_id in active_session_ids(db, now)],
    }


def open_window(db: sqlite3.Connection, now: datetime) -> ResultRow | None:
    """Return the usage of the open window, or None if no window is open.

    The rate is the average since the window opened. The projection assumes that this rate continues to its end.
    """
    now_ms = round(1000 * now.timestamp())
    start = windows.open_window_start(db, now_ms)
    if start is None:
        return None
    end = start + windows.LENGTH
    sums = usage.spent(db, window_from(start))
    cost = sums["cost_usd"]
    # Without a minimum, one request at the very start of a window would give a huge rate.
    hours_gone = max(now_ms - start, windows.START_STEP) / HOUR_MS
    hours_left = (end - now_ms) / HOUR_MS
    return {
        "started_at": utc_text(start),
        "ends_at": utc_text(end),
        "seconds_left": (end - now_ms) // 1000,
        **sums,
        "usd_per_hour": None if cost is None else cost / hours_gone,
        "projected_usd": None if cost is None else cost + cost / hours_gone * hours_left,
    }


def spent_today(db: sqlite3.Connection, now: datetime) -> ResultRow:
    return usage.spent(db, day_of(now))


def window_from(start_ms: int) -> Filters:
    return Filters(start_ms=start_ms, stop_ms=start_ms + windows.LENGTH)


def day_of(now: datetime) -> Filters:
    today = now.astimezone().date()
    return Filters(start_ms=midnight_ms(today), stop_ms=midnight_ms(today + timedelta(1)))


def _active_session(db: sqlite3.Connection, session_id: str) -> ResultRow:
    query = (
        "SELECT session_id, title, project, started_at, ended_at, holds_only_clear FROM sessions WHERE session_id = ?"
    )
    return {
        **db.execute(query, [session_id]).fetchone(),
        **usage.spent(db, Filters(session_id=session_id)),
        **current_context(db, session_id),
        "last_action": _last_action(db, session_id),
    }


def _last_action(db: sqlite3.Connection, session_id: str) -> str | None:
    row = db.execute(_LAST_ACTION, {"session": session_id}).fetchone()
    if not row:
        return None
    kind, text, tool, arguments = row
    if tool:
        kind, text = tool, subject_of(json.loads(arguments or "null"))
    elif kind == "command":
        text = command_line(text)
    elif kind == "shell_input":
        kind, text = "command", shell_line(text)
    return f"{kind}: {' '.join(text[:LONGEST_ACTION].split())}" if text else str(kind)
