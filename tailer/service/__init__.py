"""Run tailer as a service.

The module of each manager has `why_unavailable`, `paths`, `files`, `runs_on`, `start`, `stop` and `remove`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

JobName = Literal["run", "push", "alerts"]  # The command that it runs. A timer starts `push`.

# For the names of jobs and their logs.
STEMS: dict[JobName, str] = {"run": "tailer", "push": "tailer-push", "alerts": "tailer-alerts"}


class Job(NamedTuple):
    name: JobName
    command: Sequence[str]
    environment: Mapping[str, str]
