"""Report what got done, by day and project."""

import sqlite3
from collections import defaultdict
from datetime import date
from typing import TypedDict

from tailer.reports.filters import Filters, whole_days
from tailer.reports.sessions.context import MAIN_THREAD
from tailer.reports.statement import AnyRow, statement
from tailer.reports.usage import periods
from tailer.reports.usage.hours import Hours
from tailer.reports.usage.rows import Timed

_LAST_REPLY = f"""
    SELECT timestamp, (SELECT text FROM searchable WHERE id = r.id)
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE p.thread_id = {MAIN_THREAD} AND NOT is_rewound AND kind = 'reply' AND is_sidechain IS NOT TRUE
        AND timestamp >= :start AND timestamp < :stop AND r.id NOT IN (SELECT node_id FROM copies)
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1
"""


class LoggedSession(TypedDict):
    session_id: str
    title: str | None
    active_seconds: int
    total_cost_usd: float | None
    last_reply: str | None  # On that day.
    replied_at: str | None


class Entry(Timed):
    day: str
    project: str | None
    commits: list[AnyRow]
    pull_requests: list[AnyRow]
    sessions: list[LoggedSession]


def log(db: sqlite3.Connection, filters: Filters) -> list[Entry]:
    """Return the entries, oldest first."""
    hours = Hours(db, filters)
    sessions: defaultdict[tuple[str, str | None], list[LoggedSession]] = defaultdict(list)
    for labels, sums in hours.grouped(["day", "project", "session"]):
        if (day := labels["day"]) and (session_id := labels["session"]):
            sessions[day, labels["project"]].append(_session(db, session_id, labels["title"], sums, day, filters))
    commits = _by_day_and_session(db, "commits", "sha, branch, subject", filters)
    pull_requests = _by_day_and_session(db, "pull_requests", "repository, number, url", filters)
    branches = filters.labels.get("git_branch")
    entries = []
    for labels, sums in hours.grouped(["day", "project"]):
        if day := labels["day"]:
            listed = sorted(sessions[day, labels["project"]], key=lambda each: each["replied_at"] or "")
            keys = [(day, each["session_id"]) for each in listed]
            made = [row for key in keys for row in commits[key] if not branches or row["branch"] in (None, *branches)]
            linked = {(row["url"], row["number"]): row for key in keys for row in pull_requests[key]}
            entry: Entry = {
                "day": day,
                "project": labels["project"],
                **sums,
                "commits": sorted(made, key=lambda row: row["timestamp"]),
                "pull_requests": list(linked.values()),
                "sessions": listed,
            }
            entries.append(entry)
    return entries


def _session(
    db: sqlite3.Connection, session_id: str, title: str | None, sums: Timed, day: str, filters: Filters
) -> LoggedSession:
    of_day = whole_days(date.fromisoformat(day), date.fromisoformat(day), filters.zone).parameters()
    replied_at, last_reply = db.execute(_LAST_REPLY, of_day | {"session": session_id}).fetchone() or (None, None)
    return LoggedSession(
        session_id=session_id,
        title=title,
        active_seconds=sums["active_seconds"],
        total_cost_usd=sums["total_cost_usd"],
        last_reply=last_reply,
        replied_at=replied_at,
    )


def _by_day_and_session(
    db: sqlite3.Connection, view: str, columns: str, filters: Filters
) -> defaultdict[tuple[str, str], list[AnyRow]]:
    selected = [columns, "session_id, timestamp", f"{periods.label('day', 'timestamp', filters.zone)} AS day"]
    found = defaultdict(list)
    for row in statement(selected, view, filters.conditions("timestamp"), parameters=filters.parameters()).rows(db):
        found[row.pop("day"), row["session_id"]].append(row)
    return found


def first_day(since: str | None, until: str | None, branch: str | None) -> str | None:
    """Return the default of `since`. A branch's log is whole, and any other covers yesterday and today."""
    return since or (None if until or branch else "yesterday")
