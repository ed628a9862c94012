"""Do a piece of work to its end, and show its progress."""

from collections.abc import Callable
from typing import Protocol


class Work(Protocol):
    @property
    def has_work(self) -> bool: ...

    def bytes_left(self) -> int: ...

    def step(self) -> None: ...


def work_through(work: Work, progress: Callable[[float], None] | None) -> None:
    bytes_at_first = work.bytes_left() or 1
    while work.has_work:
        work.step()
        if progress:
            progress(1 - work.bytes_left() / bytes_at_first)
