"""Run an alert's command, or the desktop's notifier. No shell is involved, so a transcript's text stays data."""

import json
import os
import subprocess
from collections.abc import Sequence
from tempfile import TemporaryFile
from time import monotonic
from typing import IO

from tailer.display import text
from tailer.live.conditions import Notification
from tailer.system import native
from tailer.system.desktop import desktop_command

TIMEOUT_SECONDS = 15.0
LONGEST_MESSAGE = 400  # Characters.
LONGEST_ERROR = 300  # Bytes of a command's stderr that go into the log.


class Delivery:
    """One try to deliver a notification. It runs in the background, so that it holds up no other."""

    def __init__(self, notification: Notification) -> None:
        self.notification = notification
        self.failure: str | None = None
        self._deadline = monotonic() + TIMEOUT_SECONDS
        self._process: subprocess.Popen[bytes] | None = None
        self._stderr: IO[bytes] | None = None
        command = notification.alert.command or desktop_command(_one_line(notification.message))
        self._program = command[0]
        try:
            self._start(command)
        except (OSError, ValueError) as error:
            lacks_notifier = isinstance(error, FileNotFoundError) and not notification.alert.command
            remedy = "; install it, or give the alert a command" if lacks_notifier else ""
            self._end(f"cannot be run ({getattr(error, 'strerror', error)}){remedy}")

    def is_over(self) -> bool:
        """Return whether the try has ended. If it has failed, `failure` then says why."""
        if self._process and self._process.poll() is not None:
            self._end(f"exited with status {self._process.returncode}" if self._process.returncode else None)
        elif monotonic() >= self._deadline:
            self.stop(f"did not end within {TIMEOUT_SECONDS:g} s")
        return self._process is None

    def stop(self, why: str) -> None:
        """Kill the command, with all that it has started."""
        if self._process:
            native.kill_with_children(self._process.pid)
            self._process.wait()
            self._end(why)

    def _start(self, command: Sequence[str]) -> None:
        """Start the command with files for its input and errors. A pipe could block, if it is not read."""
        notification = self.notification
        told = {
            "when": notification.alert.when,
            "message": _one_line(notification.message),
            "session_id": notification.session_id,
        }
        if notification.alert.command:
            told["details"] = _one_line(notification.details)
        with TemporaryFile(buffering=0) as stdin:
            stdin.write(json.dumps(told).encode() + b"\n")
            stdin.seek(0)
            self._stderr = TemporaryFile()  # noqa: SIM115 - `_end` closes it.
            self._process = subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=self._stderr, **native.DETACHED
            )

    def _end(self, failure: str | None) -> None:
        self._process, said = None, ""
        if self._stderr:
            with self._stderr as stderr:
                stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - LONGEST_ERROR))
                said = stderr.read().decode(errors="replace").strip()
        if failure:
            self.failure = f"{self._program} {failure}" + (f": {said}" if said else "")


def _one_line(message: str) -> str:
    return text.clip(text.one_line(message), LONGEST_MESSAGE)
