"""List sessions."""

import json
import os
import sqlite3
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from tailer.reports import ResultRow
from tailer.reports.filters import Filters
from tailer.reports.sessions.chains import with_links
from tailer.reports.statement import Statement, statement
from tailer.sources.projects import project_of
from tailer.system.times import utc_text

# A session is active for this long after its last line. Another machine's clock may also be this far ahead.
ACTIVE_FOR = timedelta(minutes=15)
ORDERS = {"recent": "ended_at DESC", "cost": "cost_usd DESC, ended_at DESC"}  # For `tailer sessions --sort`.
# For the web page: the column of each sort, and its default direction.
SORTS = {
    "recent": ("ended_at", "desc"),
    "title": ("title COLLATE NOCASE", "asc"),
    "project": ("project", "asc"),
    "requests": ("requests", "desc"),
    "cost": ("cost_usd", "desc"),
}

_OF_THE_SESSION = "(SELECT {0} FROM sessions WHERE sessions.session_id = session_usage.session_id) AS {0}"
_HAS_CUSTOM_TITLE = "session_id IN (SELECT session_id FROM sessions WHERE custom_title = :title)"
_IS_AMONG = "session_id IN (SELECT value FROM json_each(:sessions))"
_HOLDS_MORE_THAN_CLEAR = "session_id NOT IN (SELECT session_id FROM sessions WHERE holds_only_clear)"
_ACTIVE = """
    SELECT session_id FROM attributes CROSS JOIN threads ON id = thread_id
    WHERE name = 'ended_at' AND value BETWEEN :since AND :until AND session_id IS NOT NULL
    ORDER BY value DESC, session_id
"""


def find(db: sqlite3.Connection, session_id: str) -> ResultRow | None:
    """Return the session's row of the view `sessions`."""
    row = db.execute("SELECT * FROM sessions WHERE session_id = ?", [session_id]).fetchone()
    return dict(row) if row else None


def list_sessions(
    db: sqlite3.Connection,
    filters: Filters,
    *,
    title: str | None = None,
    among: Sequence[str] | None = None,
    orphaned: bool = False,
    order: str = "recent",
    limit: int | None = None,
    with_only_clear: bool = False,
) -> list[ResultRow]:
    """Return the sessions for `tailer sessions`. With `orphaned`, return only those whose project folder is gone."""
    most = None if orphaned else limit
    listed = query(filters, ORDERS[order], title=title, among=among, limit=most, with_only_clear=with_only_clear)
    sessions = []
    for session in with_activity(db, listed.rows(db)):
        cwd = session.pop("cwd")
        if not orphaned or _is_gone(project_of(cwd or "")):
            sessions.append(session)
    return with_links(db, sessions[:limit])


def query(
    filters: Filters,
    order_by: str,
    *,
    title: str | None = None,
    among: Sequence[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
    with_only_clear: bool = False,
) -> Statement:
    """Return the query for the sessions that had any activity between the dates, each with its whole cost.

    `title` has to equal the custom title. `among` has the ids to choose from.
    A session that holds nothing but `/clear` is listed only `with_only_clear`.
    """
    return statement(
        ["*", *map(_OF_THE_SESSION.format, ("missing_since", "cwd"))],
        "session_usage",
        _conditions(filters, title, among, with_only_clear=with_only_clear),
        f"ORDER BY {order_by}, session_id",
        "" if limit is None else f"LIMIT {min(limit, sys.maxsize):d} OFFSET {offset:d}",
        parameters=filters.parameters() | {"title": title, "sessions": json.dumps(among)},
    )


def count(db: sqlite3.Connection, filters: Filters, among: Sequence[str] | None) -> int:
    parameters = filters.parameters() | {"sessions": json.dumps(among)}
    counting = statement(["count(*) AS n"], "sessions", _conditions(filters, None, among), parameters=parameters)
    return int(counting.row(db)["n"])


def with_activity(db: sqlite3.Connection, sessions: list[ResultRow]) -> list[ResultRow]:
    """Return the sessions with the key `is_active` added."""
    active = set(active_session_ids(db, datetime.now(UTC)))
    return [session | {"is_active": session["session_id"] in active} for session in sessions]


def is_active(db: sqlite3.Connection, session_id: str) -> bool:
    return session_id in active_session_ids(db, datetime.now(UTC))


def active_session_ids(db: sqlite3.Connection, now: datetime) -> list[str]:
    """Return the ids of the active sessions, the most recently active first."""
    around_now = {"since": utc_text((now - ACTIVE_FOR).isoformat()), "until": utc_text((now + ACTIVE_FOR).isoformat())}
    return [session_id for (session_id,) in db.execute(_ACTIVE, around_now)]


def query_of(session_ids: Sequence[str]) -> Statement:
    """Return a query for these sessions, for the page's SQL link. It names them, since no query can see a process."""
    parameters = {"sessions": json.dumps(session_ids)}
    return statement(["*"], "session_usage", [_IS_AMONG], "ORDER BY ended_at DESC", parameters=parameters)


def _conditions(
    filters: Filters, title: str | None, among: Sequence[str] | None, *, with_only_clear: bool = False
) -> list[str]:
    conditions = filters.conditions("started_at", "ended_at", has_project=True)
    if not with_only_clear:
        conditions.append(_HOLDS_MORE_THAN_CLEAR)
    if title is not None:
        conditions.append(_HAS_CUSTOM_TITLE)
    if among is not None:
        conditions.append(_IS_AMONG)
    return conditions


def _is_gone(folder: str) -> bool:
    return bool(folder) and not os.path.exists(folder)
