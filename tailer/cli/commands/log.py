"""Define the command `log`."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.options import json_option, with_age_notes, with_settings
from tailer.cli.output import fitted, print_json, style
from tailer.config import Settings
from tailer.display import text
from tailer.display.log import Line, outline
from tailer.reports.filters import parse_filters
from tailer.reports.projects import project_names
from tailer.reports.sessions import log as report

_MARKDOWN = {"day": "\n## ", "project": "\n### ", "item": "- ", "reply": "  > "}


@click.command()
@filter_options.of_usage
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
@with_settings
@with_age_notes
def log(settings: Settings, markdown: bool, as_json: bool, since: str | None, **options: Any) -> None:
    """Show what got done, by day and project.

    It covers yesterday and today. With --branch it covers the whole branch, as a brief for picking the work up again.
    """
    if markdown and as_json:
        raise click.UsageError("choose one of --json and --markdown")
    first_day = report.first_day(since, options["until"], options["branch"])
    with database.reading(settings.db) as db:
        entries = report.log(db, parse_filters(db, since=first_day, **options))
        lines = list(outline(entries, project_names(db)))
    if as_json:
        print_json(entries)
    elif not lines:
        click.echo("No work matches." if first_day == since else "No work yesterday or today. Try --since 7d.")
    elif markdown:
        click.echo("\n".join(_MARKDOWN[kind] + text.for_markdown(words) for kind, words in lines).lstrip("\n"))
    else:
        click.echo("\n".join(_for_terminal(lines)).lstrip("\n"))


def _for_terminal(lines: Iterable[Line]) -> Iterator[str]:
    for kind, words in lines:
        if kind == "day":
            yield "\n" + style(words, bold=True, underline=True)
        elif kind == "project":
            yield "\n" + fitted(words, bold=True)
        elif kind == "item":
            yield from (f"  {line}" for line in text.wrap(words, text.terminal_width() - 2))
        else:
            yield from (style(f"    {line}", dim=True) for line in text.wrap(words, text.terminal_width() - 4))
