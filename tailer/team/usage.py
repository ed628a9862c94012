"""Report usage from the team database. The daily sums are used where they are enough, and else the single rows."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import partial

from psycopg.rows import dict_row

from tailer.errors import TailerError
from tailer.reports import labels
from tailer.reports.filters import Filters, date_filters
from tailer.reports.projects import no_such_project
from tailer.reports.usage import totals as local
from tailer.reports.usage.rows import Group, Sums
from tailer.sources.projects import last_part
from tailer.system.times import utc_text
from tailer.team.server import Server, value

_PERIODS = {
    "hour": """to_char({time}, 'YYYY-MM-DD"T"HH24":00"TZH:TZM')""",
    "day": "to_char({time}, 'YYYY-MM-DD')",
    "week": "to_char(date_trunc('week', {time}), 'YYYY-MM-DD')",
    "month": "to_char({time}, 'YYYY-MM')",
}
_IN_DAILY_SUMS = {"developer", "day", "week", "month", "project", "model"}
# Any other group needs what is not pushed, such as the links between sessions, or belongs to one account.
GROUPINGS = (
    *_PERIODS,
    "developer",
    "project",
    "branch",
    "model",
    "session",
    "agent",
    "skill",
    "mcp",
    "effort",
    "source",
)
_PROJECTS = "SELECT DISTINCT project FROM team.daily_sums WHERE project IS NOT NULL ORDER BY 1"
_SEES_ALL = """
    SELECT NOT row_security_active('team.developers') OR pg_has_role(reader_role, 'USAGE') FROM team.setup
"""


def parse_filters(
    server: Server,
    *,
    since: str | None,
    until: str | None,
    project: str | None,
    model: str | None,
    source: str | None,
    branch: str | None,
    zone: tzinfo | None,
) -> Filters:
    """Return the filters for what a user typed. A team has no single local time, so the default zone is UTC."""
    wanted = labels.chosen(partial(_values_of, server), model=model, source=source, branch=branch)
    days = date_filters(since, until, zone or UTC)._replace(labels=wanted)
    if project is None:
        return days
    known = [name for (name,) in server.execute(_PROJECTS)]
    if last_part(project) not in known:
        raise TailerError(no_such_project(project, known))
    return days._replace(projects=[last_part(project)])


def usage(server: Server, by: Sequence[str], filters: Filters) -> list[Group[Sums]]:
    """Return the groups, each with the labels in `groupings(by)`. One with a developer also has `last_push`."""
    by = local.groupings(by)
    if unknown := [grouping for grouping in by if grouping not in GROUPINGS]:
        raise TailerError(f"--team cannot group by {unknown[0]}: the team database has {', '.join(GROUPINGS)}")
    with server.transaction(), server.cursor(row_factory=dict_row) as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SELECT set_config('TimeZone', %s, true)", [str(filters.zone)])
        parameters = {
            "start": _moment(filters.start_ms),
            "stop": _moment(filters.stop_ms),
            "projects": filters.projects,
            **filters.labels,
        }
        rows = cursor.execute(_query(by, filters), parameters).fetchall()
        last_pushes = _last_pushes(server) if "developer" in by else {}
    if by == ["developer"]:  # List those with no usage too, to show who has stopped pushing.
        silent = last_pushes.keys() - {row["developer"] for row in rows}
        rows += [{"developer": name, **dict.fromkeys(local.SUMS)} for name in silent]
    if last_pushes:
        rows = [row | {"last_push": last_pushes.get(row["developer"])} for row in rows]
    return local.groups_in_order(by, rows)


def sees_everyone(server: Server) -> bool:
    return bool(value(server, _SEES_ALL))


def _values_of(server: Server, column: str) -> list[str | None]:
    source = "team.daily_sums" if column in _IN_DAILY_SUMS else "team.terms"
    return [name for (name,) in server.execute(f"SELECT DISTINCT {column} FROM {source}")]


def _query(by: Sequence[str], filters: Filters) -> str:
    needs_days = filters.start_ms is not None or filters.stop_ms is not None or not _PERIODS.keys().isdisjoint(by)
    if _IN_DAILY_SUMS.issuperset([*by, *filters.labels]) and (str(filters.zone) == "UTC" or not needs_days):
        source, time = "team.daily_sums", "day"
    else:
        source, time = "team.terms", '"timestamp"'
    keys = [_PERIODS[name].format(time=time) if name in _PERIODS else local.COLUMNS.get(name, name) for name in by]
    columns = [f'{key} AS "{name}"' for name, key in zip(by, keys, strict=True)]
    columns += [f"sum({name}){'' if name.endswith('_usd') else '::bigint'} AS {name}" for name in local.SUMS]
    conditions = {
        f"{time} >= %(start)s": filters.start_ms,
        f"{time} < %(stop)s": filters.stop_ms,
        "project = ANY (%(projects)s)": filters.projects,
        **{f"coalesce({column}, '') = ANY (%({column})s)": values for column, values in filters.labels.items()},
    }
    where = " AND ".join(condition for condition, limit in conditions.items() if limit is not None)
    return f"SELECT {', '.join(columns)} FROM {source} WHERE {where or 'true'} GROUP BY {', '.join(keys)}"


def _last_pushes(server: Server) -> dict[str, str | None]:
    # The time is read as a number, since psycopg cannot read a time in every DateStyle that a server may have.
    rows = server.execute("SELECT developer, (1000 * extract(epoch FROM last_push))::bigint FROM team.developers")
    return {developer: utc_text(time_ms) for developer, time_ms in rows}


def _moment(time_ms: int | None) -> datetime | None:
    return None if time_ms is None else datetime.fromtimestamp(time_ms / 1000, UTC)
