"""`usage`, `sessions`, `show`, `export`, `search` and `sql`.

Each ends its read before it prints, since a read that waits for a pager makes the WAL grow.
"""

import sys
from collections.abc import Sequence
from typing import Any

import click

from tailer import database
from tailer.cli import filters, output, pages, team
from tailer.cli.options import (
    failing_on_damage,
    json_option,
    note_the_age,
    noting_the_age,
    text_argument,
    with_settings,
)
from tailer.config import Settings
from tailer.display import text, wording
from tailer.reports import Record
from tailer.reports import usage as usage_report
from tailer.reports.names import find_session_id
from tailer.reports.sessions import ORDERS, list_sessions
from tailer.transcript.content import KINDS_WITH_TEXT

HITS = 10

csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")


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
@click.option(
    "--by",
    type=click.Choice([*usage_report.GROUPINGS, "developer"]),
    metavar="GROUP",
    multiple=True,
    default=["day"],
    help=f"One of {', '.join(usage_report.GROUPINGS)}, or developer with --team. A window is five hours. "
    "Repeat it to split each group.",
)
@filters.since
@filters.until
@filters.zone
@filters.project
@click.option("--team", "of_team", is_flag=True, help="Ask the team store, whose days are UTC's by default.")
@team.dsn_option
@json_option
@csv_option
@with_settings
def usage(
    settings: Settings, by: tuple[str, ...], of_team: bool, dsn: str | None, as_json: bool, as_csv: bool, **chosen: Any
) -> None:
    """Add up tokens and estimated cost."""
    if of_team:
        labels, rows = team.usage(settings, dsn, by, chosen, is_for_a_program=as_json or as_csv)
    elif "developer" in by or dsn is not None:
        raise click.UsageError("--by developer and --dsn need --team")
    else:
        labels = usage_report.labels(by)
        with database.reading(settings.db) as db:
            rows = usage_report.usage(db, by, filters.select(db, chosen, is_for_a_program=as_json or as_csv))
    names = list(dict.fromkeys([*by, *usage_report.SUMS, *labels]))
    if not _print_data(names, rows, as_json, as_csv):
        pages.print_usage(labels, rows)
    if not of_team:
        note_the_age(settings)


@click.command()
@click.option("--title", type=text_argument, metavar="TEXT", help="Only those with exactly this custom title.")
@click.option("--orphaned", is_flag=True, help="Only those whose project folder is gone.")
@click.option("--sort", type=click.Choice(list(ORDERS)), default="recent", help="Which come first.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N.")
@filters.since
@filters.until
@filters.project
@json_option
@csv_option
@with_settings
@noting_the_age
def sessions(
    settings: Settings,
    title: str | None,
    orphaned: bool,
    sort: str,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    **chosen: Any,
) -> None:
    """List sessions, most recent first."""
    with database.reading(settings.db) as db:
        selection = filters.select(db, chosen, is_for_a_program=as_json or as_csv)
        rows = list_sessions(db, selection, title=title, orphaned=orphaned, order=sort, limit=limit)
    names = ["session_id", "source", "project", "title", "started_at", "ended_at"]
    names += [*usage_report.SUMS, "missing_since", "is_active"]
    if not _print_data(names, rows, as_json, as_csv):
        pages.print_sessions(rows)


@click.command()
@click.argument("session", type=text_argument)
@click.option("--agent", metavar="ID", type=text_argument, help="A subagent's thread, not the main one.")
@click.option("--raw", is_flag=True, help="Print the original lines from the archive.")
@json_option
@with_settings
@noting_the_age
def show(settings: Settings, session: str, agent: str | None, raw: bool, as_json: bool) -> None:
    """Print a conversation and what it cost. SESSION is an id, the start of one, or a title."""
    from tailer.cli.conversation import print_conversation
    from tailer.reports.conversation import conversation
    from tailer.reports.threads import original_bytes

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


@click.command()
@click.argument("session", type=text_argument)
@click.option("--format", "file_format", type=click.Choice(["md", "html"]), default="md", help="Markdown by default.")
@with_settings
@noting_the_age
def export(settings: Settings, session: str, file_format: str) -> None:
    """Print a whole session as one document, with its subagents and tool output."""
    from tailer.display.export import document
    from tailer.reports.conversation import whole_session

    with database.reading(settings.db) as db:
        report = whole_session(db, find_session_id(db, session))
    for piece in document(report, file_format):
        click.echo(piece.encode(), nl=False)  # A document is UTF-8, whatever the locale.


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, required=True, metavar="TEXT", type=text_argument)
@click.option(
    "--kind",
    "kinds",
    type=click.Choice(KINDS_WITH_TEXT),
    metavar="KIND",
    multiple=True,
    help="Only this kind of node, such as prompt, reply, tool_call or tool_result; repeat for several.",
)
@click.option("--archive", "in_archive", is_flag=True, help="Scan every archived byte for exactly this text, by file.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), metavar="N", help=f"How many; {HITS} by default, or all with --archive."
)
@filters.since
@filters.until
@filters.project
@filters.session
@json_option
@csv_option
@with_settings
@noting_the_age
def search(
    settings: Settings,
    words: tuple[str, ...],
    kinds: tuple[str, ...],
    in_archive: bool,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    **chosen: Any,
) -> None:
    """Find what holds every word. Double quotes make a phrase, and word* a prefix."""
    from tailer.reports.search import search
    from tailer.reports.terms import pattern_of, terms_of

    if in_archive and kinds:
        raise click.UsageError("--archive scans bytes, which have no --kind")
    if in_archive:
        _search_archive(settings, " ".join(words), limit, as_json, as_csv, chosen)
        return
    terms = terms_of(" ".join(words))
    with database.reading(settings.db) as db:
        selection = filters.select(db, chosen, is_for_a_program=as_json or as_csv)
        hits = search(db, terms, selection, settings, limit=limit or HITS, kinds=kinds)
    names = ["session_id", "agent_id", "uuid", "kind", "timestamp", "title", "project", "snippet", "resume"]
    if not _print_data(names, hits, as_json, as_csv):
        pages.print_hits(hits, pattern_of(terms))
    if not hits:
        click.echo(wording.ARCHIVE_HAS_MORE, err=as_json or as_csv)


def _search_archive(
    settings: Settings, wanted: str, limit: int | None, as_json: bool, as_csv: bool, chosen: dict[str, Any]
) -> None:
    from tailer.reports.archive_search import COLUMNS, search_archive

    with failing_on_damage() as if_damaged:
        with database.reading(settings.db) as db:
            selection = filters.select(db, chosen, is_for_a_program=as_json or as_csv)
            files = search_archive(db, wanted, selection, if_damaged)[:limit]
        if not _print_data(COLUMNS, files, as_json, as_csv):
            pages.print_files_holding(wanted, files)


@click.command()
@click.argument("statement", metavar="QUERY", type=text_argument)
@json_option
@csv_option
@with_settings
@noting_the_age
def sql(settings: Settings, statement: str, as_json: bool, as_csv: bool) -> None:
    """Run one read-only SQL statement."""
    from tailer.reports.query import query

    with database.reading(settings.db) as db:
        names, unread = query(db, statement)
        rows = list(unread)
    if not _print_data(names, rows, as_json, as_csv):
        pages.print_query(names, rows)


COMMANDS = [usage, sessions, show, export, search, sql]
