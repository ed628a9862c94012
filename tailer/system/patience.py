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
from threading import Lock, Thread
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
        self.has_reached_path = False
        Thread(target=self._answer_for_ever, daemon=True).start()

    def _answer_for_ever(self) -> None:
        while True:
            function, path = self.questions.get()
            self.has_reached_path = False
            with suppress(OSError, ValueError):  # From the top down, to learn where it hangs.
                for folder in from_the_top(path):
                    self.folder = folder
                    os.lstat(folder)
            self.folder, self.has_reached_path = path, True
            try:
                self.answers.put(function(path))
            except Exception as error:
                self.answers.put(error)


_idle: list[_Asker] = []
_left_behind: list[_Asker] = []
_lock = Lock()  # For those two lists. The web server asks from several threads.


def patiently(function: Callable[[str], T], path: str) -> T:
    """Return `function(path)`. Raise TimeoutError if that hangs, or if a call for a folder above it still does."""
    with _lock:
        if _left_behind and _is_on_stuck_mount(path):
            raise _timeout(path)
        asker = _idle.pop() if _idle else _Asker()
    asker.questions.put((function, path))
    try:
        answer = asker.answers.get(timeout=PATIENCE)
    except Empty:
        with _lock:
            _left_behind.append(asker)
        raise _timeout(path) from None
    with _lock:
        _idle.append(asker)
    if isinstance(answer, Exception):
        raise answer
    return cast(T, answer)


def from_the_top(path: str) -> list[str]:
    """Return the folders that lead to a path of this system, and then the path."""
    paths = [path]
    while (parent := os.path.dirname(paths[-1])) not in ("", paths[-1]):
        paths.append(parent)
    return paths[::-1]


def _is_on_stuck_mount(path: str) -> bool:
    for asker in [asker for asker in _left_behind if not asker.answers.empty()]:  # It has come back after all.
        asker.answers.get()
        _left_behind.remove(asker)
        _idle.append(asker)
    # Once a path is reached, what hangs may be a link in it, which says nothing about its siblings.
    parents = Counter(os.path.dirname(asker.folder) for asker in _left_behind if not asker.has_reached_path)
    stuck = [asker.folder for asker in _left_behind]
    stuck += [parent for parent, children in parents.items() if children >= MOST_STUCK_SIBLINGS]
    return any(PurePath(path).is_relative_to(folder) for folder in stuck)


def _timeout(path: str) -> TimeoutError:
    return TimeoutError(errno.ETIMEDOUT, "the disk does not answer", path)
