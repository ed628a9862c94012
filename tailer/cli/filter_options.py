"""Define the options that filter a report."""

from collections.abc import Callable
from datetime import date, tzinfo
from typing import TypeVar

import click

from tailer.cli.options import text_argument
from tailer.errors import TailerError
from tailer.reports.filters import DATE_FORMATS, days_named, zone_named

_Command = TypeVar("_Command", bound=Callable[..., object])


def _date(value: str) -> str:
    """Check a date, but keep it as text. Which day `today` is depends on the time zone, which is not known yet."""
    try:
        days_named(value, date.today())
    except TailerError as error:
        raise click.BadParameter(str(error)) from None
    return value


def _zone(name: str) -> tzinfo:
    try:
        return zone_named(name)
    except TailerError as error:
        raise click.BadParameter(str(error)) from None


since = click.option("--since", metavar="DATE", type=_date, help=f"The first day: {DATE_FORMATS}.")
until = click.option("--until", metavar="DATE", type=_date, help="The last day.")
zone = click.option("--timezone", "zone", metavar="ZONE", type=_zone, help="The time zone; local by default.")
project = click.option("--project", metavar="PATH", type=text_argument, help="A project's path, or its last part.")
session = click.option("--session", metavar="SESSION", type=text_argument, help="Only in this session.")
model = click.option("--model", metavar="NAME", type=text_argument, help="A model, or a family such as opus.")
source = click.option("--source", metavar="LABEL", type=text_argument, help="A root's label.")
branch = click.option("--branch", metavar="NAME", type=text_argument, help="A git branch.")


def of_usage(command: _Command) -> _Command:
    for option in reversed((since, until, zone, project, model, source, branch)):
        command = option(command)
    return command
