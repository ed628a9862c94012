"""Report what got done, by day and project."""

import sqlite3
from collections import defaultdict
from datetime import date
from typing import TypedDict

from tailer.reports.filters import Filters, whole_days
from tailer.reports.sessions.context import MAIN_THREAD
from tailer.reports.statement import AnyRow, statement
from tailer.reports.usage import periods, totals
from tailer.reports.usage.hours import Hours
from tailer.reports.usage.rows import Timed

_LAST_REPLY = f"""
    SELECT timestamp, (SELECT text FROM searchable WHERE id = r.id)
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE p.thread_id = {MAIN_THREAD} AND NOT is_rewound AND kind = 'reply' AND is_sidechain IS NOT TRUE
        AND timestamp >= :start AND timestamp < :stop AND r.id NOT IN (SELECT node_id FROM copies)
        AND (:branch IS NULL OR :branch = (SELECT coalesce(git_branch, '') FROM contexts WHERE id = r.context_id))
    ORDER BY p.generation_id DESC, p.byte_offset DESC LIMIT 1
"""
# A commit or a pull request is filtered as the request before it is. A commit usually knows its own branch.
_OF_REQUEST = """(
    SELECT {} FROM requests_with_project AS q
    WHERE q.session_id = e.session_id AND q.agent_id IS e.agent_id AND q.timestamp <= e.timestamp
    ORDER BY q.timestamp DESC LIMIT 1)
"""
_LABELLED = f"""(
    SELECT *, coalesce(branch, {_OF_REQUEST.format("git_branch")}) AS git_branch,
        {_OF_REQUEST.format("model")} AS model, {_OF_REQUEST.format("source")} AS source,
        (SELECT project FROM sessions WHERE session_id = e.session_id) AS project
    FROM {{}} AS e)
"""
_COMMITS = _LABELLED.format("commits")
_PULL_REQUESTS = _LABELLED.format("(SELECT *, NULL AS agent_id, NULL AS branch FROM pull_requests)")

_Key = tuple[str, str | None]  # A day and a project.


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
    sessions: defaultdict[_Key, list[LoggedSession]] = defaultdict(list)
    for labels, sums in hours.grouped(["day", "project", "session"]):
        if (day := labels["day"]) and (session_id := labels["session"]):
            sessions[day, labels["project"]].append(_session(db, session_id, labels["title"], sums, day, filters))
    commits = _by_day_and_project(db, _COMMITS, "sha, branch, subject", filters)
    pull_requests = _by_day_and_project(db, _PULL_REQUESTS, "repository, number, url", filters)
    without_usage: Timed = {**totals.total([]), "active_seconds": 0}
    figures = dict.fromkeys([*commits, *pull_requests], without_usage)
    for labels, sums in hours.grouped(["day", "project"]):
        if day := labels["day"]:
            figures[day, labels["project"]] = sums
    entries: list[Entry] = [
        {
            "day": day,
            "project": project,
            **sums,
            "commits": commits[day, project],
            "pull_requests": list({(row["url"], row["number"]): row for row in pull_requests[day, project]}.values()),
            "sessions": sorted(sessions[day, project], key=lambda each: each["replied_at"] or ""),
        }
        for (day, project), sums in figures.items()
    ]
    return sorted(entries, key=lambda entry: (entry["day"], -(entry["total_cost_usd"] or 0)))


def _session(
    db: sqlite3.Connection, session_id: str, title: str | None, sums: Timed, day: str, filters: Filters
) -> LoggedSession:
    of_day = whole_days(date.fromisoformat(day), date.fromisoformat(day), filters.zone).parameters()
    (branch,) = filters.labels.get("git_branch", [None])
    reply = db.execute(_LAST_REPLY, of_day | {"session": session_id, "branch": branch}).fetchone()
    replied_at, last_reply = reply or (None, None)
    return LoggedSession(
        session_id=session_id,
        title=title,
        active_seconds=sums["active_seconds"],
        total_cost_usd=sums["total_cost_usd"],
        last_reply=last_reply,
        replied_at=replied_at,
    )


def _by_day_and_project(
    db: sqlite3.Connection, source: str, columns: str, filters: Filters
) -> defaultdict[_Key, list[AnyRow]]:
    selected = [columns, "session_id, timestamp, project", f"{periods.label('day', 'timestamp', filters.zone)} AS day"]
    where = ["timestamp NOT NULL", *filters.conditions_on_usage("timestamp")]
    found = defaultdict(list)
    for row in statement(selected, source, where, "ORDER BY timestamp", parameters=filters.parameters()).rows(db):
        found[row.pop("day"), row.pop("project")].append(row)
    return found


def first_day(since: str | None, until: str | None, branch: str | None) -> str | None:
    """Return the default of `since`. A branch's log is whole, and any other covers yesterday and today."""
    return since or (None if until or branch else "yesterday")
