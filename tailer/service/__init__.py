"""Run tailer as a service. The module of each manager has `paths`, `files`, `start`, `stop` and `remove`."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

JobName = Literal["run", "push", "alerts"]  # The command that it runs. A timer starts `push`.

STEMS = {"run": "tailer", "push": "tailer-push", "alerts": "tailer-alerts"}  # For the names of jobs and their logs.


class Job(NamedTuple):
    name: JobName
    command: Sequence[str]
    environment: Mapping[str, str]


def failure_of(command: Sequence[str]) -> str | None:
    """Run the command. Return None on success, or else what went wrong."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    if not done.returncode:
        return None
    return done.stderr.strip().partition("\n")[0] or f"{command[0]} failed"
