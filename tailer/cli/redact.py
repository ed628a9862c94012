"""`redact`. It never prints a string."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tailer import database
from tailer.cli import asking, output
from tailer.cli.options import with_settings
from tailer.cli.output import Column
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.sources.layout import Root, printable

if TYPE_CHECKING:
    from tailer.upkeep.dry_run import File, Survey

MOST_FILES = 20  # In the list of what a string touches.
REVOKE = "A key that has leaked still has to be revoked."

# In Claude Code's own folder.
_UNSEARCHED = {"history.jsonl": "prompt history", "paste-cache": "paste cache", "file-history": "checkpoints"}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def redact(settings: Settings, arguments: tuple[str, ...], yes: bool) -> None:
    """Remove strings from the database, for good.

    They come from stdin, one a line, or from a hidden prompt. The transcripts on disk are not touched.
    """
    if arguments:  # Refused here, since click's own refusal would print them.
        raise click.UsageError("give the strings on stdin or at the prompt: an argument stays in the shell's history")
    database.require(settings.db)
    strings = asking.read_strings()
    surveys = surveys_of(settings, strings)
    if refusals := [f"string {number} {found.objection}" for number, found in enumerate(surveys, 1) if found.objection]:
        raise TailerError(f"nothing was redacted: {'. And '.join(refusals)}")
    for number, found in enumerate(surveys, 1):
        _print_survey(number, found)
    if not yes:  # Asked before the daemon has to step aside.
        asking.confirm(
            f"Mask {formatting.counted(len(strings), 'string')} for good, here and in all that is read later?"
        )
    carry_out(settings, surveys)


def surveys_of(settings: Settings, strings: Sequence[str]) -> list["Survey"]:
    from tailer.upkeep.dry_run import survey

    database.upgrade_if_older(settings.db, "redact")
    with database.reading(settings.db) as db:
        return survey(db, strings)


def carry_out(settings: Settings, surveys: Sequence["Survey"]) -> None:
    from tailer.archive import catalog, originals
    from tailer.upkeep.redact import redact

    strings = [found.string for found in surveys]
    with database.writing(settings.db, "redact") as writer:
        redact(writer, strings)
        paths = sorted(catalog.all_known(writer.db))
        roots = catalog.last_roots(writer.db)
    matches = sum((found.matches for found in surveys), start=Counter["File"]())
    when = f"{_extent(matches)}, and from now on" if matches else "from now on"
    click.echo(f"Redacted {formatting.counted(len(strings), 'string')}: masked {when}.")
    for path in originals.holding(paths, strings):
        click.echo(f"Still on disk, untouched: {text.one_line(printable(path))}")
    _print_unsearched_files(roots)
    click.echo(REVOKE)


def _print_unsearched_files(roots: Iterable[Path]) -> None:
    click.echo("Claude Code may also have it in these files, which tailer does not read and did not search:")
    folders = sorted({folder for root in roots if (folder := Root(root).claude_folder())})
    for folder in folders or [Path("~/.claude")]:
        for name, purpose in _UNSEARCHED.items():
            click.echo(f"  {purpose}: {text.one_line(printable(str(folder / name)))}")


def _print_survey(number: int, found: "Survey") -> None:
    name = f"String {number} ({text.one_line(formatting.masked(found.string))})"
    if not found.matches:
        click.echo(f"{name} is not in the archive.")
        return
    click.echo(f"{name} is there {_extent(found.matches)}:")
    rows = [[(file.session_id or "")[:8], file.path, f"{count:,}"] for file, count in found.matches.items()]
    columns = [Column("Session", rigid=True), Column("File", keep_end=True), Column("Times", numeric=True)]
    output.print_table(columns, rows[:MOST_FILES])
    if len(rows) > MOST_FILES:
        click.echo(f"and {len(rows) - MOST_FILES:,} more; `tailer search --archive` lists them all.")


def _extent(matches: "Counter[File]") -> str:
    sessions = {file.session_id for file in matches}
    where = f"in {formatting.counted(len(matches), 'file')} of {formatting.counted(len(sessions), 'session')}"
    return f"{formatting.times(matches.total())} {where}"
