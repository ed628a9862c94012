"""Define the command `search`."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.options import csv_option, failing_on_damage, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import fitted, print_data, style
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.display import search as search_wording
from tailer.reports.filters import parse_filters
from tailer.reports.search import results as report
from tailer.reports.search.matches import Scope
from tailer.reports.search.query import parse_query
from tailer.reports.search.terms import Span
from tailer.transcript.content import KINDS_WITH_TEXT

if TYPE_CHECKING:
    from tailer.reports.search.archive import FileWithText

HITS = 10

_COLUMNS = ("session_id", "agent_id", "uuid", "kind", "timestamp", "title", "project", "snippet", "resume")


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
@click.option("--loose", is_flag=True, help="Always list near hits after the exact ones, also in JSON and CSV.")
@click.option("--archive", "in_archive", is_flag=True, help="Scan every archived byte for exactly this text, by file.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help=f"The number of hits on a page; {HITS} by default, or all with --archive.",
)
@click.option("--page", type=click.IntRange(1), default=1, metavar="N", help="The page of hits, from 1.")
@filter_options.since
@filter_options.until
@filter_options.project
@filter_options.session
@json_option
@csv_option
@with_settings
@with_age_notes
def search(
    settings: Settings,
    words: tuple[str, ...],
    kinds: tuple[str, ...],
    loose: bool,
    in_archive: bool,
    limit: int | None,
    page: int,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Find text in any session, even from memory.

    A hit has every word. If there are few, near hits follow, so a whole question works too.

    \b
    flaky OR intermittent   either word
    migrat*                 a prefix
    '"the .env file"'       a phrase, whose punctuation counts
    """
    if in_archive and (kinds or loose or page > 1):
        raise click.UsageError("--archive scans bytes, so it takes no --kind, --loose or --page")
    if in_archive:
        _search_archive(settings, " ".join(words), limit, as_json, as_csv, options)
        return
    query = parse_query(" ".join(words))
    is_for_a_program = as_json or as_csv
    limit = limit or HITS
    with database.reading(settings.db) as db:
        results = report.search(
            db,
            query,
            Scope(parse_filters(db, **options), kinds),
            settings,
            limit=limit,
            start=(page - 1) * limit,
            with_near="always" if loose else "never" if is_for_a_program else "after_few",
        )
    if print_data([*_COLUMNS, "is_exact"] if loose else _COLUMNS, results.hits, as_json, as_csv):
        notes = [*search_wording.corrections(results), *_closing_notes(results, page)]
        if not (results.hits or loose) and query.has_unquoted_words:
            notes.append("--loose adds near hits.")
    else:
        _print_hits(results)
        notes = list(_closing_notes(results, page))
    for note in notes:
        click.echo(text.one_line(note), err=is_for_a_program)
    _warn_of_misspelled_options(words)


def _warn_of_misspelled_options(words: Sequence[str]) -> None:
    """Warn of a word that looks like an option. An unknown option is text to find, as in `tailer search --force`."""
    options = [name for option in search.params for name in option.opts if name.startswith("--")]
    for word in words:
        if word.startswith("--") and (similar := get_close_matches(word, options, n=1, cutoff=0.8)):
            click.echo(text.one_line(f"{word} was taken as text to find. Did you mean {similar[0]}?"), err=True)


def _search_archive(
    settings: Settings, wanted: str, limit: int | None, as_json: bool, as_csv: bool, options: dict[str, Any]
) -> None:
    from tailer.reports.search.archive import COLUMNS, search_archive

    with failing_on_damage() as if_damaged:
        with database.reading(settings.db) as db:
            filters = parse_filters(db, **options)
            files = search_archive(db, wanted, filters, if_damaged)[:limit]
        if not print_data(COLUMNS, files, as_json, as_csv):
            _print_files_containing(wanted, files)


def _print_hits(results: report.Results) -> None:
    first_near = next((hit for hit in results.hits if not hit["is_exact"]), None)
    for hit in results.hits:
        if hit is first_near:
            for line in search_wording.NEAR_HITS, *search_wording.corrections(results):
                click.echo("\n".join(text.wrap(text.one_line(line), text.terminal_width())))
            click.echo()
        label = None if hit["is_exact"] else "near"
        time = formatting.local_time(hit["timestamp"])
        where = text.dotted((hit["session_id"] or "")[:8], label, time, search_wording.kind(hit), hit["title"])
        _print_hit(where, hit["snippet"], partial(results.marks, hit), hit["resume"] or "")


def _closing_notes(results: report.Results, page: int) -> Iterator[str]:
    more = "near hits" if results.near_hits else "matches"
    next_page = f"For more {more}, add --page {page + 1}." if results.has_more else ""
    yield f"{search_wording.count(results)}. {next_page or search_wording.why_empty(results)}".rstrip()
    for hidden in results.hidden:
        yield search_wording.hidden(hidden, "--{}".format)
    if hint := search_wording.archive_hint(results):
        yield hint


def _print_files_containing(wanted: str, files: Sequence["FileWithText"]) -> None:
    def marks(snippet: str) -> Iterator[Span]:
        return (match.span() for match in re.finditer(re.escape(wanted), snippet))

    for file in files:
        times = formatting.times(file["matches"])
        where = text.dotted(
            (file["session_id"] or "")[:8], formatting.local_time(file["last_at"]), times, file["title"]
        )
        path = f"{file['path']} (gone from disk)" if file["missing_since"] else file["path"]
        _print_hit(where, file["snippet"], marks, path)
    if not files:
        click.echo("No matches.")


def _print_hit(heading: str, snippet: str, marks: Callable[[str], Iterable[Span]], footer: str) -> None:
    wrapped = "\n  ".join(text.wrap(text.one_line(snippet), text.terminal_width() - 2))
    pieces = text.split_at(wrapped, marks(wrapped))
    click.echo(fitted(heading, bold=True))
    click.echo("  " + "".join(style(piece, fg="yellow", bold=True) if is_in else piece for piece, is_in in pieces))
    click.echo(style(f"  {text.one_line(footer)}", dim=True) + "\n")
