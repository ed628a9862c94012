"""Read what the user types or pipes in. A secret reaches neither the screen nor the shell's history."""

import sqlite3
import sys
from io import BytesIO, TextIOWrapper

import click

from tailer.config import Settings, remembered
from tailer.display import text
from tailer.errors import TailerError
from tailer.store import backup_note
from tailer.system import native

MOST_BYTES = 2**20
MOST_STRINGS = 1000


class NoTerminal(TailerError):
    """A question cannot be asked."""


def read_strings() -> list[str]:
    """Return the distinct strings, one from each line, without the blanks around them."""
    lines = _typed_lines() if sys.stdin.isatty() else read_stdin().split("\n")
    strings = list(dict.fromkeys(filter(None, (line.strip() for line in lines))))
    if not strings:
        raise TailerError("no string was given: pipe them in, one per line, or run this in a terminal")
    if len(strings) > MOST_STRINGS:
        raise TailerError(f"give at most {MOST_STRINGS:,} strings at a time")
    return strings


def read_stdin() -> str:
    """Return all of stdin, with LF line ends."""
    data = sys.stdin.buffer.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise TailerError(f"give at most {MOST_BYTES:,} bytes at a time")
    try:
        return TextIOWrapper(BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise TailerError("the input is not UTF-8: save it in that encoding") from None


def ask(question: str, flags: str = "--yes", *, suggests_yes: bool = False) -> bool:
    """Return whether the answer is yes. It is read from the terminal, since stdin may have had the strings."""
    if sys.stdin.isatty():
        return click.confirm(question, default=suggests_yes, err=True)
    try:
        terminal = open(native.TERMINAL, errors="replace")  # noqa: SIM115
    except OSError:
        raise NoTerminal(f"nothing was changed: there is no terminal to ask on, so add {flags}") from None
    with terminal:
        click.echo(f"{question} [y/N]: ", nl=False, err=True)
        return terminal.readline().strip().lower() in ("y", "yes")


def _typed_lines() -> list[str]:
    lines: list[str] = []
    question = "String to redact (hidden)"
    while line := click.prompt(question, default="", hide_input=True, show_default=False, err=True):
        lines.append(line)
        question = "Another string, or Enter to continue"
    return lines


def reach_of_erasing(db: sqlite3.Connection, settings: Settings, *, is_shared: bool = True) -> str | None:
    """Return the sentence that says what else an erasure changes, if there is a backup folder."""
    if not (folder := remembered.completed(db, settings).backup_folder):
        return None
    if not is_shared:
        return text.one_line(f"This also applies to this machine's files in {folder}, but to no other machine.")
    others = ", ".join(backup_note.read(settings.db).about(folder).other_machines)
    machines = f"every machine that shares it ({others})" if others else "any machine that shares it"
    return text.one_line(f"This also applies to the backup folder {folder}, and to the database of {machines}.")
