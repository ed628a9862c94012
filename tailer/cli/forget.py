"""The `forget` command."""

from datetime import UTC, datetime, timedelta

import click

from tailer import database
from tailer.archive.catalog import ArchivedFile
from tailer.cli.options import text_argument, with_settings
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.reports.names import find_session_id, spellings_of_project


@click.command()
@click.argument("sessions", nargs=-1, metavar="[SESSION]...", type=text_argument)
@click.option("--project", metavar="PATH", type=text_argument, help="The sessions of this project.")
@click.option("--older-than", metavar="DAYS", type=click.IntRange(0, 36500), help="The sessions idle for this long.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def forget(
    settings: Settings, sessions: tuple[str, ...], project: str | None, older_than: int | None, yes: bool
) -> None:
    """Erase sessions from the database permanently.

    With several conditions, a session has to meet them all. The transcripts on disk are not touched.
    """
    from tailer.upkeep.forget import forget, others_in_files_of
    from tailer.upkeep.purge import purge
    from tailer.upkeep.selection import Conditions, select

    if not sessions and project is None and older_than is None:
        raise click.UsageError("name a session, or give --project or --older-than")
    database.upgrade_if_older(settings.db, "forget")
    with database.reading(settings.db) as db:
        conditions = Conditions(
            session_ids={find_session_id(db, name) for name in sessions} or None,
            project=None if project is None else spellings_of_project(db, project),
            idle_since=None if older_than is None else datetime.now(UTC) - timedelta(older_than),
        )
        chosen = select(db, conditions)
        for other in others_in_files_of(db, chosen):
            click.echo(f"Session {text.one_line(other)} has lines in those files, and loses those copies.", err=True)
    if not chosen:
        click.echo("No session matches.")
        return
    if not yes:  # Ask before taking the lock, so that the daemon is not paused meanwhile.
        click.confirm(f"Erase {_amount(chosen)} permanently?", abort=True, err=True)

    with database.writing(settings.db, "forget") as writer:
        # A session may have become active since the first selection.
        chosen = select(writer.db, conditions._replace(session_ids=chosen.keys()))
        with_copies = forget(writer, chosen)
        click.echo(f"Erased {_amount(chosen)}.")
        for other in with_copies:
            click.echo(f"Session {text.one_line(other)} still holds copies of some of those records.")
        purge(writer)


def _amount(sessions: dict[str, list[ArchivedFile]]) -> str:
    files = [file for files in sessions.values() for file in files]
    size = formatting.size(sum(file.size for file in files))
    return f"{formatting.counted(len(sessions), 'session')} ({formatting.counted(len(files), 'file')}, {size})"
