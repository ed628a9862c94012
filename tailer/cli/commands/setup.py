"""Define the command `setup`."""

import sys
from collections.abc import Callable, Sequence

import click

from tailer import config, database
from tailer.cli.commands.ingest import catch_up
from tailer.cli.options import explaining_sqlite_errors, root_option, with_arguments
from tailer.cli.output import Column, print_left_out, print_lines, print_table, style
from tailer.cli.progress_bar import showing_progress
from tailer.cli.prompts import NoTerminal, ask
from tailer.cli.setup_states import print_states, states_of
from tailer.config import Arguments, Settings
from tailer.display import age, formatting, text
from tailer.errors import TailerError
from tailer.reports.age import data_age, unfinished
from tailer.reports.filters import Filters
from tailer.reports.labels import NO_LABEL
from tailer.reports.projects import project_names
from tailer.reports.usage import totals
from tailer.setup import (
    Change,
    State,
    Target,
    Unavailable,
    backup,
    config_edits,
    mcp_server,
    other_accounts,
    service,
    status_line,
)
from tailer.setup.parts import PARTS, Part

MOST_PROJECTS = 5  # In the first result.


@click.command()
@click.option("--yes", is_flag=True, help="Make each change without asking.")
@click.option("--no-service", is_flag=True, help="Leave the service as it is.")
@click.option("--backup-dir", metavar="DIR", help="The place for the backup folder: another disk, or a synced folder.")
@click.option("--undo", is_flag=True, help="Take it all away again, but keep the data.")
@root_option
@with_arguments
def setup(
    arguments: Arguments, yes: bool, no_service: bool, backup_dir: str | None, undo: bool, roots: tuple[str, ...]
) -> None:
    """Read your history, and offer what daily use needs.

    That is the status line, the MCP server, an alert for a session that waits, a backup folder on another disk, and the
    service. Each change is shown first. What you have set yourself stays.
    """
    if undo and backup_dir is not None:
        raise click.UsageError("choose one of --undo and --backup-dir")
    parts = [part for part in PARTS if not (no_service and part is service)]
    backup_folder = config.absolute_path(backup_dir) if backup_dir else None
    target = Target(arguments, _settings_of(arguments), not no_service, backup_folder)
    with explaining_sqlite_errors(target.settings), showing_progress():
        obstacles = _take_away(parts, target, yes) if undo else _set_up(parts, target, yes)
    if failed := [str(error) for error in obstacles.values() if not isinstance(error, Unavailable)]:
        raise TailerError(f"not all was done: {'; '.join(dict.fromkeys(failed))}")


def _set_up(parts: Sequence[Part], target: Target, yes: bool) -> dict[Part, Exception]:
    target.arguments.load_file()  # Nothing is added while the config file has an error.
    _move_backup_folder(target, yes)  # A given folder comes first, since it may know what has to be kept out.
    _catch_up(target)
    _print_first_result(target.settings)
    obstacles = _for_each(parts, _offer, target, yes)
    click.echo()
    print_states(states_of(_reloaded(target), parts) | _as_states(obstacles))
    click.echo("\nTry `tailer sessions`, `tailer profile` or `tailer serve`. `tailer setup --undo` takes it all away.")
    return obstacles


def _take_away(parts: Sequence[Part], target: Target, yes: bool) -> dict[Part, Exception]:
    obstacles = _for_each(parts[::-1], _offer_removal, target, yes)
    click.echo()
    for part in status_line, mcp_server:
        if leftover := other_accounts.leftover(part, target):
            obstacles[part] = TailerError(leftover)
    print_states(_as_states(obstacles))
    if target.settings.db.exists():
        click.echo(text.one_line(f"Your history stays in {target.settings.db}."))
    return obstacles


def _for_each(
    parts: Sequence[Part], step: Callable[[Part, Target, bool], None], target: Target, yes: bool
) -> dict[Part, Exception]:
    """Take the step for each part, and return why it could not be taken for some. That does not stop the others."""
    obstacles: dict[Part, Exception] = {}
    for part in parts:
        try:
            step(part, _reloaded(target), yes)
        except NoTerminal:
            raise
        except (TailerError, OSError) as error:
            obstacles[part] = error
    return obstacles


def _as_states(obstacles: dict[Part, Exception]) -> dict[Part, State]:
    return {
        part: State(False, f"{'skipped' if isinstance(error, Unavailable) else 'left alone'}: {error}")
        for part, error in obstacles.items()
    }


def _reloaded(target: Target) -> Target:
    """The part before may have changed the config file."""
    return target._replace(settings=_settings_of(target.arguments))


def _settings_of(arguments: Arguments) -> Settings:
    """With an error in the config file, `--undo` can still take away the parts that are not in it."""
    try:
        return config.load(*arguments)
    except TailerError:
        return arguments.applied_to(config.defaults())


def _offer(part: Part, target: Target, yes: bool) -> None:
    if not part.state(target).can_be_added:
        return
    if part is not backup:
        _make(part, part.addition(target), yes, suggests_yes=True)
    elif not target.backup_folder and not yes and sys.stdin.isatty():
        _ask_for_backup_dir(target)


def _ask_for_backup_dir(target: Target) -> None:
    config_edits.require_no_lost_config(target)
    click.echo("\nThe second copy of your history lies beside the database, and is lost with that disk.")
    question = "A folder for it on another disk, or a synced one (Enter skips this)"
    while True:
        try:
            folder = backup.folder_in(click.prompt(question, default="", show_default=False, err=True))
            is_moved = _move_backup_folder(target._replace(backup_folder=folder), yes=False)
            break
        except TailerError as error:
            click.echo(text.one_line(f"  {error}"), err=True)
    if is_moved:
        _catch_up(target)  # This fills the folder.


def _move_backup_folder(target: Target, yes: bool) -> bool:
    """Offer the folder that the user has chosen, if it is a new one. Return whether it is now set."""
    if target.backup_folder in (None, config_edits.in_force(target.settings).backup_folder):
        return False
    return _make(backup, backup.addition(target), yes, suggests_yes=True)


def _catch_up(target: Target) -> None:
    catch_up(config.load(*target.arguments), has_root_flags=bool(target.arguments.roots))


def _offer_removal(part: Part, target: Target, yes: bool) -> None:
    if change := part.removal(target):
        _make(part, change, yes, suggests_yes=False)


def _make(part: Part, change: Change, yes: bool, *, suggests_yes: bool) -> bool:
    """Show the change, and make it if the user agrees."""
    click.echo(f"\n{style(part.LABEL, bold=True)}")
    print_lines(f"  {line}" for line in change.preview)
    if agrees := yes or ask(f"  {change.question}", suggests_yes=suggests_yes):
        print_lines(f"  {line}" for line in change.make())
    return agrees


def _print_first_result(settings: Settings) -> None:
    with database.reading(settings.db) as db:
        groups, names = totals.grouped(db, ["project"], Filters()), project_names(db)
        first, _ = totals.first_and_last(db, Filters())
        # The end of `setup` says whether a daemon runs.
        print_lines(age.notes(data_age(settings.db)._replace(has_daemon=True), unfinished(db)))
    if not groups:
        return
    total, shown = totals.total([group.figures for group in groups]), groups[:MOST_PROJECTS]
    since = f" since {formatting.local_time(first, '%Y-%m-%d')}" if first else ""
    projects = formatting.counted(len(groups), "project")
    click.echo(f"\nAt API prices, your work in {projects}{since} cost {formatting.cost_of(total)}.\n")
    print_table(
        [Column("Project", keep_end=True), Column("Cost", numeric=True)],
        [[names.get(group.labels["project"] or "", NO_LABEL), formatting.cost_of(group.figures)] for group in shown],
        bars=[group.figures["total_cost_usd"] or 0 for group in shown],
    )
    print_left_out(total)
