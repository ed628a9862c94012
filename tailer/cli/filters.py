"""The options that narrow a report."""

import sqlite3
from collections.abc import Callable
from datetime import date, tzinfo
from typing import Any

import click

from tailer.cli.options import text_argument
from tailer.display.text import one_line
from tailer.errors import TailerError
from tailer.reports import dates, selection
from tailer.reports.selection import Selection


def _date(value: str) -> str:
    """Only checked here: which day `today` is depends on the zone."""
    try:
        dates.days_named(value, date.today())
    except TailerError as error:
        raise click.BadParameter(str(error)) from None
    return value


def _zone(name: str) -> tzinfo:
    try:
        return selection.zone_named(name)
    except TailerError as error:
        raise click.BadParameter(str(error)) from None


since = click.option("--since", metavar="DATE", type=_date, help=f"The first day: {dates.SPELLINGS}.")
until = click.option("--until", metavar="DATE", type=_date, help="The last day.")
zone = click.option("--timezone", "zone", metavar="ZONE", type=_zone, help="Where days begin; local by default.")
project = click.option("--project", metavar="PATH", type=text_argument, help="A project's path, or its last part.")
session = click.option("--session", metavar="SESSION", type=text_argument, help="Only in this session.")


def select(db: sqlite3.Connection, filters: dict[str, Any], *, is_for_a_program: bool) -> Selection:
    return selection.select(db, **filters, if_empty=if_empty(is_for_a_program=is_for_a_program))


def if_empty(*, is_for_a_program: bool) -> Callable[[str], None]:
    """Filters that can match nothing are an error. A program gets its empty list, with the reason on stderr."""
    return _say if is_for_a_program else selection.refuse


def _say(reason: str) -> None:
    click.echo(one_line(reason), err=True)
