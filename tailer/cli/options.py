"""Define what all commands share: their options, their settings, and how they report an error in one line."""

import functools
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from tailer import config
from tailer.cli import log
from tailer.cli.output import silence_stdout
from tailer.cli.progress_bar import showing_progress
from tailer.config import Settings
from tailer.display import age
from tailer.display.text import one_line
from tailer.errors import Restart, TailerError
from tailer.reports.age import data_age, unfinished_in_file
from tailer.sources.layout import printable
from tailer.store import failures
from tailer.system import native

Command = Callable[..., None]

root_option = click.option(
    "--root",
    "roots",
    multiple=True,
    metavar="DIR",
    type=click.Path(readable=False),
    envvar="TAILER_ROOT",
    help="A folder of project folders; repeat for several.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")


def text_argument(value: str) -> str:
    """Return the argument as text that SQLite accepts, whatever bytes were typed."""
    return printable(value)


class PathArgument(click.Path):
    """A path that the shell can complete. It expands `~`, which the shells of Windows leave to the program."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        return Path(os.path.expanduser(value))


def settings_options(command: Command) -> Command:
    db = click.option("--db", metavar="FILE", envvar="TAILER_DB", help="The database.")
    file = click.option("--config", "config_file", metavar="FILE", envvar="TAILER_CONFIG", help="The config file.")
    return db(file(command))


def with_settings(command: Command) -> Command:
    """Add `--db` and `--config`, and call the command with its settings first."""

    @with_arguments
    @functools.wraps(command)
    def wrapper(arguments: config.Arguments, /, **others: Any) -> None:
        settings = config.load(*arguments)
        with explaining_sqlite_errors(settings), showing_progress():
            command(settings, **others)

    return wrapper


def with_arguments(command: Command) -> Command:
    """Add `--db` and `--config`, and call the command with its `Arguments`. It reads the config file itself."""

    @settings_options
    @functools.wraps(command)
    def wrapper(db: str | None, config_file: str | None, **others: Any) -> None:
        try:
            log.start()
            command(config.Arguments(config_file, db, others.get("roots", ())), **others)
        except Restart as restart:
            native.replace_process(restart.command)
        except (TailerError, OSError) as error:
            if isinstance(error, OSError) and native.is_broken_pipe(error):
                silence_stdout()
                raise click.exceptions.Exit(1) from None
            raise log.Failure(one_line(str(error))) from None

    return wrapper


@contextmanager
def explaining_sqlite_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise TailerError(failures.explain(error, settings.db)) from None


def with_age_notes(command: Command) -> Command:
    """Make a command end with a note on stderr if the data may be old or incomplete."""

    @functools.wraps(command)
    def wrapper(settings: Settings, **arguments: Any) -> None:
        with printing_age_notes(settings):
            command(settings, **arguments)

    return wrapper


@contextmanager
def printing_age_notes(settings: Settings) -> Iterator[None]:
    """Print the notes after the block. They are made before it, so that they promise no more than it has read."""
    unfinished = unfinished_in_file(settings.db)
    notes = age.notes(data_age(settings.db), unfinished)
    try:
        yield
    except TailerError:
        if unfinished.backfill or unfinished.imports:  # What was not found may only be unread.
            click.echo("\n".join(notes), err=True)
        raise
    if notes:
        click.echo("\n".join(notes), err=True)


def age_notes(settings: Settings) -> list[str]:
    return age.notes(data_age(settings.db), unfinished_in_file(settings.db))


@contextmanager
def failing_on_damage() -> Iterator[Callable[[TailerError], None]]:
    """Collect the damage that a scan of the archive meets, and fail at the end if there was any.

    The scan continues and shows what it found, but it must not look complete.
    """
    damage: list[TailerError] = []
    yield damage.append
    if damage:
        more = f" (and {len(damage) - 1:,} more: `tailer verify` lists the files)" if damage[1:] else ""
        raise TailerError(f"not all could be scanned: {damage[0]}{more}")
