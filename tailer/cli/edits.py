"""Define the command `edits`."""

import sys
from collections.abc import Sequence

import click

from tailer import database
from tailer.cli.options import csv_option, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import Column, print_data, print_table, style
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.reports import ResultRow
from tailer.reports.edits import COLUMNS, NoEdits, find_file, list_edits

_HEADINGS = (
    Column("Edit", numeric=True),
    Column("When", rigid=True),
    Column("Session", rigid=True),
    Column("Tool", rigid=True),
    Column("Lines", numeric=True),
    Column("Prompt"),
)


@click.command()
@click.argument("path", type=text_argument)
@click.option("--print", "number", type=int, metavar="N", help="Print the file as edit N left it.")
@json_option
@csv_option
@with_settings
@with_age_notes
def edits(settings: Settings, path: str, number: int | None, as_json: bool, as_csv: bool) -> None:
    """List what Claude did to a file, or get the file back. PATH may also be the end of a path."""
    if number is not None:
        if as_json or as_csv:
            raise click.UsageError("--print gives the file itself, and not JSON or CSV")
        _print_file(settings, path, number)
        return
    with database.reading(settings.db) as db:
        try:
            rows = list_edits(db, find_file(db, path))
        except NoEdits as reason:
            if not (as_json or as_csv):
                raise
            click.echo(text.one_line(str(reason)), err=True)  # A program gets its empty list.
            rows = []
    if not print_data(COLUMNS, rows, as_json, as_csv):
        _print_edits(rows)


def _print_file(settings: Settings, path: str, number: int) -> None:
    from tailer.reports.recovery import recover

    with database.reading(settings.db) as db:
        file = find_file(db, path)
        content, may_be_masked = recover(db, file, number)
    click.echo(text.sanitize(content.decode(errors="replace")) if sys.stdout.isatty() else content, nl=False)
    if not file.is_at_the_given_path:
        click.echo(text.one_line(f"This is {file.path}."), err=True)
    if may_be_masked:
        click.echo("If this file held a string that you redacted, it has the mask in that place.", err=True)


def _print_edits(rows: Sequence[ResultRow]) -> None:
    path = text.one_line(rows[0]["file_path"])
    click.echo(style(path, bold=True))
    print_table(_HEADINGS, list(map(_cells, rows)))
    click.echo(style(f"Add --print {len(rows)} to get the file as the last edit left it.", dim=True))


def _cells(edit: ResultRow) -> list[str]:
    has_counts = edit["lines_added"] is not None
    return [
        str(edit["number"]),
        formatting.local_time(edit["started_at"]),
        (edit["session_id"] or "")[:8],
        edit["name"],
        f"+{edit['lines_added']:,} -{edit['lines_removed']:,}" if has_counts else "",
        edit["prompt"] or "",
    ]
