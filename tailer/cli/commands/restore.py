"""The `restore` command."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from tailer.cli import filter_options
from tailer.cli.options import PathArgument, text_argument, with_settings
from tailer.config import Settings
from tailer.display import age, formatting, text
from tailer.errors import TailerError
from tailer.reports.age import unfinished
from tailer.reports.names import all_session_ids, find_session_id
from tailer.reports.projects import all_projects, find_project, no_such_project
from tailer.sources.layout import is_beside, printable
from tailer.store.archive import catalog
from tailer.store.archive.chunks import DamagedArchive
from tailer.system import progress
from tailer.upkeep import restore as restoring
from tailer.upkeep.past_damage import reading_past_damage
from tailer.upkeep.restore import Destination, Restored
from tailer.upkeep.selection import Conditions, select

_UNREAD = (
    f"not restored, because {restoring.UNREAD}. "
    "If `exclude` has stopped the reading, lift that. If the rest is lost, add --incomplete"
)
MOST_NAMED = 10


@click.command()
@click.argument("session", type=text_argument, required=False)
@click.option("--all", "everything", is_flag=True, help="Every session.")
@filter_options.project
@click.option("--claude-dir", metavar="DIR", type=PathArgument(), help="A folder like ~/.claude; it gets all files.")
@click.option("--to", "folder", metavar="DIR", type=PathArgument(), help="A folder that gets only project folders.")
@click.option("--all-versions", is_flag=True, help="Also write the other versions, as NAME.v1, NAME.v2, ...")
@click.option("--incomplete", is_flag=True, help="Also write sessions that are not fully read.")
@with_settings
def restore(
    settings: Settings,
    session: str | None,
    everything: bool,
    project: str | None,
    claude_dir: Path | None,
    folder: Path | None,
    all_versions: bool,
    incomplete: bool,
) -> None:
    """Write the files of sessions back, byte for byte. No file is overwritten."""
    if [session is not None, everything, project is not None].count(True) != 1:
        raise click.UsageError("give exactly one of SESSION, --all and --project")
    target = claude_dir or folder
    if not target or (claude_dir and folder):
        raise click.UsageError("give exactly one of --claude-dir and --to")
    if claude_dir and claude_dir.name == "projects":
        raise click.UsageError("--claude-dir takes the folder above projects/, such as ~/.claude")
    destination = Destination(target, is_claude_folder=claude_dir is not None)

    def restore_from(db: sqlite3.Connection, is_last_try: bool) -> None:
        write = partial(
            restoring.restore, db, destination=destination, all_versions=all_versions, is_last_try=is_last_try
        )
        for note in age.import_notes(unfinished(db).imports):
            click.echo(note, err=True)
        unread = set() if incomplete else restoring.not_fully_read(db, settings)
        if session is None:
            _restore_many(db, project, unread, destination, write, is_last_try)
        elif (session_id := find_session_id(db, session)) in unread:
            raise TailerError(_UNREAD)
        else:
            _report_one(db, session_id, destination, write(session_id))

    reading_past_damage(settings, restore_from)


def _report_one(db: sqlite3.Connection, session_id: str, destination: Destination, restored: Restored) -> None:
    if not restored.paths:
        raise TailerError("the archive has none of the session's files")
    has_files_beside = any(is_beside(file.name) for file in catalog.files_of_session(db, session_id))
    for path in restored.paths:
        click.echo(text.one_line(str(path)))
    print_left_out(restored)
    if has_files_beside and not destination.is_claude_folder:
        click.echo("The session also has files beside projects/. Use --claude-dir to get those too.", err=True)


def _restore_many(
    db: sqlite3.Connection,
    project: str | None,
    unread: set[str],
    destination: Destination,
    write: Callable[[str | None], Restored],
    is_last_try: bool,
) -> None:
    """Restore a project's sessions, or else all. A session that fails does not stop the others."""
    results: list[Restored] = []
    failures: dict[str | None, TailerError] = {}
    session_ids = catalog.session_ids(db) if project is None else _sessions_of(db, project)
    unread = unread.intersection(session_ids)
    session_ids = [session_id for session_id in session_ids if session_id not in unread]
    groups = [*session_ids, None] if project is None else session_ids  # None stands for the files of no session.
    for session_id in progress.each("Restoring", groups):
        try:
            results.append(write(session_id))
        except (restoring.Refused, DamagedArchive) as error:
            if isinstance(error, DamagedArchive) and not is_last_try:
                raise
            failures[session_id] = error
    restored = all_session_ids(db).intersection(session_ids) - failures.keys()
    paths = {path for result in results for path in result.paths}
    sessions = formatting.counted(len(restored), "session")
    click.echo(
        text.one_line(f"Restored {sessions} ({formatting.counted(len(paths), 'file')}) in {destination.folder}.")
    )
    for result in results:
        print_left_out(result)
    if unread:
        named = ", ".join(sorted(unread)[:MOST_NAMED]) + (", ..." if len(unread) > MOST_NAMED else "")
        click.echo(text.one_line(f"{formatting.counted(len(unread), 'session')} ({named}): {_UNREAD}"), err=True)
    for session_id, failure in failures.items():
        click.echo(text.one_line(f"Session {session_id or 'unknown'}: {failure}"), err=True)
    if count := len(unread) + len(failures):
        raise TailerError(f"{formatting.counted(count, 'session')} could not be restored")


def print_left_out(restored: Restored) -> None:
    for name, count in Counter(printable(version.file.name) for version in restored.diverged).items():
        others = "another version" if count == 1 else f"{count:,} other versions"
        click.echo(
            text.one_line(f"Left out {others} of {name}, with other lines. `restore --all-versions` writes all."),
            err=True,
        )
    for path in restored.masked:
        reason = "it may have the mask of a redacted string, which a rewind would write into your file"
        click.echo(
            text.one_line(f"Left out {path}: {reason}. `restore --all-versions` writes it under another name."),
            err=True,
        )


def _sessions_of(db: sqlite3.Connection, project: str) -> list[str]:
    session_ids = list(select(db, Conditions(project=find_project(db, project))))
    if not session_ids:
        raise TailerError(no_such_project(project, all_projects(db)))
    return session_ids
