"""Define the commands `team init`, `team add` and `push`, and the `--team` side of `usage`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import click

from tailer.cli.options import text_argument, with_age_notes, with_settings
from tailer.config import Settings
from tailer.display.formatting import counted
from tailer.display.text import one_line
from tailer.errors import TailerError
from tailer.extras import needing_extra
from tailer.reports.usage.rows import Group, Sums
from tailer.reports.usage.totals import groupings

if TYPE_CHECKING:
    from tailer.team.server import Server

dsn_option = click.option("--dsn", metavar="DSN", help="The team database; `[team] dsn` in the config by default.")


@click.group()
def team() -> None:
    """Set up the PostgreSQL database that holds a team's usage."""


@team.command()
@dsn_option
@with_settings
def init(settings: Settings, dsn: str | None) -> None:
    """Create the schema `team`, or upgrade it. This is safe to repeat."""
    with _connected(settings, dsn, as_administrator=True) as server:
        from tailer.team import admin

        had_schema = admin.init(server)
    click.echo(
        "The team database is up to date." if had_schema else "Created the team database. Next: tailer team add LOGIN"
    )


@team.command()
@click.argument("login", metavar="ROLE", type=text_argument)
@click.option("--reader", "as_reader", is_flag=True, help="Let it read everyone's usage, and not push.")
@dsn_option
@with_settings
def add(settings: Settings, login: str, as_reader: bool, dsn: str | None) -> None:
    """Let a login push and read its own rows. The login is created if it does not exist."""
    with _connected(settings, dsn, as_administrator=True) as server:
        from tailer.team import admin

        is_new = admin.add(server, login, as_reader=as_reader)
    click.echo(one_line(f"{login} can read everyone's usage." if as_reader else f"{login} can push."))
    if is_new:
        quoted = '"' + login.replace('"', '""') + '"'
        click.echo(one_line(f"The login is new, and has no password. To set one, in psql: \\password {quoted}"))


@click.command()
@click.option("--dry-run", is_flag=True, help="Print what would be sent, one JSON object per line, and send nothing.")
@dsn_option
@with_settings
@with_age_notes
def push(settings: Settings, dry_run: bool, dsn: str | None) -> None:
    """Send usage to the team database. No conversation text is sent."""
    if dry_run:
        _print_plan(settings, dsn)
        return
    with _connected(settings, dsn) as server:
        from tailer.team.push import push

        pushed = push(settings, server)
    if pushed.refusals:
        refused = f"The team database refused {counted(len(pushed.refusals), 'row')}; the first: {pushed.refusals[0]}"
        click.echo(one_line(refused), err=True)
    click.echo(f"Pushed {_amount(pushed.rows, pushed.hours)}." if pushed.has_changes else "Nothing new to push.")


def usage(
    settings: Settings, dsn: str | None, by: Sequence[str], options: dict[str, Any]
) -> tuple[list[str], list[Group[Sums]]]:
    """Return the names of the label columns, and the groups."""
    with _connected(settings, dsn) as server:
        from tailer.team import usage as report

        filters = report.parse_filters(server, **options)
        groups = report.usage(server, by, filters)
        if not report.sees_everyone(server):
            click.echo("These are your own rows: only a reader sees everyone's.", err=True)
    return [*groupings(by), *(["last_push"] if "developer" in by else [])], groups


def _print_plan(settings: Settings, flag: str | None) -> None:
    with needing_extra("team"):
        from tailer.team.plan import Plan
    has_server = _dsn(settings, flag) is not None
    with _connected(settings, flag) if has_server else nullcontext() as server:
        plan = Plan(settings, server)
        calls = list(plan.calls())
    for call in calls:
        # This is printed as ASCII, so that no control character reaches a terminal.
        click.echo("\n".join(json.dumps(json.loads(item)) for item in [*call.changes, *call.rows()]))
    which = "A push" if has_server else "With no DSN, this is a first push. It"
    amount = _amount(plan.rows, plan.hours)
    click.echo(f"{which} would send {amount}, with random ids for this file and for the push.", err=True)


def _amount(rows: int, hours: int) -> str:
    return f"{counted(rows, 'row')} for {counted(hours, 'hour')}"


def _dsn(settings: Settings, flag: str | None) -> str | None:
    """Return the DSN from the flag or the config. With an empty one, libpq uses only its own variables."""
    return settings.team.dsn if flag is None and settings.team else flag


@contextmanager
def _connected(settings: Settings, flag: str | None, *, as_administrator: bool = False) -> Iterator["Server"]:
    with needing_extra("team"):
        from tailer.team.server import connected, connected_as_member
    dsn = _dsn(settings, flag)
    if dsn is None:
        raise TailerError("which team database? Give --dsn, or set `dsn` under [team] in the config")
    with connected(dsn) if as_administrator else connected_as_member(dsn) as server:
        yield server
