"""Write the log to stderr. Under systemd's journal, each line begins with its priority."""

import logging
import os
import sys
import traceback
from typing import IO, Any

import click

from tailer.display.text import one_line

# The journal uses the priorities of syslog.
_PRIORITIES = {logging.INFO: "<6>", logging.WARNING: "<4>", logging.ERROR: "<3>", logging.CRITICAL: "<2>"}


class Failure(click.ClickException):
    """An error that ends a command with one line on stderr."""

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"{_priority(logging.ERROR)}Error: {self.message}", file, err=True)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _priority(record.levelno) + one_line(super().format(record))


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("tailer")
    log.handlers = [handler]
    log.setLevel(logging.INFO)
    if _is_journal():
        sys.excepthook = lambda _type, error, _traceback: _print_traceback(error)


def _print_traceback(error: BaseException) -> None:
    for line in "".join(traceback.format_exception(error)).splitlines():
        click.echo(_priority(logging.CRITICAL) + line, err=True)


def _priority(level: int) -> str:
    return _PRIORITIES.get(level, "") if _is_journal() else ""


def _is_journal() -> bool:
    """Tell whether stderr is the journal. The variable is not enough: a terminal started by systemd has it too."""
    if stream := os.environ.get("JOURNAL_STREAM"):
        status = os.fstat(2)
        return stream == f"{status.st_dev}:{status.st_ino}"
    return False
