"""Report how far a long piece of work has come. Like a log, this is seen only if the command chooses to show it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

Show = Callable[[str, float], None]

_show: ContextVar[Show | None] = ContextVar("show", default=None)


def report(label: str, share: float) -> None:
    """Say which share of the work is done. The last call has to give 1."""
    if show := _show.get():
        show(label, share)


def each(label: str, items: Collection[T]) -> Iterator[T]:
    """Yield the items, and report each as done when the next is asked for."""
    for done, item in enumerate(items):
        report(label, done / len(items))
        yield item
    report(label, 1)


@contextmanager
def shown_by(show: Show) -> Iterator[None]:
    token = _show.set(show)
    try:
        yield
    finally:
        _show.reset(token)
