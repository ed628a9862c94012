"""Define the command `sql`."""

import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

from tailer import database
from tailer.cli.options import csv_option, json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import Column, print_data, print_table
from tailer.config import Settings
from tailer.errors import TailerError


@click.command()
@click.argument("statement", metavar="QUERY", type=text_argument)
@json_option
@csv_option
@with_settings
@with_age_notes
def sql(settings: Settings, statement: str, as_json: bool, as_csv: bool) -> None:
    """Run one read-only SQL statement. With - as QUERY, it is read from stdin."""
    from tailer.reports.sql.query import query

    if statement == "-":
        statement = _statement_from_stdin()
    with _ending_at_ctrl_c(), database.reading(settings.db) as db:
        names, unread = query(db, statement)
        rows = list(unread)
    if not print_data(names, rows, as_json, as_csv):
        _print_query(names, rows)


def _statement_from_stdin() -> str:
    from tailer.cli.prompts import read_stdin

    statement = read_stdin()
    if "\0" in statement:
        raise TailerError("the input has a NUL character: save it as UTF-8")
    if not statement.strip():
        raise TailerError("there is no statement on stdin")
    return statement


@contextmanager
def _ending_at_ctrl_c() -> Iterator[None]:
    """Let the signal end the process. Python's own handler would run only once SQLite has returned a row."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _print_query(names: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Print the result as a table. Values are clipped only if stdout is a terminal."""
    if names:
        print_table(
            [Column(name, numeric=bool(rows) and not any(type(row[name]) is str for row in rows)) for name in names],
            [[_cell(value) for value in row.values()] for row in rows],
            room=None if sys.stdout.isatty() else sys.maxsize,
        )


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)
