"""Define the command `search`."""

import re
from collections.abc import Sequence
from typing import Any

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.options import csv_option, failing_on_damage, json_option, noting_the_age, text_argument, with_settings
from tailer.cli.output import fitted, print_data, style
from tailer.config import Settings
from tailer.display import formatting, text, wording
from tailer.reports import ResultRow
from tailer.transcript.content import KINDS_WITH_TEXT

HITS = 10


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
    "--limit",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help=f"The number of hits; {HITS} by default, or all with --archive.",
)
@filter_options.since
@filter_options.until
@filter_options.project
@filter_options.session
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
    **options: Any,
) -> None:
    """Find the nodes that contain every word. Double quotes make a phrase, and word* is a prefix."""
    from tailer.reports.search import search
    from tailer.reports.terms import pattern_of, terms_of

    if in_archive and kinds:
        raise click.UsageError("--archive scans bytes, which have no --kind")
    if in_archive:
        _search_archive(settings, " ".join(words), limit, as_json, as_csv, options)
        return
    terms = terms_of(" ".join(words))
    with database.reading(settings.db) as db:
        filters = filter_options.parse(db, options, is_for_a_program=as_json or as_csv)
        hits = search(db, terms, filters, settings, limit=limit or HITS, kinds=kinds)
    names = ["session_id", "agent_id", "uuid", "kind", "timestamp", "title", "project", "snippet", "resume"]
    if not print_data(names, hits, as_json, as_csv):
        _print_hits(hits, pattern_of(terms))
    if not hits:
        click.echo(wording.ARCHIVE_HAS_MORE, err=as_json or as_csv)


def _search_archive(
    settings: Settings, wanted: str, limit: int | None, as_json: bool, as_csv: bool, options: dict[str, Any]
) -> None:
    from tailer.reports.archive_search import COLUMNS, search_archive

    with failing_on_damage() as if_damaged:
        with database.reading(settings.db) as db:
            filters = filter_options.parse(db, options, is_for_a_program=as_json or as_csv)
            files = search_archive(db, wanted, filters, if_damaged)[:limit]
        if not print_data(COLUMNS, files, as_json, as_csv):
            _print_files_containing(wanted, files)


def _print_hits(hits: Sequence[ResultRow], pattern: re.Pattern[str]) -> None:
    for hit in hits:
        where = text.dotted(
            (hit["session_id"] or "")[:8], formatting.local_time(hit["timestamp"]), hit["kind"], hit["title"]
        )
        _print_hit(where, hit["snippet"], pattern, hit["resume"] or "")
    if not hits:
        click.echo("No matches.")


def _print_files_containing(wanted: str, files: Sequence[ResultRow]) -> None:
    for file in files:
        times = formatting.times(file["matches"])
        where = text.dotted(
            (file["session_id"] or "")[:8], formatting.local_time(file["last_at"]), times, file["title"]
        )
        path = f"{file['path']} (gone from disk)" if file["missing_since"] else file["path"]
        _print_hit(where, file["snippet"], re.compile(re.escape(wanted)), path)
    if not files:
        click.echo("No matches.")


def _print_hit(heading: str, snippet: str, pattern: re.Pattern[str], footer: str) -> None:
    click.echo(fitted(heading, bold=True))
    for line in text.wrap(text.one_line(snippet), text.terminal_width() - 2):
        click.echo("  " + pattern.sub(lambda match: style(match[0], fg="yellow", bold=True), line))
    click.echo(style(f"  {text.one_line(footer)}", dim=True) + "\n")
