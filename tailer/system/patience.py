"""Look at a user's folders without waiting for ever. A call on a network mount whose server is gone may never return.

Such a call cannot be interrupted, so another thread makes it, and is left behind if it takes too long.
"""

import errno
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast

PATIENCE = 2.0  # Seconds.
MOST_STUCK_SIBLINGS = 3  # With this many, their parent is taken to be the mount.

T = TypeVar("T")


class _Asker:
    """A thread that makes one call at a time."""

    def __init__(self) -> None:
        self.questions: SimpleQueue[tuple[Callable[[str], Any], str]] = SimpleQueue()
        self.answers: SimpleQueue[Any] = SimpleQueue()
        self.folder = ""  # The one that it is looking at.
        Thread(target=self._answer_for_ever, daemon=True).start()

    def _answer_for_ever(self) -> None:
        while True:
            function, path = self.questions.get()
            try:
                with suppress(OSError, ValueError):  # From the top down, to learn where it hangs.
                    for self.folder in reversed(_with_parents(path)):
                        os.lstat(self.folder)
                self.answers.put(function(path))
            except Exception as error:
                self.answers.put(error)


_idle: list[_Asker] = []
_left_behind: list[_Asker] = []


def patiently(function: Callable[[str], T], path: str) -> T:
    """Return `function(path)`. Raise TimeoutError if that hangs, or if a call for a folder above it still does."""
    if not _is_on_stuck_mount(path):
        try:
            asker = _idle.pop()
        except IndexError:
            asker = _Asker()
        asker.questions.put((function, path))
        try:
            answer = asker.answers.get(timeout=PATIENCE)
        except Empty:
            _left_behind.append(asker)
        else:
            _idle.append(asker)
            if isinstance(answer, Exception):
                raise answer
            return cast(T, answer)
    raise TimeoutError(errno.ETIMEDOUT, "the disk does not answer", path)


def _is_on_stuck_mount(path: str) -> bool:
    if not _left_behind:
        return False
    stuck = [asker.folder for asker in _left_behind if asker.answers.empty()]
    parents = Counter(map(os.path.dirname, stuck))
    stuck += [parent for parent, children in parents.items() if children >= MOST_STUCK_SIBLINGS]
    return any(PurePath(path).is_relative_to(folder) for folder in stuck)


def _with_parents(path: str) -> list[str]:
    paths = [path]
    while (parent := os.path.dirname(paths[-1])) not in ("", paths[-1]):
        paths.append(parent)
    return paths
