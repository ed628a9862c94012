"""The `redact` command. It never prints a whole string."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tailer import database
from tailer.cli import output, prompts
from tailer.cli.options import with_settings
from tailer.cli.output import Column
from tailer.config import Settings, remembered
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.sources.layout import Root, printable
from tailer.store import old_wal

if TYPE_CHECKING:
    from tailer.upkeep.redact.dry_run import DryRun, File

MOST_FILES = 20  # How many files are listed for each string.
REVOKE = "A key that has leaked still has to be revoked."

# These are in Claude Code's own folder.
_UNSEARCHED = {"history.jsonl": "prompt history", "paste-cache": "paste cache"}
_CHECKPOINTS = {"file-history": "checkpoints"}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def redact(settings: Settings, arguments: tuple[str, ...], yes: bool) -> None:
    """Remove strings permanently, also from the backup folder.

    The strings come from stdin, one per line, or from a hidden prompt. The transcripts on disk are not touched.
    """
    if arguments:  # click's own error message would print them.
        raise click.UsageError("give the strings on stdin or at the prompt: an argument stays in the shell's history")
    database.require(settings.db)
    old_wal.refuse_if_saved(settings.db)  # Before the user types anything.
    if yes:  # To answer "no" must change nothing, so an older file is refused otherwise.
        database.upgrade_if_needed(settings.db, "redact")
    strings = prompts.read_strings()
    dry_runs = dry_runs_of(settings, strings)
    if refusals := [f"string {number} {found.refusal}" for number, found in enumerate(dry_runs, 1) if found.refusal]:
        raise TailerError(f"nothing was redacted: {'. And '.join(refusals)}")
    for number, found in enumerate(dry_runs, 1):
        _print_dry_run(number, found)
    if not yes:  # Ask before taking the lock, so that the daemon is not paused meanwhile.
        count = formatting.counted(len(strings), "string")
        with database.reading(settings.db) as db:
            if reach := prompts.reach_of_erasing(db, settings):
                click.echo(reach, err=True)
        if not prompts.ask(f"Mask {count} permanently, here and in all that is read later?"):
            raise click.Abort
    redact_and_report(settings, dry_runs)


def ask_about_their_redactions(
    settings: Settings, dry_runs: Sequence["DryRun"], *, yes: bool, keep_ours: bool
) -> list[str]:
    """Show what an import would mask in our own data. Return the strings that it may mask."""
    if sys.stderr.isatty():
        click.echo(err=True)  # This ends the line of the progress bar.
    click.echo(f"The other database has redacted {formatting.counted(len(dry_runs), 'string')} that you have too.")
    for number, found in enumerate(dry_runs, 1):
        if found.refusal:
            click.echo(f"{_name_of(number, found)} is not masked here. It {found.refusal}.")
        elif found.matches:
            _print_dry_run(number, found)
        else:
            click.echo(f"{_name_of(number, found)} is in a file that is not read yet.")
    strings = [found.string for found in dry_runs if not found.refusal]
    if keep_ours or not strings:
        return []
    count = formatting.counted(len(strings), "string")
    question = f"Mask {count} permanently in your own data too? The import goes on either way."
    if not (yes or prompts.ask(question, flags="--yes or --keep-ours")):
        return []
    old_wal.refuse_if_saved(settings.db)
    return strings


def dry_runs_of(settings: Settings, strings: Sequence[str]) -> list["DryRun"]:
    from tailer.upkeep.redact.dry_run import dry_run

    with database.reading(settings.db) as db:
        return dry_run(db, strings)


def redact_and_report(settings: Settings, dry_runs: Sequence["DryRun"]) -> None:
    from tailer.ingest.exchange.run import Wishes, exchange
    from tailer.store.archive import catalog, originals
    from tailer.upkeep.redact.mask import redact

    strings = [found.string for found in dry_runs]
    with database.writing(settings.db, "redact") as writer:
        redact(writer, strings)
        exchange(writer, settings, Wishes(reads=False, has_erased=True)).require_erasures()
        paths = sorted(catalog.all_known(writer.db))
        roots = catalog.last_roots(writer.db)
        settings = remembered.completed(writer.db, settings)
    matches = sum((found.matches for found in dry_runs), start=Counter["File"]())
    when = f"{_extent(matches)}, and from now on" if matches else "from now on"
    click.echo(f"Redacted {formatting.counted(len(strings), 'string')}: masked {when}.")
    for path in originals.holding(paths, strings):
        click.echo(f"Still on disk, untouched: {text.one_line(printable(path))}")
    _print_unsearched_files(roots, _UNSEARCHED if settings.files_beside_projects else _UNSEARCHED | _CHECKPOINTS)
    click.echo(REVOKE)


def _print_unsearched_files(roots: Iterable[Path], purposes: dict[str, str]) -> None:
    click.echo("Claude Code may also have it in these files, which tailer does not read and did not search:")
    folders = sorted({folder for root in roots if (folder := Root(root).claude_folder())})
    for folder in folders or [Path("~/.claude")]:
        for name, purpose in purposes.items():
            click.echo(f"  {purpose}: {text.one_line(printable(str(folder / name)))}")


def _name_of(number: int, found: "DryRun") -> str:
    return f"String {number} ({text.one_line(formatting.masked(found.string))})"


def _print_dry_run(number: int, found: "DryRun") -> None:
    name = _name_of(number, found)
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
    sessions = {file.session_id for file in matches if file.session_id}
    where = f"in {formatting.counted(len(matches), 'file')} of {formatting.counted(len(sessions), 'session')}"
    return f"{formatting.times(matches.total())} {where}"
