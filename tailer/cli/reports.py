"""`usage`, `sessions`, `show`, `search` and `sql`.

Each ends its read before it prints, since a read that waits for a pager makes the WAL grow.
"""

import functools
import sqlite3
import sys
from collections.abc import Sequence
from datetime import date, tzinfo
from typing import Any

import click

from tailer import database
from tailer.cli import output, pages, text
from tailer.cli.options import Command, json_option, text_argument, with_settings
from tailer.config import Settings
from tailer.reports import usage as usage_report
from tailer.reports.sessions import Record, find_projects, find_session_id, list_sessions
from tailer.store import lock

csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
project_option = click.option(
    "--project", metavar="PATH", type=text_argument, help="A project's path, or its last part."
)


def _day(value: str) -> date:
    try:
        day = date.fromisoformat(value)
    except ValueError:
        raise ValueError(f"{value!r} is not a date like 2026-09-01") from None
    return min(max(day, date(2, 1, 1)), date(9998, 1, 1))  # Any zone can convert these.


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a zone like Europe/Oslo") from None


def _notes_a_stopped_daemon(command: Command) -> Command:
    @functools.wraps(command)
    def wrapper(settings: Settings, **arguments: Any) -> None:
        command(settings, **arguments)
        if not lock.daemon(settings.db):
            click.echo("No daemon is running, so this is as of the last sync.", err=True)

    return wrapper


def _projects(db: sqlite3.Connection, name: str | None) -> list[str] | None:
    return None if name is None else find_projects(db, name)


def _print_data(names: Sequence[str], rows: Sequence[Record], as_json: bool, as_csv: bool) -> bool:
    """False if neither format was asked for."""
    if as_json and as_csv:
        raise click.UsageError("choose one of --json and --csv")
    if as_json:
        output.print_json(rows)
    elif as_csv:
        output.print_csv(names, ([row[name] for name in names] for row in rows))
    return as_json or as_csv


@click.command()
@click.option("--by", type=click.Choice(usage_report.GROUPINGS), default="day", help="A window is five hours.")
@click.option("--since", metavar="DATE", type=_day, help="The first day to include.")
@click.option("--until", metavar="DATE", type=_day, help="The last day to include.")
@click.option("--timezone", "zone", metavar="ZONE", type=_zone, help="Where days begin; local by default.")
@project_option
@json_option
@csv_option
@with_settings
@_notes_a_stopped_daemon
def usage(
    settings: Settings,
    by: str,
    since: date | None,
    until: date | None,
    zone: tzinfo | None,
    project: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Add up tokens and estimated cost."""
    with database.reading(settings.db) as db:
        rows = usage_report.usage(db, by, since=since, until=until, projects=_projects(db, project), zone=zone)
    if not _print_data([by, *usage_report.SUMS], rows, as_json, as_csv):
        pages.print_usage(by, rows)


@click.command()
@click.option("--title", type=text_argument, metavar="TEXT", help="Only those with exactly this custom title.")
@click.option("--orphaned", is_flag=True, help="Only those whose project folder is gone.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the N most recent.")
@project_option
@json_option
@csv_option
@with_settings
@_notes_a_stopped_daemon
def sessions(
    settings: Settings,
    title: str | None,
    orphaned: bool,
    limit: int | None,
    project: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List sessions, most recent first."""
    with database.reading(settings.db) as db:
        rows = list_sessions(db, title=title, projects=_projects(db, project), orphaned=orphaned)[:limit]
    names = ["session_id", "source", "project", "title", "started_at", "ended_at", *usage_report.SUMS]
    if not _print_data(names, rows, as_json, as_csv):
        pages.print_sessions(rows)


@click.command()
@click.argument("session", type=text_argument)
@click.option("--agent", metavar="ID", type=text_argument, help="A subagent's thread, not the main one.")
@click.option("--raw", is_flag=True, help="Print the original lines from the archive.")
@json_option
@with_settings
@_notes_a_stopped_daemon
def show(settings: Settings, session: str, agent: str | None, raw: bool, as_json: bool) -> None:
    """Print a conversation. SESSION is an id, the start of one, or a title."""
    from tailer.cli.conversation import print_conversation
    from tailer.reports.conversation import conversation, original_bytes

    with database.reading(settings.db) as db:
        session_id = find_session_id(db, session)
        if raw:
            for data in original_bytes(db, session_id, agent):
                click.echo(text.inert(data.decode(errors="replace")) if sys.stdout.isatty() else data, nl=False)
            return
        report = conversation(db, session_id, agent)
    if as_json:
        output.print_json(report)
    else:
        print_conversation(report)


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, required=True, metavar="TEXT", type=text_argument)
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, metavar="N", help="How many; 10 by default.")
@project_option
@json_option
@csv_option
@with_settings
@_notes_a_stopped_daemon
def search(
    settings: Settings, words: tuple[str, ...], limit: int, project: str | None, as_json: bool, as_csv: bool
) -> None:
    """Find what holds every word. Double quotes make a phrase."""
    from tailer.reports.search import pattern_of, search

    with database.reading(settings.db) as db:
        hits = search(db, " ".join(words), limit, _projects(db, project))
    names = ["session_id", "agent_id", "uuid", "kind", "timestamp", "title", "project", "snippet", "resume"]
    if not _print_data(names, hits, as_json, as_csv):
        pages.print_hits(hits, pattern_of(" ".join(words)))


@click.command()
@click.argument("statement", metavar="QUERY", type=text_argument)
@json_option
@csv_option
@with_settings
@_notes_a_stopped_daemon
def sql(settings: Settings, statement: str, as_json: bool, as_csv: bool) -> None:
    """Run one read-only SQL statement."""
    from tailer.reports.query import query

    with database.reading(settings.db) as db:
        names, rows = query(db, statement)
    if not _print_data(names, rows, as_json, as_csv):
        pages.print_query(names, rows)


COMMANDS = [usage, sessions, show, search, sql]
