"""File events, as hints. Some are lost without a sign, so nothing may depend on them alone."""

import asyncio
import logging
import time
from collections.abc import Callable

from watchfiles import awatch

log = logging.getLogger(__name__)

STEP_MS = 35  # The watcher's polling step: shorter means lower latency, and more idle CPU.
RETRY_SECONDS = 60


class Watcher:
    """Calls `hint` with changed paths, and `gap` whenever changes may have gone unheard."""

    def __init__(self, hint: Callable[[set[str]], None], gap: Callable[[], None]) -> None:
        self._hint, self._gap = hint, gap
        self._covered: object = None
        self._task: asyncio.Task[None] | None = None
        self._stop = asyncio.Event()
        self._retry_at: float | None = None

    @property
    def failing(self) -> bool:
        return self._retry_at is not None

    async def cover(self, folders: list[str], links: set[str]) -> None:
        """Arm again if there is cause. Symbolic links are followed only at the moment of arming."""
        retry = self._task and self._task.done() and time.monotonic() >= (self._retry_at or 0)
        if (folders, links) != self._covered or retry:
            await self.close()
            self._covered, self._stop = (folders, links), asyncio.Event()
            self._task = asyncio.create_task(self._watch(folders)) if folders else None
            self._gap()

    async def close(self) -> None:
        self._stop.set()
        if self._task:
            await self._task

    async def _watch(self, folders: list[str]) -> None:
        armed = False
        try:
            async for changes in awatch(
                *folders,
                watch_filter=None,
                debounce=1,
                step=STEP_MS,
                stop_event=self._stop,
                rust_timeout=2000,
                yield_on_timeout=True,
                force_polling=False,  # Its polling compares whole seconds, and misses appends.
            ):
                if not armed:  # Only the first yield proves it.
                    armed, self._retry_at = True, None
                    self._gap()
                if paths := {path for _, path in changes}:
                    self._hint(paths)
                if not paths.isdisjoint(folders):  # A root made again is not watched.
                    self._covered = None
        except Exception as error:
            if not self.failing:
                log.warning("cannot watch for changes, so sweeping instead: %s", error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._gap()
