"""Define the command `blame`."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import click

from tailer import database
from tailer.cli.options import csv_option, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import fitted, print_data, style
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.reports.files import blame as report


@click.command()
@click.argument("path", metavar="PATH[:N[-M]]", type=text_argument)
@json_option
@csv_option
@with_settings
@with_age_notes
def blame(settings: Settings, path: str, as_json: bool, as_csv: bool) -> None:
    """Show which prompt wrote each line of a file."""
    target = report.target_of(path)
    with database.reading(settings.db) as db:
        rows = report.blame(db, target, report.edits_of(db, target.path))
    if not print_data(list(report.Line.__annotations__), rows, as_json, as_csv):
        click.echo("\n".join(_lines(rows)))


def _lines(rows: Sequence[report.Line]) -> Iterator[str]:
    """Yield the file with a number for each prompt in its margin, and then the prompts."""
    turn_of = itemgetter("session_id", "prompt")
    traced = sorted((row for row in rows if row["tool_use_id"]), key=lambda row: row["started_at"] or "")
    turns = {turn_of(row): row for row in traced}
    numbers = {turn: f"[{number}]" for number, turn in enumerate(turns, 1)}
    mark_width, line_width = max(map(len, numbers.values()), default=0), len(str(rows[-1]["line"] if rows else ""))
    for row in rows:
        mark = numbers[turn_of(row)] if row["tool_use_id"] else ""
        margin = style(f"{mark:>{mark_width}}", fg="cyan") + style(f" {row['line']:>{line_width}} │", dim=True)
        yield f"{margin} {text.sanitize(row['text'])}".rstrip()
    yield ""
    for turn, row in turns.items():
        words = formatting.local_time(row["started_at"]), (row["session_id"] or "")[:8], (row["prompt"] or "")[:1000]
        yield fitted(f"{numbers[turn]} {text.dotted(*words)}")
    yield style(f"{len(traced):,} of {formatting.counted(len(rows), 'line')} traced to Claude's edits.", dim=True)
