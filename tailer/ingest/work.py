"""Do a piece of work to its end, and show its progress."""

from typing import Protocol

from tailer.system import progress


class Work(Protocol):
    @property
    def has_work(self) -> bool: ...

    def bytes_left(self) -> int: ...

    def step(self) -> None: ...


def work_through(work: Work, label: str) -> None:
    bytes_at_first = work.bytes_left() or 1
    while work.has_work:
        work.step()
        progress.report(label, 1 - work.bytes_left() / bytes_at_first)
    progress.report(label, 1)
