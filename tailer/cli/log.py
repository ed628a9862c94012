"""Write the log to stderr, or to the file in `TAILER_LOG`. In systemd's journal, each line has its priority."""

import logging
import os
import sys
import traceback
from io import TextIOWrapper
from typing import IO, Any

import click

from tailer.display.text import one_line

LONGEST_FILE = 2**20  # Bytes. The file is then renamed, and one such older file is kept.

# The journal uses the priorities of syslog.
_PRIORITIES = {logging.INFO: "<6>", logging.WARNING: "<4>", logging.ERROR: "<3>", logging.CRITICAL: "<2>"}

_log = logging.getLogger("tailer")


class Failure(click.ClickException):
    """An error that ends a command with one line."""

    def show(self, file: IO[Any] | None = None) -> None:
        _print(logging.ERROR, f"Error: {self.message}")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _priority(record.levelno) + one_line(super().format(record))


def start() -> None:
    path = os.environ.get("TAILER_LOG")
    handler = _rotating_handler(path) if path else logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(message)s" if path else None))
    _log.handlers = [handler]
    _log.setLevel(logging.INFO)
    if path or _is_journal():
        sys.excepthook = lambda _type, error, _traceback: _print_traceback(error)


def _rotating_handler(path: str) -> logging.Handler:
    from logging.handlers import RotatingFileHandler

    class PrivateHandler(RotatingFileHandler):
        """The log names projects and sessions, so only its owner may read it."""

        def _open(self) -> TextIOWrapper:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
            if os.path.isfile(path):  # It may be older, or a device such as /dev/stderr.
                os.chmod(path, 0o600)
            return super()._open()

    return PrivateHandler(path, maxBytes=LONGEST_FILE, backupCount=1, encoding="utf-8", errors="replace")


def _print(level: int, line: str) -> None:
    if any(isinstance(handler, logging.FileHandler) for handler in _log.handlers):
        _log.log(level, "%s", line)
    else:
        click.echo(_priority(level) + line, err=True)


def _print_traceback(error: BaseException) -> None:
    for line in "".join(traceback.format_exception(error)).splitlines():
        _print(logging.CRITICAL, line)


def _priority(level: int) -> str:
    return _PRIORITIES.get(level, "") if _is_journal() else ""


def _is_journal() -> bool:
    """Tell whether stderr is the journal. The variable is not enough: a terminal started by systemd has it too."""
    if stream := os.environ.get("JOURNAL_STREAM"):
        status = os.fstat(2)
        return stream == f"{status.st_dev}:{status.st_ino}"
    return False
