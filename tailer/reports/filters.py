"""Define the filters that all reports share, and parse them from what a user typed."""

import json
import re
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.reports.labels import chosen
from tailer.reports.names import find_session_id
from tailer.reports.projects import all_projects, find_projects, no_such_project
from tailer.reports.statement import Parameters, statement
from tailer.system import native
from tailer.system.times import utc_text

_IN_PROJECTS = "project IN (SELECT value FROM json_each(:projects))"
_SESSION_IN_PROJECTS = f"session_id IN (SELECT session_id FROM sessions\n    WHERE {_IN_PROJECTS})"

DATE_FORMATS = "2026-09-01, 2026-09, today, yesterday or 7d"
_EARLIEST_YEAR = 1900  # An earlier one is a slip: a browser's date field turns 26 into 0026.
_LATEST = date(9998, 1, 1)  # Dates up to this one are valid in every time zone.

_DAYS_AGO = re.compile(r"(\d{1,5})[dD]", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", re.ASCII)


class Filters(NamedTuple):
    """The filters of a report. A field that is None does not filter."""

    start_ms: int | None = None
    stop_ms: int | None = None  # The first moment that is left out.
    projects: Sequence[str] | None = None
    session_id: str | None = None
    agent_id: str | None = None
    chain_id: str | None = None
    zone: tzinfo | None = None  # The time zone in which days begin. None means local time.
    among: Collection[str] | None = None  # The only sessions that the reader may know of.
    more_sessions: Sequence[str] = ()  # These pass the filter of `projects` too.
    labels: Mapping[str, Sequence[str]] = {}  # The wanted values of some columns of `usage_sums`, with "" for NULL.

    def conditions(self, time: str, end: str | None = None, *, has_project: bool = False) -> list[str]:
        """Return the SQL conditions for a view that has `session_id` and the column `time`.

        If a row covers a span of time, `end` names the column with its end.
        """
        in_projects = _IN_PROJECTS if has_project else _SESSION_IN_PROJECTS
        if self.more_sessions:
            in_projects = f"({in_projects} OR session_id IN (SELECT value FROM json_each(:more_sessions)))"
        by_parameter = {
            "start": f"{end or time} >= :start",
            "stop": f"{time} < :stop",
            "projects": in_projects,
            "session_id": "session_id = :session_id",
            "among": "session_id IN (SELECT value FROM json_each(:among))",
            "agent_id": "agent_id = :agent_id",
            "chain_id": "session_id IN (SELECT session_id FROM sessions WHERE chain_id = :chain_id)",
        }
        parameters = self.parameters()
        return [condition for name, condition in by_parameter.items() if parameters[name] is not None]

    def conditions_on_usage(self, time: str = "started_at") -> list[str]:
        """Return the SQL conditions for the view `usage_sums`, or for requests."""
        of_labels = [f"coalesce({column}, '') IN (SELECT value FROM json_each(:{column}))" for column in self.labels]
        return self.conditions(time, has_project=True) + of_labels

    @property
    def can_split_a_session(self) -> bool:
        return bool(self.labels) or self.start_ms is not None or self.stop_ms is not None

    def parameters(self) -> Parameters:
        return {
            "start": utc_text(self.start_ms),
            "stop": utc_text(self.stop_ms),
            "projects": None if self.projects is None else json.dumps(self.projects),
            "more_sessions": json.dumps(self.more_sessions) if self.more_sessions else None,
            "session_id": self.session_id,
            "among": None if self.among is None else json.dumps(list(self.among)),
            "agent_id": self.agent_id,
            "chain_id": self.chain_id,
            **{column: json.dumps(values) for column, values in self.labels.items()},
        }


def parse_filters(
    db: sqlite3.Connection,
    *,
    since: str | None = None,
    until: str | None = None,
    project: str | None = None,
    session: str | None = None,
    model: str | None = None,
    source: str | None = None,
    branch: str | None = None,
    zone: tzinfo | None = None,
    among: Collection[str] | None = None,
) -> Filters:
    """Return the filters for what a user typed. Raise an error if they can match nothing."""
    labels = chosen(partial(_values_in_usage, db, among), model=model, source=source, branch=branch)
    filters = date_filters(since, until, zone)._replace(among=among, labels=labels)
    if project is not None:
        covered = find_projects(db, project, among)
        if covered.is_empty:
            raise TailerError(no_such_project(project, all_projects(db, among)))
        filters = filters._replace(projects=covered.projects, more_sessions=covered.more_sessions)
    return filters if session is None else filters._replace(session_id=find_session_id(db, session, among=among))


def _values_in_usage(db: sqlite3.Connection, among: Collection[str] | None, column: str) -> list[str | None]:
    known = Filters(among=among)
    query = statement([column], "usage_sums", known.conditions_on_usage(), "GROUP BY 1", parameters=known.parameters())
    return [row[column] for row in query.rows(db)]


def date_filters(since: str | None, until: str | None, zone: tzinfo | None) -> Filters:
    """Return the filters for a range of dates. Both dates are included."""
    today = datetime.now(zone).date()
    first = None if since is None else days_named(since, today).first
    last = None if until is None else days_named(until, today).last
    if first and last and first > last:
        raise TailerError(f"the dates are reversed: since {first} is after until {last}")
    return whole_days(first, last, zone)


def whole_days(first: date | None, last: date | None, zone: tzinfo | None = None) -> Filters:
    """Return the filters from the start of the first day to the end of the last. None leaves that side open."""
    return Filters(
        start_ms=None if first is None else midnight_ms(first, zone),
        stop_ms=None if last is None else midnight_ms(last + timedelta(1), zone),
        zone=zone,
    )


def zone_named(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise TailerError(f"{name!r} is not a zone like Europe/Oslo") from None


def midnight_ms(day: date, zone: tzinfo | None = None) -> int:
    """Return the time at which the day begins, in milliseconds since the epoch."""
    if zone is None and day.year not in native.LOCAL_YEARS:
        zone = UTC
    return round(1000 * datetime.combine(day, time.min, zone).timestamp())


class Days(NamedTuple):
    first: date
    last: date


def days_named(text: str, today: date) -> Days:
    """Return the first and the last day that the text names. It can name one day or a whole month."""
    try:
        first, last = _parse_days(text.strip(), today)
    except ValueError:
        raise TailerError(f"{text!r} is not a date like {DATE_FORMATS}") from None
    if first.year < _EARLIEST_YEAR and not counts_from_today(text):
        raise TailerError(f"{text!r} is before {_EARLIEST_YEAR}: write the year in full, such as {today.year}")
    return Days(min(first, _LATEST), min(last, _LATEST))


def counts_from_today(text: str) -> bool:
    return bool(_days_ago(text.strip()))


def _days_ago(text: str) -> re.Match[str] | None:
    return _DAYS_AGO.fullmatch({"today": "0d", "yesterday": "1d"}.get(text.lower(), text))


def _parse_days(text: str, today: date) -> Days:
    if ago := _days_ago(text):
        day = today - timedelta(int(ago[1]))
    elif parts := _YEAR_FIRST.fullmatch(text):
        year, month = int(parts[1]), int(parts[2])
        if not parts[3]:
            from calendar import monthrange  # The status line starts faster without this.

            _, length = monthrange(year, month)
            return Days(date(year, month, 1), date(year, month, length))
        day = date(year, month, int(parts[3]))
    else:
        day = date.fromisoformat(text)
    return Days(day, day)
