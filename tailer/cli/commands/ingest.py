"""Define the commands `run`, `sync` and `import`."""

import os
import time
from functools import partial
from pathlib import Path

import click

from tailer.cli.options import (
    PathArgument,
    explaining_sqlite_errors,
    root_option,
    text_argument,
    with_arguments,
    with_settings,
)
from tailer.config import Arguments, Settings
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.system import native

EXIT_DEADLINE = 1.5  # Seconds after a signal.


@click.command()
@root_option
@with_arguments
def run(arguments: Arguments, roots: tuple[str, ...]) -> None:
    """Catch up, then follow the transcripts until stopped."""
    import signal
    import threading

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: os._exit(0))  # The event loop replaces this handler later.

    import asyncio

    from tailer.config.follower import ConfigFollower
    from tailer.ingest.daemon import follow

    native.use_one_heap()
    config = ConfigFollower(arguments)

    async def until_signalled() -> None:
        stop = asyncio.Event()

        def on_signal() -> None:
            stop.set()
            # A batch that takes longer is abandoned, which is as safe as any kill.
            deadline = threading.Timer(EXIT_DEADLINE, os._exit, [0])
            deadline.daemon = True
            deadline.start()

        native.on_stop_signal(asyncio.get_running_loop(), on_signal)
        await follow(config.settings, stop, config)

    with explaining_sqlite_errors(config.settings):
        asyncio.run(until_signalled())


@click.command()
@root_option
@click.option("--recheck", is_flag=True, help="Compare every file with the archive in full.")
@with_settings
def sync(settings: Settings, roots: tuple[str, ...], recheck: bool) -> None:
    """Catch up once and exit."""
    catch_up(settings, has_root_flags=bool(roots), recheck=recheck)


def catch_up(settings: Settings, *, has_root_flags: bool, recheck: bool = False) -> None:
    """Read all that is new, and say how much that was."""
    from tailer.ingest.sync import sync

    absent = [str(root.path) for root in settings.roots if not os.path.isdir(root.path)]
    if has_root_flags and absent:
        raise TailerError(f"no such folder: {absent[0]}")

    started = time.monotonic()
    summary = sync(settings, recheck=recheck)
    if len(absent) == len(settings.roots) and not summary.files_read:
        click.echo(f"No transcripts yet: there is no {text.one_line(' or '.join(absent))}.", err=True)
    click.echo(
        f"Read {formatting.size(summary.bytes_read)} from {formatting.counted(summary.files_read, 'file')} "
        f"in {time.monotonic() - started:.1f} s; {formatting.counted(summary.problems, 'problem')}."
    )


@click.command("import")
@click.argument("file", type=PathArgument())
@click.option("--source", metavar="LABEL", type=text_argument, help="The label for what is imported, such as laptop.")
@click.option("--yes", is_flag=True, help="Mask in this database what the other one has redacted, without asking.")
@click.option("--keep-ours", is_flag=True, help="Mask nothing that this database holds.")
@with_settings
def import_(settings: Settings, file: Path, source: str | None, yes: bool, keep_ours: bool) -> None:
    """Add another tailer database to this one. FILE is not changed."""
    from tailer.cli.commands.redact import ask_about_their_redactions
    from tailer.ingest.imports.importing import import_database

    if yes and keep_ours:
        raise click.UsageError("choose one of --yes and --keep-ours")
    may_mask = partial(ask_about_their_redactions, settings, yes=yes, keep_ours=keep_ours)
    started = time.monotonic()
    summary = import_database(settings, file, source, may_mask)
    click.echo(
        f"Imported {formatting.size(summary.bytes_read)} from {formatting.counted(summary.files_read, 'file')} "
        f"in {time.monotonic() - started:.1f} s; {formatting.counted(summary.new_sessions, 'new session')}."
    )
    if summary.new_redactions:
        strings = formatting.counted(summary.new_redactions, "string")
        click.echo(f"The other database had redacted {strings}. This one now masks the same.")
    _print_sessions(summary.forgotten_here, "Left out {} that you forgot. See `tailer forget --undo`:")
    _print_sessions(summary.forks_of_forgotten, "Imported {} with copies of text that you forgot. See `tailer forget`:")
    _print_sessions(
        summary.forgotten_there, "The other database had forgotten {} that this one still holds. See `tailer forget`:"
    )
    _print_sessions(
        summary.incomplete_there, "The other database had not fully read {}. A later copy of it may have the rest:"
    )
    for path, reason in summary.damage.items():
        click.echo(text.one_line(f"The other database's archive of {path} is {reason}."), err=True)
    if summary.damage:
        raise TailerError(f"{formatting.counted(len(summary.damage), 'damaged file')} could not be imported in full")


def _print_sessions(session_ids: list[str], heading: str) -> None:
    """Print the ids under a heading, in which `{}` stands for their number."""
    if session_ids:
        click.echo(heading.format(formatting.counted(len(session_ids), "session")))
        for session_id in session_ids:
            click.echo(f"  {text.one_line(session_id)}")
