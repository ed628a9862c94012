"""`restore`, `rebuild`, `verify` and `forget`."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from tailer.cli import text
from tailer.cli.options import text_argument, with_settings
from tailer.config import Settings
from tailer.errors import TailerError
from tailer.reports.sessions import find_session_id
from tailer.store.database import open_reader


@click.command()
@click.argument("session", type=text_argument)
@click.option("--to", "folder", required=True, metavar="DIR", type=Path, help="A folder of project folders.")
@click.option("--all-versions", is_flag=True, help="Also write earlier versions, as NAME.v1, NAME.v2, ...")
@with_settings
def restore(settings: Settings, session: str, folder: Path, all_versions: bool) -> None:
    """Write a session's files back, byte for byte."""
    from tailer.upkeep.restore import restore

    with closing(open_reader(settings.db)) as db:
        for path in restore(db, find_session_id(db, session), folder, all_versions=all_versions):
            click.echo(text.one_line(str(path)))


@click.command()
@with_settings
def rebuild(settings: Settings) -> None:
    """Derive every table again from the archive."""
    from tailer.store.writer import open_writer
    from tailer.upkeep.rebuild import rebuild

    with open_writer(settings.db, "rebuild", create=False) as writer:
        rebuild(writer, settings)
        writer.truncate_wal()
        (nodes,) = writer.db.execute("SELECT count(*) FROM records").fetchone()
    click.echo(f"Rebuilt {text.counted(nodes, 'node')} from the archive.")


@click.command()
@with_settings
def verify(settings: Settings) -> None:
    """Check that the archive, the tables and the files agree."""
    from tailer.upkeep.verify import verify

    with closing(open_reader(settings.db)) as db:
        faults = list(verify(db, settings.line_limit))
    click.echo("\n".join(map(text.one_line, faults)) or "The archive, the tables and the files agree.")
    if faults:
        raise TailerError(f"{text.counted(len(faults), 'check')} failed")


@click.command()
@click.argument("sessions", nargs=-1, metavar="[SESSION]...", type=text_argument)
@click.option("--project", metavar="PATH", type=text_argument, help="The sessions of this project.")
@click.option("--older-than", metavar="DAYS", type=click.IntRange(0, 36500), help="Those idle for this long.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def forget(
    settings: Settings, sessions: tuple[str, ...], project: str | None, older_than: int | None, yes: bool
) -> None:
    """Erase sessions from the database, for good.

    With several conditions, a session has to meet them all. The transcripts on disk are not touched.
    """
    from tailer.store.writer import open_writer
    from tailer.upkeep.forget import forget, select

    if not sessions and project is None and older_than is None:
        raise click.UsageError("name a session, or give --project or --older-than")
    before = None if older_than is None else datetime.now(UTC) - timedelta(older_than)
    with open_writer(settings.db, "forget", create=False) as writer:
        chosen = select(writer.db, sessions, project, before)
        if not chosen:
            click.echo("No session matches.")
            return
        files = {file for files in chosen.values() for file in files}
        size = text.size(sum(file.size for file in files))
        what = f"{text.counted(len(chosen), 'session')} ({text.counted(len(files), 'file')}, {size})"
        if not yes:
            click.confirm(f"Erase {what} for good?", abort=True, err=True)
        holders = forget(writer, settings, chosen)
        click.echo(f"Erased {what}.")
        for holder in holders:
            click.echo(f"Session {text.one_line(holder)} still holds copies of some of those records.")
        if not writer.scrub():
            raise TailerError("a client's open read keeps the erased bytes on disk: close it, then run `tailer sync`")


COMMANDS = [restore, rebuild, verify, forget]
