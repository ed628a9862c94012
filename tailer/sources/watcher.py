"""Watch for file events. They are only hints: some are lost silently, so nothing may depend on them alone."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator

from watchfiles import watch

from tailer.system.pace import Pace

log = logging.getLogger(__name__)

RETRY_SECONDS = 60


class _Pause:
    """Stands in for the stop event, which watchfiles asks just before it looks for changes.

    A pause there takes the place of its own sleep. So a poll wakes the thread once, and not twice.
    """

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self.seconds = 0.0  # For the next question only.

    def is_set(self) -> bool:
        seconds, self.seconds = self.seconds, 0
        return self._stop.wait(seconds)


class Watcher:
    """Calls `on_change` with changed paths, and `on_gap` if changes may have been missed, both on the event loop.

    While it is idle, its own thread also calls `on_idle_poll` about once a second. So the event loop can stay asleep.
    """

    def __init__(
        self, on_change: Callable[[set[str]], None], on_gap: Callable[[], None], on_idle_poll: Callable[[], None]
    ) -> None:
        self._on_change, self._on_gap, self._on_idle_poll = on_change, on_gap, on_idle_poll
        self._pace = Pace()
        self._watched: object = None
        self._task: asyncio.Task[None] | None = None
        self._stop = threading.Event()
        self._retry_at: float | None = None

    @property
    def failing(self) -> bool:
        return self._retry_at is not None

    @property
    def is_idle(self) -> bool:
        return self._pace.is_idle and self._task is not None and not self._task.done()

    async def ensure_watching(self, roots: list[str], links: set[str]) -> None:
        """Restart the watch if the roots or links changed, or to retry. Links are followed only when a watch starts."""
        retry = self._task and self._task.done() and time.monotonic() >= (self._retry_at or 0)
        if (roots, links) != self._watched or retry:
            await self.close()
            self._watched, self._stop = (roots, links), threading.Event()
            self._task = asyncio.create_task(self._watch(roots, links)) if roots else None
            self._on_gap()

    async def close(self) -> None:
        self._stop.set()
        if self._task:
            await self._task

    async def _watch(self, roots: list[str], links: set[str]) -> None:
        try:
            await asyncio.to_thread(self._collect_all, roots, links, asyncio.get_running_loop())
        except Exception as error:
            if not self.failing:
                log.warning("cannot watch for changes, so rescanning instead: %s", error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._on_gap()

    def _collect_all(self, roots: list[str], links: set[str], loop: asyncio.AbstractEventLoop) -> None:
        try:
            self._collect(roots, loop, recursive=True)
        except PermissionError:  # One unreadable folder fails a recursive watch, so watch the others one by one.
            while not self._stop.is_set():
                folders = list(_readable_folders(roots, links))
                if not folders:
                    raise
                self._collect(folders, loop, recursive=False)

    def _collect(self, folders: list[str], loop: asyncio.AbstractEventLoop, *, recursive: bool) -> None:
        """Report events until stopped, or until there is a new folder that this watch does not reach.

        This does not use `awatch`, whose fixed step is either slow in a burst or expensive when idle.
        """
        pause = _Pause(self._stop)
        batches = watch(
            *folders,
            recursive=recursive,
            watch_filter=None,
            debounce=1,
            step=0,
            stop_event=pause,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,  # The library's polling compares whole seconds, and misses appends.
        )
        for number, changes in enumerate(batches):
            if not number:  # Only the first yield proves that the watch has started.
                loop.call_soon_threadsafe(self._report_start)
            paths = {path for _, path in changes}
            if paths:
                self._pace.note_activity()
                loop.call_soon_threadsafe(self._report_paths, folders, paths)
            elif self._pace.is_idle:
                self._on_idle_poll()
            if not recursive and any(map(os.path.isdir, paths)):
                return
            pause.seconds = self._pace.pause()

    def _report_start(self) -> None:
        self._retry_at = None
        self._on_gap()

    def _report_paths(self, folders: list[str], paths: set[str]) -> None:
        if not paths.isdisjoint(folders):  # A folder that was deleted and created again is not watched.
            self._watched = None
        self._on_change(paths)


def _readable_folders(roots: list[str], links: set[str]) -> Iterator[str]:
    """Yield the readable folders under the roots. Follow only the symbolic links that a rescan follows."""
    visited = set()
    for root in roots:
        for folder, subfolders, _ in os.walk(root, followlinks=True):
            target = os.path.realpath(folder)
            if target in visited or (os.path.islink(folder) and target not in links):
                subfolders.clear()
            else:
                visited.add(target)
                yield folder
