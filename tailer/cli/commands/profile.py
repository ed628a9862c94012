"""Define the command `profile`."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from tailer import database
from tailer.cli import filter_options
from tailer.cli.options import csv_option, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import Column, bar, fitted, left_out, pad, print_data, style
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.display import profile as wording
from tailer.reports.filters import parse_filters
from tailer.reports.projects import project_names
from tailer.reports.usage import profile as report
from tailer.reports.usage.rows import ProfileRow

LONGEST_BAR = 20
WIDEST_NAME = 56
_FIGURES_WIDTH = 34


@click.command()
@click.argument("session", type=text_argument, required=False)
@filter_options.of_usage
@click.option("--limit", type=click.IntRange(0), default=5, metavar="N", help="Subjects for each cause; 5 by default.")
@json_option
@csv_option
@with_settings
@with_age_notes
def profile(settings: Settings, limit: int, as_json: bool, as_csv: bool, **options: Any) -> None:
    """Show what filled the bill, in all or in one session.

    A token costs its write, and its share of every later request until it leaves the context.
    """
    with database.reading(settings.db) as db:
        found, names = report.profile(db, parse_filters(db, **options)), project_names(db)
    if not print_data(list(ProfileRow.__annotations__), found.rows, as_json, as_csv):
        click.echo("\n".join(_lines(found, names, limit)) if found.rows else "No usage matches.")


def _lines(found: report.Report, names: Mapping[str, str], limit: int) -> Iterator[str]:
    room = text.terminal_width()
    width = max(16, min(WIDEST_NAME, room - _FIGURES_WIDTH))
    for section in wording.sections(found.rows):
        cost = wording.cost(section.cost_usd, section.is_estimate)
        heading = style(f"{section.name:<{width + 2}}{cost:>11} {section.share:4.0%}  ", bold=True)
        yield heading + style(bar(section.share * min(LONGEST_BAR, max(0, room - width - 20))), fg="cyan")
        for row in section.rows[:limit]:
            name = _fit(wording.subject(row["subject"], names), width)
            size = f"{row['times']:>6,}x {formatting.tokens(row['tokens']):>6} tokens"
            yield f"  {name}{wording.cost(row['cost_usd'], row['is_estimate']):>11}{style(size, dim=True)}"
        if limit and (rest := section.rows[limit:]):
            cost = wording.cost(sum(row["cost_usd"] for row in rest), is_estimate=True)
            yield style(f"  {f'{len(rest):,} more':<{width}}{cost:>11}", dim=True)
        yield from (style(f"  {line}", dim=True) for line in text.wrap(section.advice, room - 2) if line)
        yield ""
    yield style(f"{'Total':<{width + 2}}{formatting.cost_of(found.total):>11}", bold=True)
    yield from (style(line, dim=True) for line in text.wrap(wording.ESTIMATES, room))
    yield from left_out(found.total)
    if found.jumps:
        yield "\n" + style("Where the context jumped", bold=True)
    for jump in found.jumps:
        yield fitted(f"  {formatting.local_time(jump['started_at'], '%m-%d %H:%M')}  {(jump['prompt'] or '')[:room]}")
        yield fitted(f"    {wording.jump(jump, names)}", dim=True)


def _fit(subject: str, width: int) -> str:
    """Clip the middle. The tool comes first, and the end of a path has the file's name."""
    first, space, rest = subject.partition(" ")
    clipped = first + space + text.clip(rest, max(1, width - text.width(first) - 1), keep_end="/" in rest)
    return pad(clipped, Column(""), width)
