"""`tailer run`. The event loop only listens and keeps time; all reading and writing is in a thread."""

import asyncio
import logging
import os
import sqlite3
from contextlib import suppress
from time import monotonic

from tailer import systemd
from tailer.config import Settings
from tailer.ingest.ingester import Ingester, open_ingester
from tailer.sources.watcher import Watcher

log = logging.getLogger(__name__)

TICK = 2.0  # Seconds between looks for a root that has appeared, and the shortest pause between sweeps.
BUSY_SWEEP_SHARE = 0.05  # The share of time spent on sweeps while the watcher cannot be relied on,
IDLE_SWEEP_SHARE = 0.0005  # and while it can.
LONGEST_RETRY = 4.0


async def follow(settings: Settings, stop: asyncio.Event) -> None:
    """Catch up, then follow, until `stop` is set."""
    with open_ingester(settings, "run") as ingester:
        await _Daemon(ingester, settings).run(stop)


class _Daemon:
    def __init__(self, ingester: Ingester, settings: Settings) -> None:
        self._ingester, self._settings = ingester, settings
        self._watcher = Watcher(self._hint, self._mind_gap)
        self._wake = asyncio.Event()
        self._hints: set[str] = set()
        self._prepared = self._gap = False
        self._earliest_sweep = self._routine_sweep = self._last_work = 0.0
        self._retry_delay = 0.0
        self._folders: list[str] | None = None
        ingester.writer.patience = 0  # A locked database is retried here, like a full disk.

    async def run(self, stop: asyncio.Event) -> None:
        stopping = asyncio.create_task(stop.wait())
        stopping.add_done_callback(lambda _: self._wake.set())
        systemd.notify("READY=1")
        try:
            while not stop.is_set():
                self._wake.clear()
                systemd.notify("WATCHDOG=1")
                await self._watcher.cover(self._existing_roots(), self._ingester.discovery.links)
                try:
                    await self._turn()
                except sqlite3.OperationalError as error:
                    self._start_over(error)
                    await asyncio.wait([stopping], timeout=self._retry_delay)
            systemd.notify("STOPPING=1")
        finally:
            stopping.cancel()
            await self._watcher.close()

    async def _turn(self) -> None:
        until_sweep = self._next_sweep() - monotonic()
        if until_sweep <= 0 or self._hints or self._ingester.backlog:
            if until_sweep <= 0:
                await self._sweep()
            await self._step()
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(min(TICK, until_sweep)):
                await self._wake.wait()
        if monotonic() - self._last_work >= TICK and not self._hints and self._ingester.writer.wal_size():
            await asyncio.to_thread(self._try_to_empty_wal)

    def _next_sweep(self) -> float:
        watcher_is_doubted = self._gap or self._watcher.failing or self._ingester.discovery.unheard
        return self._earliest_sweep if watcher_is_doubted else self._routine_sweep

    async def _sweep(self) -> None:
        if not self._prepared:
            await asyncio.to_thread(self._ingester.prepare)
        self._prepared, self._gap, started = True, False, monotonic()
        await asyncio.to_thread(self._ingester.discovery.sweep)
        now = monotonic()
        self._earliest_sweep, self._routine_sweep = (
            now + min(self._settings.sweep_seconds, max(TICK, (now - started) / share))
            for share in (BUSY_SWEEP_SHARE, IDLE_SWEEP_SHARE)
        )

    async def _step(self) -> None:
        hints, self._hints = self._hints, set()
        if hints:
            incomplete = await asyncio.to_thread(self._ingester.discovery.notice, hints)
            self._gap |= incomplete
        await asyncio.to_thread(self._ingester.step)
        if self._retry_delay:
            log.info("writing to %s again", self._settings.db)
        self._retry_delay, self._last_work = 0, monotonic()

    def _start_over(self, error: sqlite3.OperationalError) -> None:
        if not self._retry_delay:
            log.error("cannot write to %s: %s; nothing is lost, and retrying", self._settings.db, error)
        self._retry_delay = min(2 * self._retry_delay or 0.25, LONGEST_RETRY)
        self._prepared, self._earliest_sweep, self._routine_sweep = False, 0, 0
        self._ingester.start_over()
        self._try_to_empty_wal()  # On a full disk, this may be room enough.

    def _try_to_empty_wal(self) -> None:
        """A checkpoint needs disk space too. If it fails, the commits are safe in the WAL until the next try."""
        with suppress(sqlite3.OperationalError):
            self._ingester.writer.truncate_wal()

    def _existing_roots(self) -> list[str]:
        folders = sorted({folder for root in self._settings.roots if os.path.isdir(folder := root.folder())})
        if folders != self._folders:
            self._folders = folders
            if folders:
                log.info("following %s into %s", ", ".join(folders), self._settings.db)
            else:
                log.info("waiting for %s", " or ".join(str(root.path) for root in self._settings.roots))
        return folders

    def _hint(self, paths: set[str]) -> None:
        self._hints |= paths
        self._wake.set()

    def _mind_gap(self) -> None:
        self._gap = True
        self._wake.set()
