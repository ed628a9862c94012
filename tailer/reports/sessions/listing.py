"""List sessions."""

import json
import sqlite3
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from tailer.reports.filters import Filters
from tailer.reports.sessions.chains import lineages
from tailer.reports.sessions.rows import ListedSession, Session, SessionUsage, StoredSession
from tailer.reports.statement import Statement, select, statement
from tailer.system.times import utc_text

# A session is active for this long after its last line. Another machine's clock may also be this far ahead.
ACTIVE_FOR = timedelta(minutes=15)
ORDERS = {"recent": "ended_at DESC", "cost": "filtered_cost_usd DESC, ended_at DESC"}  # For `sessions --sort`.
# For the web page: the column of each sort, and its default direction.
SORTS = {
    "recent": ("ended_at", "desc"),
    "title": ("title COLLATE NOCASE", "asc"),
    "project": ("project", "asc"),
    "requests": ("requests", "desc"),
    "cost": ("filtered_cost_usd", "desc"),
}

_MISSING_SINCE = (
    "(SELECT missing_since FROM sessions WHERE sessions.session_id = session_usage.session_id) AS missing_since"
)
_HAS_CUSTOM_TITLE = "session_id IN (SELECT session_id FROM sessions WHERE custom_title = :title)"
_IS_AMONG = "session_id IN (SELECT value FROM json_each(:sessions))"
_HOLDS_MORE_THAN_CLEAR = "session_id NOT IN (SELECT session_id FROM sessions WHERE holds_only_clear)"
# One line from the future makes a session's last time useless. Its requests and prompts then show if it is active.
_ACTIVE = """
    SELECT session_id FROM attributes CROSS JOIN threads AS main ON id = thread_id
    WHERE name = 'ended_at' AND value >= :since AND session_id IS NOT NULL AND (
        value <= :until
        OR EXISTS (SELECT 1 FROM turn_starts WHERE thread_id = main.id AND timestamp BETWEEN :since AND :until)
        OR EXISTS (
            SELECT 1 FROM threads AS t CROSS JOIN requests ON thread_id = t.id
            WHERE t.session_id = main.session_id AND timestamp BETWEEN :since AND :until))
    ORDER BY value DESC, session_id
"""


def find(db: sqlite3.Connection, session_id: str) -> Session | None:
    """Return the session's row of the view `sessions`."""
    return next(iter(select(db, "SELECT * FROM sessions WHERE session_id = ?", [session_id])), None)


def list_sessions(
    db: sqlite3.Connection,
    filters: Filters,
    *,
    title: str | None = None,
    among: Sequence[str] | None = None,
    order: str = "recent",
    limit: int | None = None,
) -> list[ListedSession]:
    return listed(db, query(filters, ORDERS[order], title=title, among=among, limit=limit).rows(db))


def listed(db: sqlite3.Connection, sessions: Sequence[StoredSession]) -> list[ListedSession]:
    """Complete the rows of `query` with what SQL does not give."""
    active = set(active_session_ids(db, datetime.now(UTC)))
    lineage_of = lineages(db, [session["session_id"] for session in sessions])
    return [
        {**session, "is_active": session["session_id"] in active, **lineage_of[session["session_id"]]}
        for session in sessions
    ]


def query(
    filters: Filters,
    order_by: str,
    *,
    title: str | None = None,
    among: Sequence[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> Statement[StoredSession]:
    """Return the query for the sessions that had any activity between the dates.

    `title` has to equal the custom title. `among` has the ids to choose from.
    A session that holds nothing but `/clear` is left out.
    """
    return statement(
        ["*", _MISSING_SINCE, *_filtered_cost(filters)],
        "session_usage",
        _conditions(filters, title, among),
        f"ORDER BY {order_by}, session_id",
        "" if limit is None else f"LIMIT {min(limit, sys.maxsize):d} OFFSET {offset:d}",
        parameters=filters.parameters() | {"title": title, "sessions": json.dumps(among)},
    )


def count(db: sqlite3.Connection, filters: Filters, among: Sequence[str] | None) -> int:
    parameters = filters.parameters() | {"sessions": json.dumps(among)}
    counting = statement(["count(*) AS n"], "sessions", _conditions(filters, None, among), parameters=parameters)
    return int(counting.row(db)["n"])


def is_active(db: sqlite3.Connection, session_id: str) -> bool:
    return session_id in active_session_ids(db, datetime.now(UTC))


def active_session_ids(db: sqlite3.Connection, now: datetime) -> list[str]:
    """Return the ids of the active sessions, the most recently active first."""
    around_now = {"since": utc_text((now - ACTIVE_FOR).isoformat()), "until": utc_text((now + ACTIVE_FOR).isoformat())}
    return [session_id for (session_id,) in db.execute(_ACTIVE, around_now)]


def query_of(session_ids: Sequence[str]) -> Statement[SessionUsage]:
    """Return a query for these sessions, for the page's SQL link. It names them, since no query can see a process."""
    parameters = {"sessions": json.dumps(session_ids)}
    return statement(["*"], "session_usage", [_IS_AMONG], "ORDER BY ended_at DESC", parameters=parameters)


def _filtered_cost(filters: Filters) -> list[str]:
    """Return the columns for the part of a session's cost that passes the filters."""
    is_partial = "unpriced_requests OR unpriced_unlogged_tokens"
    if not filters.can_split_a_session:
        return ["total_cost_usd AS filtered_cost_usd", f"{is_partial} AS filtered_cost_is_partial"]
    only_usage = Filters(filters.start_ms, filters.stop_ms, labels=filters.labels)
    where = " AND ".join(["session_id = session_usage.session_id", *only_usage.conditions_on_usage()])
    return [
        f"(SELECT iif(count(*), sum(total_cost_usd), 0.0) FROM usage_sums\n   WHERE {where}) AS filtered_cost_usd",
        f"EXISTS (SELECT 1 FROM usage_sums\n   WHERE {where} AND ({is_partial})) AS filtered_cost_is_partial",
    ]


def _conditions(filters: Filters, title: str | None, among: Sequence[str] | None) -> list[str]:
    conditions = [*filters.conditions("started_at", "ended_at", has_project=True), _HOLDS_MORE_THAN_CLEAR]
    if filters.labels:
        on_usage = " AND ".join(filters.conditions_on_usage())
        conditions.append(f"session_id IN (SELECT session_id FROM usage_sums WHERE {on_usage})")
    if title is not None:
        conditions.append(_HAS_CUSTOM_TITLE)
    if among is not None:
        conditions.append(_IS_AMONG)
    return conditions
