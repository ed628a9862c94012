"""Run as a service. Each manager's module has `paths`, `files`, `start`, `stop` and `remove`."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

JobName = Literal["run", "push"]  # The daemon, and the push that a timer starts.


class Job(NamedTuple):
    name: JobName
    command: Sequence[str]
    environment: Mapping[str, str]
