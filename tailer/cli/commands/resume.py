"""The `resume` command."""

import os
import re
import sqlite3
import sys
from pathlib import Path
from typing import NamedTuple, NoReturn

import click

from tailer import config
from tailer.cli.commands.restore import print_left_out
from tailer.cli.options import PathArgument, text_argument, with_settings
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.reports.names import find_session_id
from tailer.sources.layout import printable
from tailer.store.archive import pruned
from tailer.system import native
from tailer.system.programs import on_path
from tailer.system.shell import users_shell
from tailer.upkeep.past_damage import reading_past_damage
from tailer.upkeep.resume.files import Prepared, can_restore, prepare
from tailer.upkeep.resume.target import claude_folder_for, folder_for

_VARIABLE = "CLAUDE_CONFIG_DIR"
_is_plain_id = re.compile(r"\w[\w.-]*", re.ASCII).fullmatch  # Any other could act as an option, or as shell syntax.


class _Start(NamedTuple):
    session_id: str
    folder: str
    claude_folder: Path


@click.command()
@click.argument("session", type=text_argument)
@click.option("--in", "given", metavar="DIR", type=PathArgument(), help="The folder to go on in.")
@click.option("--print", "only_print", is_flag=True, help="Put its files in place, but only print the command.")
@with_settings
def resume(settings: Settings, session: str, given: Path | None, only_print: bool) -> None:
    """Go on with a session in Claude Code, wherever its project is now. What is missing is restored first."""

    def put_in_place(db: sqlite3.Connection, is_last_try: bool) -> _Start:
        session_id = find_session_id(db, session, more_ids=pruned.sessions(db))
        if not _is_plain_id(session_id):
            raise TailerError(f"{session_id!r} is not an id that Claude Code gives")
        claude_folder = claude_folder_for(db, session_id, settings)
        with_archive = can_restore(db, settings, session_id, claude_folder)
        folder = folder_for(db, session_id, claude_folder, given)
        if not only_print:
            _claude()  # Fail before anything is moved.
        try:
            _report(prepare(db, session_id, claude_folder, folder, with_archive=with_archive, is_last_try=is_last_try))
        except OSError as error:
            raise TailerError(f"cannot prepare {error.filename or claude_folder}: {error.strerror}") from None
        return _Start(session_id, folder, claude_folder)

    start = reading_past_damage(settings, put_in_place)
    if not only_print:
        _start(_claude(), *start)
    click.echo(text.sanitize(_command(*start)))


def _claude() -> str:
    if not (program := on_path("claude")):
        raise TailerError("there is no `claude` on the PATH: install Claude Code, or add --print")
    return program


def _report(prepared: Prepared) -> None:
    notes = [f"Moved the transcript from {prepared.moved_from}."] if prepared.moved_from else []
    if prepared.restored:
        notes.append(f"Restored {formatting.counted(len(prepared.restored), 'file')}.")
    notes += [f"Completed {path}." for path in prepared.completed]
    notes += [f"Kept {path}, which differs from the archived one." for path in prepared.differing]
    notes += [f"Left {path} where it is, which has other lines of this session." for path in prepared.other_copies]
    for note in notes:
        click.echo(text.one_line(printable(note)), err=True)
    if prepared.left_out and (prepared.restored or prepared.completed):
        print_left_out(prepared.left_out)


def _start(program: str, session_id: str, folder: str, claude_folder: Path) -> NoReturn:
    click.echo(text.one_line(f"Resuming in {printable(folder)}"), err=True)
    value = _variable_for(claude_folder)
    os.environ.pop(_VARIABLE, None)
    os.environ.update({"PWD": folder} | ({_VARIABLE: value} if value else {}))
    sys.stdout.flush()
    try:
        os.chdir(folder)
        native.hand_over_terminal([program, "--resume", session_id])
    except OSError as error:
        raise TailerError(f"cannot start {program} in {folder}: {error.strerror}") from None


def _command(session_id: str, folder: str, claude_folder: Path) -> str:
    shell, value = users_shell(), _variable_for(claude_folder)
    start = shell.command(["claude", "--resume", session_id])
    if value or os.environ.get(_VARIABLE):
        start = shell.with_variable(_VARIABLE, value, start)
    return printable(shell.in_turn([shell.change_folder(folder), start]))


def _variable_for(claude_folder: Path) -> str | None:
    """Return the value that makes Claude Code use this folder. Setting it to the default would move `.claude.json`."""

    def is_it(path: str) -> bool:
        return os.path.realpath(config.absolute_path(path)) == os.path.realpath(claude_folder)

    is_chosen_already = bool(chosen := os.environ.get(_VARIABLE, "")) and is_it(chosen)
    return None if is_it("~/.claude") and not is_chosen_already else str(claude_folder)
