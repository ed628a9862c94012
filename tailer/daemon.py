"""`tailer run`. The event loop only listens and keeps time; all reading and writing is in a thread.

Each pass of the loop does the first of these that applies:

    a command waits to write      close the database, and so step aside
    the config file has changed   read no transcript until it is saved, and then take its settings
    the database is closed        open it, upgrade it, and apply the settings
    a rescan is due                rescan
    there is work                 one step: see `tailer.ingest`
    nothing                       tidy the file if it needs that, empty the WAL, and wait for the watcher

A busy, full or failing disk is tried again. A database that was replaced is opened again. Any other error ends it.
"""

import asyncio
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, suppress
from time import monotonic

from tailer import database
from tailer.config import Settings
from tailer.config.follower import ConfigFollower
from tailer.ingest.ingester import Ingester
from tailer.service import systemd
from tailer.sources.watcher import Watcher
from tailer.store import failures, guard, lock, notice
from tailer.store.connection import wal_size
from tailer.store.format import format_of_file
from tailer.store.writer import Writer
from tailer.upkeep.purge import finish_purge, vacuum_if_needed

log = logging.getLogger(__name__)

TICK = 1.0  # Seconds between looks for a waiting command, a saved config, a replaced database or a new root.
ASIDE_TICK = 0.05  # And between looks while it has stepped aside, or the config is being saved.
QUIET_SECONDS = 2.0  # Without a write, before the file is tidied and the WAL is emptied.
LONGEST_RETRY = 4.0
TIDY_RETRY = 3600.0  # Each try may write the whole file.

SHORTEST_PAUSE = 2.0  # Seconds.
DOUBTFUL_SHARE = 0.05  # The share of time spent on rescans while the watcher cannot be relied on,
ROUTINE_SHARE = 0.0005  # and while it can.


async def follow(settings: Settings, stop: asyncio.Event, config: ConfigFollower | None = None) -> None:
    """Catch up, then follow, until `stop` is set. With `config`, the settings follow the config file."""
    await _Daemon(settings, stop, config).run()


class _Daemon:
    def __init__(self, settings: Settings, stop: asyncio.Event, config: ConfigFollower | None) -> None:
        self._settings, self._stop, self._config = settings, stop, config
        self._daemon_lock, self._open_database = ExitStack(), ExitStack()
        self._writer: Writer | None = None
        self._ingester: Ingester | None = None
        self._rescans = RescanTimer(settings.sweep_seconds)
        self._watcher = Watcher(self._on_change, self._on_gap)
        self._wake = asyncio.Event()
        self._changed_paths: set[str] = set()
        self._may_have_missed_changes = False
        self._roots: list[str] | None = None
        self._last_write = self._retry_delay = self._tidy_not_before = 0.0

    async def run(self) -> None:
        format_of_file(self._settings.db)  # A file that is refused does not even get a lock beside it.
        self._daemon_lock.enter_context(lock.as_daemon(self._settings.db))
        notice.write(self._settings.db, None)  # An earlier daemon's.
        stopping = asyncio.create_task(self._stop.wait())
        stopping.add_done_callback(lambda _: self._wake.set())
        systemd.notify("READY=1")  # Before an upgrade, which can take longer than systemd waits.
        try:
            while not self._stop.is_set():
                self._wake.clear()
                systemd.notify("WATCHDOG=1")
                await self._pass_or_recover()
            systemd.notify("STOPPING=1")
            if self._ingester:
                self._ingester.note_if_caught_up()
        finally:
            stopping.cancel()
            await self._watcher.close()
            self._close_database()
            self._daemon_lock.close()

    async def _pass_or_recover(self) -> None:
        try:
            await self._pass()
        except lock.InUse:
            await self._pause(ASIDE_TICK)
        except guard.Replaced as replaced:
            await self._let_go(replaced)
        except sqlite3.Error as error:
            if not failures.may_pass(error):
                raise
            await self._back_off(error)

    async def _pass(self) -> None:
        if lock.is_wanted(self._settings.db):
            await self._with_watchdog(self._close_database)
            await self._pause(ASIDE_TICK)
        elif self._config and self._config.has_changed():
            await self._follow_config(self._config)
        elif not self._writer or not self._ingester:
            await self._with_watchdog(self._open)
        else:
            self._writer.check_file()
            await self._watcher.cover(self._existing_roots(), self._ingester.links)
            await self._work(self._writer, self._ingester)

    async def _follow_config(self, config: ConfigFollower) -> None:
        if not config.reload():
            await self._pause(ASIDE_TICK)
            return
        notice.write(self._settings.db, config.problem)
        if config.settings != self._settings:
            self._settings = config.settings
            self._close_ingester()  # The next one applies them, and rescans.

    async def _work(self, writer: Writer, ingester: Ingester) -> None:
        is_doubtful = self._may_have_missed_changes or self._watcher.failing or ingester.watcher_missed_a_change
        until_rescan = self._rescans.seconds_left(watcher_is_doubtful=is_doubtful)
        if until_rescan <= 0:
            await self._rescan(ingester)
        if until_rescan <= 0 or self._changed_paths or ingester.has_work:
            await self._step(writer, ingester)
            return
        if monotonic() - self._last_write >= QUIET_SECONDS and wal_size(writer.path):
            await self._with_watchdog(lambda: self._tidy(writer))
        await _wait_for(self._wake, min(TICK, until_rescan))

    async def _rescan(self, ingester: Ingester) -> None:
        self._may_have_missed_changes, started = False, monotonic()
        await asyncio.to_thread(ingester.rescan)
        self._rescans.rescanned(monotonic() - started)

    async def _step(self, writer: Writer, ingester: Ingester) -> None:
        changes_before = writer.db.total_changes
        paths, self._changed_paths = self._changed_paths, set()
        if paths:
            needs_rescan = await asyncio.to_thread(ingester.notice, paths)
            self._may_have_missed_changes |= needs_rescan
        await asyncio.to_thread(ingester.step)
        has_written = writer.db.total_changes != changes_before
        if has_written:
            self._last_write = monotonic()
        if self._retry_delay and (has_written or not ingester.has_work):
            log.info("writing to %s again", self._settings.db)
            self._retry_delay = 0

    def _tidy(self, writer: Writer) -> None:
        if monotonic() >= self._tidy_not_before and not vacuum_if_needed(writer):
            self._tidy_not_before = monotonic() + TIDY_RETRY
        writer.truncate_wal()

    def _open(self) -> None:
        if not self._writer:
            self._writer = self._open_database.enter_context(database.writing(self._settings.db, lock.DAEMON))
            finish_purge(self._writer)
        self._ingester = Ingester(self._writer, self._settings)
        if not self._retry_delay:
            self._ingester.log_if_rows_are_stale()
        self._rescans = RescanTimer(self._settings.sweep_seconds)

    def _close_ingester(self) -> None:
        if self._ingester:
            self._ingester.close()
        self._ingester = None

    def _close_database(self) -> None:
        self._close_ingester()
        self._writer = None
        self._open_database.close()

    async def _back_off(self, error: sqlite3.Error) -> None:
        if not self._retry_delay:
            log.error("cannot write to %s: %s; nothing is lost, and retrying", self._settings.db, error)
        self._retry_delay = min(2 * self._retry_delay or 0.25, LONGEST_RETRY)
        self._close_ingester()
        if self._writer:
            with suppress(guard.Replaced):  # The next pass sees to that.
                await self._with_watchdog(self._writer.truncate_wal)  # On a full disk, this may be room enough.
        await self._pause(self._retry_delay)

    async def _let_go(self, replaced: guard.Replaced) -> None:
        log.warning("%s; opening what is there now, or starting anew", replaced)
        await self._with_watchdog(self._close_database)
        is_changing = True  # A copy may still be under way.
        while is_changing:
            before = guard.state_of(self._settings.db)
            systemd.notify("WATCHDOG=1")
            await self._pause(TICK)
            is_changing = guard.state_of(self._settings.db) != before
        self._daemon_lock.close()  # Its file may have gone with the folder.
        self._daemon_lock.enter_context(lock.as_daemon(self._settings.db))

    async def _with_watchdog(self, action: Callable[[], object]) -> None:
        """For what may rightly take any time. A step does not, so one that hangs lets systemd restart us."""
        task = asyncio.create_task(asyncio.to_thread(action))
        while not task.done():
            await asyncio.wait([task], timeout=TICK)
            if not task.done():
                systemd.notify("WATCHDOG=1")
        task.result()

    async def _pause(self, seconds: float) -> None:
        await _wait_for(self._stop, seconds)

    def _existing_roots(self) -> list[str]:
        folders = {root.folder() for root in self._settings.roots}
        roots = sorted(filter(os.path.isdir, folders))
        if roots != self._roots:
            self._roots = roots
            if roots:
                log.info("following %s into %s", ", ".join(roots), self._settings.db)
            else:
                log.info("waiting for %s", " or ".join(str(root.path) for root in self._settings.roots))
        return roots

    def _on_change(self, paths: set[str]) -> None:
        self._changed_paths |= paths
        self._wake.set()

    def _on_gap(self) -> None:
        self._may_have_missed_changes = True
        self._wake.set()


async def _wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class RescanTimer:
    """The first rescan is due at once."""

    def __init__(self, longest_pause: float) -> None:
        self._longest_pause = longest_pause
        self._due_if_doubtful = self._due_anyway = 0.0

    def seconds_left(self, *, watcher_is_doubtful: bool) -> float:
        return (self._due_if_doubtful if watcher_is_doubtful else self._due_anyway) - monotonic()

    def rescanned(self, seconds_taken: float) -> None:
        self._due_if_doubtful = monotonic() + self._pause(seconds_taken / DOUBTFUL_SHARE)
        self._due_anyway = monotonic() + self._pause(seconds_taken / ROUTINE_SHARE)

    def _pause(self, affordable: float) -> float:
        return min(self._longest_pause, max(SHORTEST_PAUSE, affordable))
