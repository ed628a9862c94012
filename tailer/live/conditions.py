"""Find out which alerts apply now, and word their messages. Only the present period and active sessions are read."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from tailer.config.alerts import Alert
from tailer.display import formatting, live, text, wording
from tailer.errors import TailerError
from tailer.reports.filters import days_named, whole_days
from tailer.reports.live import actions, quota
from tailer.reports.live.now import session_now
from tailer.reports.live.rows import ActiveSession
from tailer.reports.live.states import session_states
from tailer.reports.projects import Covered, find_projects_to_follow
from tailer.reports.sessions.listing import ACTIVE_FOR, active_session_ids
from tailer.reports.usage import totals, windows
from tailer.reports.usage.rows import Sums, lacks_a_price
from tailer.sources.clients import Client
from tailer.sources.projects import last_part
from tailer.system.times import milliseconds

LONGEST_NAME = 60  # Characters of a project or a title.
_ENDINGS = {"answer": "has finished", "limit": "was stopped by a limit", "error": "was stopped by an error"}
_PERIOD_NAMES = {"day": "Today", "week": "This week", "month": "This month"}


class Notification(NamedTuple):
    alert: Alert
    subject: tuple[object, ...]  # The wait, turn, session, period or window. It is told once for each alert.
    message: str  # Others may see a screen, so this has nothing that was said or run.
    session_id: str | None = None
    due_at: float = 0  # Seconds since the epoch.
    details: str = ""  # The title, the command or the reply. Only the alert's own command gets these.

    @property
    def key(self) -> str:
        """Return its identity as a digest, since a command may hold a token.

        These digests are stored, so any change to what goes into them makes every alert be told again.
        """
        alert = self.alert
        place = 0  # Moving an entry in the config file does not make it new.
        identity = (alert.when, alert.after_seconds, alert.per, alert.usd, alert.percent, alert.command, place)
        project = (alert.project,) if alert.project else ()
        return hashlib.sha256(repr(identity + self.subject + project).encode()).hexdigest()[:20]


class _Session(NamedTuple):
    row: ActiveSession  # As in `now`.
    client: Client | None


def notifications(db: sqlite3.Connection, alerts: Sequence[Alert], now: datetime) -> list[Notification]:
    """Return all that applies now, or will if nothing changes. It includes what has been told before."""
    is_about_sessions = any(alert.when in ("waiting", "finished") or alert.per == "session" for alert in alerts)
    active = active_session_ids(db, now)
    states = session_states(db, also=active) if is_about_sessions else {}
    sessions = [_Session(session_now(db, session_id, state), state.client) for session_id, state in states.items()]
    found: list[Notification] = []
    for alert in alerts:
        if alert.when == "waiting":
            found += _waits(alert, sessions)
        elif alert.when == "finished":
            found += _finished_turns(db, alert, sessions, now)
        elif alert.when == "quota":
            found += _limits_reached(db, alert, now)
        elif alert.when == "cost":
            rows = [row for row, _ in sessions if row["session_id"] in active]
            found += _budgets_spent(db, alert, rows, now.astimezone().date())
    return found


def _waits(alert: Alert, sessions: Sequence[_Session]) -> Iterator[Notification]:
    for row, client in sessions:
        if row["state"] == "waiting" and client:
            tool = row["pending_call"] and actions.tool_of(row["pending_call"])
            message = text.dotted(f"{_project(row)} is waiting", row["waiting_for"], tool)
            details = text.dotted(row["pending_call"], _title(row), live.pane(row))
            subject = (client.session_id, client.status_since)
            yield Notification(alert, subject, message, client.session_id, _due_at(alert, client), details)


def _finished_turns(
    db: sqlite3.Connection, alert: Alert, sessions: Sequence[_Session], now: datetime
) -> Iterator[Notification]:
    for row, client in sessions:
        if row["state"] != "idle" or not client:
            continue
        recently = round(1000 * (now.timestamp() - alert.after_seconds - ACTIVE_FOR.total_seconds()))
        # A client is also idle after a resume, and for a moment after it has noted a new prompt.
        since = max(recently, client.session_since or 0, client.prompted_at or 0)
        if ending := actions.ending_since(db, row["session_id"], since):
            message = f"{_project(row)} {_ENDINGS[ending]}"
            details = text.dotted(_title(row), live.pane(row), row["last_action"])
            # A client becomes idle again when a menu is closed, which is no new turn.
            subject = (client.session_id, client.prompted_at or client.status_since)
            yield Notification(alert, subject, message, client.session_id, _due_at(alert, client), details)


def _budgets_spent(
    db: sqlite3.Connection, alert: Alert, active: Sequence[ActiveSession], today: date
) -> Iterable[Notification]:
    try:
        covered = find_projects_to_follow(db, alert.project) if alert.project else None
    except TailerError:  # Its message names other projects, which others may see on the screen.
        name = text.clip(alert.project, LONGEST_NAME)
        message = (
            f"The budget for {name} cannot be checked, because that is not one project: see `tailer usage --project`"
        )
        return [Notification(alert, (today.isoformat(), "no project"), message)]
    if alert.per != "session":
        return _expensive_period(db, alert, today, covered)
    if covered:
        active = [row for row in active if covered.has(row["session_id"], row["project"])]
    return _expensive_sessions(alert, active)


def _expensive_sessions(alert: Alert, rows: Sequence[ActiveSession]) -> Iterator[Notification]:
    for row in rows:
        for told in _about_budget(alert, row, row["session_id"], f"A session in {_project(row)}"):
            yield told._replace(session_id=row["session_id"], details=_title(row))


def _expensive_period(
    db: sqlite3.Connection, alert: Alert, today: date, covered: Covered | None
) -> Iterator[Notification]:
    monday = today - timedelta(today.weekday())
    periods = {"day": (today, today), "week": (monday, monday + timedelta(6))}
    first, last = periods.get(alert.per) or days_named(f"{today:%Y-%m}", today)
    filters, name = whole_days(first, last), _PERIOD_NAMES[alert.per]
    if covered:
        filters = filters._replace(projects=covered.projects, more_sessions=covered.more_sessions)
        project = covered.projects[0] if len(covered.projects) == 1 else alert.project
        name += f" in {text.clip(last_part(project), LONGEST_NAME)}"
    return _about_budget(alert, totals.spent(db, filters), first.isoformat(), name)


def _about_budget(alert: Alert, sums: Sums, subject: str, name: str) -> Iterator[Notification]:
    """Tell that the budget is spent, or else that it cannot be judged."""
    cost, budget = formatting.cost_of(sums), formatting.dollars(alert.usd)
    if (sums["total_cost_usd"] or 0) >= alert.usd:
        yield Notification(alert, (subject,), f"{name} has cost {cost}, and the budget is {budget}")
    elif lacks_a_price(sums):
        message = f"{name} has {wording.unpriced(sums)}, so the budget of {budget} cannot be checked"
        yield Notification(alert, (subject, "unpriced"), f"{message}: see `tailer status`")


def _limits_reached(db: sqlite3.Connection, alert: Alert, now: datetime) -> Iterator[Notification]:
    limits = quota.latest_readings(db, now)
    for limit in limits:
        if limit["used_percentage"] >= alert.percent:
            reset_ms = milliseconds(limit["resets_at"])
            # The reset is rounded, in case it differs by a second. Without a reset, a limit is told once a day.
            window = round(reset_ms / windows.START_STEP) if reset_ms else limit["read_at"][: len("2026-09-01")]
            message = f"The {live.limit_name(limit)} limit{live.of_account(limit, limits)} is {live.limit_use(limit)}"
            subject = (limit["name"], window, limit["account"], quota.times_lifted(db, limit, alert.percent))
            yield Notification(alert, subject, message)


def _due_at(alert: Alert, client: Client) -> float:
    return client.status_since / 1000 + alert.after_seconds


def _project(row: ActiveSession) -> str:
    return text.clip(last_part(row["project"] or ""), LONGEST_NAME) or "Claude Code"


def _title(row: ActiveSession) -> str:
    return text.clip(wording.title(row), LONGEST_NAME)
