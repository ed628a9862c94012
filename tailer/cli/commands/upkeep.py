"""The `backup`, `rebuild` and `verify` commands."""

from pathlib import Path

import click

from tailer import database
from tailer.cli.options import PathArgument, with_settings
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.errors import TailerError


@click.command()
@click.argument("file", type=PathArgument())
@with_settings
def backup(settings: Settings, file: Path) -> None:
    """Copy the database to FILE, also while the daemon runs."""
    from tailer.upkeep.backup import backup

    backup(settings.db, file)
    click.echo(f"Wrote {text.one_line(str(file))} ({formatting.size(file.stat().st_size)}).")


@click.command()
@with_settings
def rebuild(settings: Settings) -> None:
    """Rebuild every table from the archive, and repair damage."""
    from tailer.ingest.recovery import recover

    nodes, damage, losses = recover(settings)
    click.echo(f"Rebuilt {formatting.counted(nodes, 'node')} from the archive.")
    for line in *map(str, damage), *losses:
        click.echo(text.one_line(line), err=True)
    if damage:
        raise TailerError(f"the readable rows of {formatting.counted(len(damage), 'damaged file')} stay as they were")
    if losses:
        raise TailerError("not all could be recovered")


@click.command()
@with_settings
def verify(settings: Settings) -> None:
    """Check that the archive, the tables and the files agree."""
    from tailer.upkeep.verify import verify

    with database.reading(settings.db) as db:
        findings = list(verify(db, settings))
    click.echo("\n".join(map(text.one_line, findings)) or "The archive, the tables and the files agree.")
    if findings:
        raise TailerError(f"{formatting.counted(len(findings), 'check')} failed")
