"""Define the command `edits`."""

import os
import sys
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

import click

from tailer import database
from tailer.cli.options import PathArgument, csv_option, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import Column, print_data, print_table, style
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.reports.files.edits import COLUMNS, ListedEdit, NoEdits, find_file, list_edits
from tailer.sources.projects import short_names
from tailer.transcript.edits import EDIT_TOOLS

_HEADINGS = (
    Column("Edit", numeric=True),
    Column("When", rigid=True),
    Column("Session", rigid=True),
    Column("Tool", rigid=True),
    Column("Lines", numeric=True),
)


@click.command()
@click.argument("path", type=text_argument)
@click.option("--print", "number", type=int, metavar="N", help="Print the file as edit N left it.")
@click.option("--to", "target", metavar="FILE", type=PathArgument(), help="With --print, write this new file instead.")
@click.option("--with-masks", is_flag=True, help="With --print, accept the masks of redacted strings.")
@json_option
@csv_option
@with_settings
@with_age_notes
def edits(
    settings: Settings,
    path: str,
    number: int | None,
    target: Path | None,
    with_masks: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List what Claude did to a file, or get the file back. For the list, PATH may also be the end of a path."""
    if number is not None:
        if as_json or as_csv:
            raise click.UsageError("--print gives the file itself, and not JSON or CSV")
        _recover(settings, path, number, target, with_masks)
        return
    if target or with_masks:
        raise click.UsageError("--to and --with-masks need --print N")
    with database.reading(settings.db) as db:
        try:
            file = find_file(db, path)
            path, rows = file.path, list_edits(db, file)
        except NoEdits as reason:
            if not (as_json or as_csv):
                raise
            click.echo(text.one_line(str(reason)), err=True)  # A program gets its empty list.
            rows = []
    if not print_data(COLUMNS, rows, as_json, as_csv):
        _print_edits(path, rows)


def _recover(settings: Settings, path: str, number: int, target: Path | None, with_masks: bool) -> None:
    from tailer.reports.files.recovery import recover
    from tailer.system.new_file import new_file

    with database.reading(settings.db) as db:
        content = recover(db, find_file(db, path), number, with_masks=with_masks)
    if not target:
        click.echo(text.sanitize(content.decode(errors="replace")) if sys.stdout.isatty() else content, nl=False)
        return
    if os.path.lexists(target):
        raise TailerError(f"{target} exists: give another name, or move it away first")
    try:
        with new_file(target) as file:
            file.write(content)
    except OSError as error:
        raise TailerError(f"cannot write to {target}: {error.strerror}") from None
    click.echo(text.one_line(f"Wrote {target} ({formatting.size(len(content))})."))


def _print_edits(path: str, rows: Sequence[ListedEdit]) -> None:
    click.echo(style(text.one_line(path), bold=True))
    folders = _folders_that_differ({path, *(row["file_path"] for row in rows)})
    headings = [*_HEADINGS, *([Column("In", keep_end=True)] if folders else []), Column("Prompt")]
    cells = [[*_cells(row), *([folders[row["file_path"]]] if folders else []), row["prompt"] or ""] for row in rows]
    print_table(headings, cells)
    if by_tools := [row["number"] for row in rows if row["name"] in EDIT_TOOLS]:
        which = "the last edit" if by_tools[-1] == len(rows) else f"edit {by_tools[-1]}"
        hint = f"To get the file as {which} left it, give that path with --print {by_tools[-1]} --to FILE."
        click.echo(style(hint, dim=True))


def _folders_that_differ(paths: Collection[str]) -> dict[str, str]:
    """Return a short name for the worktree of each path, or nothing if there is only one."""
    if len(paths) == 1:
        return {}
    from_the_end = zip(*(reversed(path.split("/")) for path in paths), strict=False)
    common_end = list(takewhile(lambda names: len(set(names)) == 1, from_the_end))
    folders = {path: path.rsplit("/", len(common_end))[0] for path in paths}
    names = short_names(list(folders.values()))
    return {path: names[folder] for path, folder in folders.items()}


def _cells(edit: ListedEdit) -> list[str]:
    has_counts = edit["lines_added"] is not None
    return [
        str(edit["number"]),
        formatting.local_time(edit["started_at"]),
        (edit["session_id"] or "")[:8],
        edit["name"],
        f"+{edit['lines_added']:,} -{edit['lines_removed']:,}" if has_counts else "",
    ]
