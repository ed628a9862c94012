"""File events, as hints. Some are lost without a sign, so nothing may depend on them alone."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable

from watchfiles import watch

log = logging.getLogger(__name__)

SHORTEST_PAUSE = 0.02  # Seconds between collections of events, which come in bursts.
LONGEST_PAUSE = 0.14  # This sets the latency after a silence, and the idle CPU.
RETRY_SECONDS = 60


class Watcher:
    """Calls `hint` with changed paths, and `gap` whenever changes may have gone unheard. Both run on the loop."""

    def __init__(self, hint: Callable[[set[str]], None], gap: Callable[[], None]) -> None:
        self._hint, self._gap = hint, gap
        self._covered: object = None
        self._task: asyncio.Task[None] | None = None
        self._stop = threading.Event()
        self._retry_at: float | None = None

    @property
    def failing(self) -> bool:
        return self._retry_at is not None

    async def cover(self, folders: list[str], links: set[str]) -> None:
        """Arm again if there is cause. Symbolic links are followed only at the moment of arming."""
        retry = self._task and self._task.done() and time.monotonic() >= (self._retry_at or 0)
        if (folders, links) != self._covered or retry:
            await self.close()
            self._covered, self._stop = (folders, links), threading.Event()
            self._task = asyncio.create_task(self._watch(folders)) if folders else None
            self._gap()

    async def close(self) -> None:
        self._stop.set()
        if self._task:
            await self._task

    async def _watch(self, folders: list[str]) -> None:
        try:
            await asyncio.to_thread(self._collect, folders, asyncio.get_running_loop())
        except Exception as error:
            if not self.failing:
                log.warning("cannot watch for changes, so sweeping instead: %s", error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._gap()

    def _collect(self, folders: list[str], loop: asyncio.AbstractEventLoop) -> None:
        """Not `awatch`, whose fixed step has to be either slow in a burst or costly when idle."""
        pause = LONGEST_PAUSE
        # The library's polling mode compares whole seconds, and misses appends.
        batches = watch(
            *folders, watch_filter=None, debounce=1, step=1, rust_timeout=1, yield_on_timeout=True, force_polling=False
        )
        for number, changes in enumerate(batches):
            if not number:  # Only the first yield proves that it is armed.
                loop.call_soon_threadsafe(self._armed)
            if changes:
                loop.call_soon_threadsafe(self._heard, folders, {path for _, path in changes})
            pause = SHORTEST_PAUSE if changes else min(1.25 * pause, LONGEST_PAUSE)
            if self._stop.wait(pause):
                return

    def _armed(self) -> None:
        self._retry_at = None
        self._gap()

    def _heard(self, folders: list[str], paths: set[str]) -> None:
        if not paths.isdisjoint(folders):  # A root made again is not watched.
            self._covered = None
        self._hint(paths)
