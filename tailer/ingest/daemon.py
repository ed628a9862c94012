"""`tailer run`. The event loop only waits for events and timers. All reading and writing happens in a thread.

Each pass of the loop does the first of these that applies:

    a command waits to write      close the database, which releases the write lock
    the config file has changed   read no transcript until it is saved, and then apply its settings
    the database is closed        open it, upgrade it, and apply the settings
    a rescan is due               rescan
    there is work                 one step: see `tailer.ingest`
    an exchange is due            keep the backup folder current, and meanwhile read what is being written
    nothing                       once it is quiet: vacuum if needed, empty the WAL, and free memory. Then wait

It retries if the database is locked or the disk is full or failing. It reopens a database that was replaced.
Any other error ends it.
"""

import asyncio
import gc
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, suppress
from time import monotonic

from tailer import database
from tailer.config import Settings, remembered
from tailer.config.follower import ConfigFollower
from tailer.ingest.exchange.new_database import prepare_new_database
from tailer.ingest.exchange.run import Wishes, exchange
from tailer.ingest.ingester import Ingester
from tailer.ingest.lookout import Lookout
from tailer.ingest.rescan_timer import RescanTimer
from tailer.service import systemd
from tailer.sources.scan import signature_of
from tailer.sources.watcher import Watcher
from tailer.store import failures, guard, lock, notes, side_files
from tailer.store.connection import wal_size
from tailer.store.format import format_of_file
from tailer.store.writer import Writer
from tailer.system import native
from tailer.upkeep.purge import finish_purge, vacuum_if_needed

log = logging.getLogger(__name__)

TICK = 1.0  # Seconds between checks for a waiting command, a new root, and changes that the watcher does not cover.
IDLE_TICK = 300.0  # The same after a minute of silence. The watcher then checks for what a person waits for.
SHORT_TICK = 0.05  # The same, while a command is writing or the config is being saved.
VACUUM_SECONDS = 2.0  # After the last write, to vacuum if that is needed.
QUIET_SECONDS = 45.0  # The same, to empty the WAL. Each time writes its pages to the disk once more.
LONGEST_RETRY = 4.0
VACUUM_RETRY = 3600.0  # Each try may write the whole file.

EXCHANGE_SECONDS = 240.0  # Between exchanges with the backup folder. A change has to be there within five minutes.
ROUTINE_EXCHANGE_SECONDS = 3600.0  # The same, while there is nothing to send or to expect.


async def follow(settings: Settings, stop: asyncio.Event, config: ConfigFollower | None = None) -> None:
    """Catch up and then follow changes, until `stop` is set. With `config`, also follow the config file."""
    await _Daemon(settings, stop, config).run()


class _Interrupted(Exception):
    """The daemon has something more urgent to do than the exchange, which it then begins again."""


class _Daemon:
    def __init__(self, settings: Settings, stop: asyncio.Event, config: ConfigFollower | None) -> None:
        self._settings, self._stop, self._config = settings, stop, config
        self._daemon_lock, self._open_database = ExitStack(), ExitStack()
        self._writer: Writer | None = None
        self._ingester: Ingester | None = None
        self._rescans = RescanTimer(settings.sweep_seconds)
        self._watcher = Watcher(self._on_change, self._on_gap, self._on_idle_poll)
        self._wake = asyncio.Event()
        self._changed_paths: set[str] = set()
        self._may_have_missed_changes = self._has_watcher_missed = False
        self._roots: list[str] | None = None
        self._quota_file = str(side_files.path_of(settings.db, side_files.QUOTA))
        self._queue_file = str(side_files.path_of(settings.db, side_files.QUEUE))
        self._lookout = self._new_lookout()
        self._loop = asyncio.get_running_loop()
        self._note_on_settings: str | None = None
        self._quota_signature: str | None = None
        self._last_write = self._retry_delay = self._vacuum_not_before = 0.0
        self._exchanged_at: float | None = None
        self._is_folder_at_rest = False

    async def run(self) -> None:
        format_of_file(self._settings.db)  # Check first, so that no lock file is made beside a file that is refused.
        self._daemon_lock.enter_context(lock.as_daemon(self._settings.db))
        notes.note_config_problem(self._settings.db, None)  # Remove the notice of an earlier daemon.
        stopping = asyncio.create_task(self._stop.wait())
        stopping.add_done_callback(lambda _: self._wake.set())
        systemd.notify("READY=1")  # Say this now, because an upgrade can take longer than systemd waits.
        try:
            while not self._stop.is_set():
                self._wake.clear()
                systemd.notify("WATCHDOG=1")
                await self._pass_or_recover()
            systemd.notify("STOPPING=1")
            if self._ingester:
                self._ingester.note_if_caught_up()
            await asyncio.to_thread(self._write_last_changes)
        finally:
            stopping.cancel()
            await self._watcher.close()
            self._close_database()
            self._daemon_lock.close()

    async def _pass_or_recover(self) -> None:
        try:
            await self._pass()
        except lock.InUse:
            await self._pause(SHORT_TICK)
        except guard.Replaced as replaced:
            await self._release_replaced_file(replaced)
        except sqlite3.Error as error:
            if not failures.is_transient(error):
                raise
            await self._back_off(error)

    async def _pass(self) -> None:
        if lock.has_anyone_in(self._queue_file):
            await self._with_watchdog(self._close_database)
            await self._pause(SHORT_TICK)
        elif self._config and self._config.has_changed():
            await self._follow_config(self._config)
        elif not self._writer or not self._ingester:
            await self._with_watchdog(self._open)
        else:
            self._writer.check_file()
            self._check_quota_file()
            folders = self._existing_roots() + self._ingester.discovery.beside.existing()
            await self._watcher.ensure_watching(folders, self._ingester.discovery.links)
            await self._work(self._writer, self._ingester)

    async def _follow_config(self, config: ConfigFollower) -> None:
        if not config.reload():
            await self._pause(SHORT_TICK)
            return
        notes.note_config_problem(self._settings.db, config.problem)
        if config.settings != self._settings:
            self._settings = config.settings
            self._close_ingester()  # The next ingester applies the settings, and rescans.
            self._exchanged_at, self._lookout = None, self._new_lookout()

    async def _work(self, writer: Writer, ingester: Ingester) -> None:
        is_unreliable = (
            self._may_have_missed_changes or self._watcher.failing or bool(ingester.discovery.missed_by_watcher)
        )
        until_rescan = self._rescans.seconds_left(watcher_is_unreliable=is_unreliable)
        if until_rescan <= 0:
            await self._rescan(ingester)
        has_stepped = until_rescan <= 0 or bool(self._changed_paths) or ingester.has_work
        if has_stepped:
            await self._step(writer, ingester)
            if ingester.has_work:
                return
        if monotonic() >= self._exchange_due():
            await self._with_watchdog(lambda: self._exchange(writer))
        if has_stepped or self._changed_paths:
            return
        if monotonic() - self._last_write >= min(VACUUM_SECONDS, QUIET_SECONDS) and wal_size(writer.path):
            await self._with_watchdog(lambda: self._tidy_up(writer))
        can_sleep = self._watcher.is_idle and not wal_size(writer.path)
        tick = min(IDLE_TICK, systemd.seconds_between_signs_of_life()) if can_sleep else TICK
        await _wait_for(self._wake, min(tick, until_rescan, self._exchange_due() - monotonic()))

    async def _rescan(self, ingester: Ingester) -> None:
        self._has_watcher_missed |= bool(ingester.discovery.missed_by_watcher)  # No late event has named those.
        self._may_have_missed_changes, started = False, monotonic()
        await asyncio.to_thread(ingester.rescan)
        self._rescans.rescanned(monotonic() - started, has_watcher_missed=self._has_watcher_missed)

    async def _step(self, writer: Writer, ingester: Ingester) -> None:
        changes_before = writer.db.total_changes
        if paths := self._take_changed_paths():
            needs_rescan = await asyncio.to_thread(ingester.discovery.notice, paths)
            self._may_have_missed_changes |= needs_rescan
        await asyncio.to_thread(ingester.step)
        has_written = writer.db.total_changes != changes_before
        if has_written:
            self._last_write = monotonic()
        if self._retry_delay and (has_written or not ingester.has_work):
            log.info("writing to %s again", self._settings.db)
            self._retry_delay = 0

    def _exchange(self, writer: Writer) -> None:
        started = monotonic()
        with suppress(_Interrupted):
            wishes = Wishes(meanwhile=self._read_meanwhile, after_adopting=self._start_again)
            self._is_folder_at_rest = exchange(writer, self._settings, wishes).is_at_rest
            self._exchanged_at = started

    def _exchange_due(self) -> float:
        if self._exchanged_at is None:
            return 0
        has_no_work = self._is_folder_at_rest and self._last_write < self._exchanged_at
        return self._exchanged_at + (ROUTINE_EXCHANGE_SECONDS if has_no_work else EXCHANGE_SECONDS)

    def _read_meanwhile(self) -> None:
        """Store what is being written now, however slow the backup folder is. This runs in the writer's thread."""
        if self._stop.is_set() or lock.has_anyone_in(self._queue_file) or (self._config and self._config.has_changed()):
            raise _Interrupted
        if self._ingester:
            if paths := self._take_changed_paths():
                self._may_have_missed_changes |= self._ingester.discovery.notice(paths)
            bytes_before = self._ingester.batches.bytes_read
            self._ingester.batches.store_live()
            if self._ingester.batches.bytes_read != bytes_before:
                self._last_write = monotonic()

    def _start_again(self) -> None:
        self._close_ingester()
        self._open()

    def _write_last_changes(self) -> None:
        """Bring the backup folder up to date as the daemon stops."""
        with suppress(sqlite3.Error, guard.Replaced, lock.InUse):  # The next writer handles those.
            if self._writer or self._last_write:  # It may have closed the database for a command.
                exchange(self._open_writer(), self._settings, Wishes(reads=False))

    def _take_changed_paths(self) -> set[str]:
        """Empty the set, and return its paths. `pop` is atomic, so the event loop may add to it meanwhile."""
        return {self._changed_paths.pop() for _ in range(len(self._changed_paths))}

    def _tidy_up(self, writer: Writer) -> None:
        if monotonic() >= self._vacuum_not_before and not vacuum_if_needed(writer):
            self._vacuum_not_before = monotonic() + VACUUM_RETRY
        if monotonic() - self._last_write >= QUIET_SECONDS and writer.truncate_wal():
            writer.db.execute("PRAGMA shrink_memory")
            gc.collect()
            native.return_free_memory()

    def _open_writer(self) -> Writer:
        if not self._writer:
            self._writer = self._open_database.enter_context(database.writing(self._settings.db, lock.DAEMON))
            self._is_folder_at_rest = False  # A command may have written, and ended before its own exchange.
            prepare_new_database(self._writer, self._settings)
            finish_purge(self._writer)
        return self._writer

    def _open(self) -> None:
        writer = self._open_writer()
        self._ingester = Ingester(writer, self._settings)
        note = remembered.note(writer.db, self._settings)
        if note and note != self._note_on_settings:
            log.info("%s", note)
        self._note_on_settings = note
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
            log.error("cannot write to %s: %s; retrying, and nothing is lost", self._settings.db, error)
        self._retry_delay = min(2 * self._retry_delay or 0.25, LONGEST_RETRY)
        self._close_ingester()
        if self._writer:
            with suppress(guard.Replaced):  # The next pass handles that.
                await self._with_watchdog(self._writer.truncate_wal)  # On a full disk, this may free enough space.
        await self._pause(self._retry_delay)

    async def _release_replaced_file(self, replaced: guard.Replaced) -> None:
        log.warning("%s; opening what is there now, or creating a new database", replaced)
        await self._with_watchdog(self._close_database)
        is_changing = True  # A copy may still be under way.
        while is_changing:
            before = guard.state_of(self._settings.db)
            systemd.notify("WATCHDOG=1")
            await self._pause(TICK)
            is_changing = guard.state_of(self._settings.db) != before
        self._daemon_lock.close()  # The lock file may have been deleted with the folder.
        self._daemon_lock.enter_context(lock.as_daemon(self._settings.db))

    async def _with_watchdog(self, action: Callable[[], object]) -> None:
        """Run an action that may take any length of time, and keep notifying systemd's watchdog.

        Ingest steps do not use this, so that systemd restarts the daemon if one hangs.
        """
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
            self._roots, self._lookout = roots, self._new_lookout()
            if roots:
                log.info("following %s into %s", ", ".join(roots), self._settings.db)
            else:
                log.info("waiting for %s", " or ".join(str(root.path) for root in self._settings.roots))
        return roots

    def _check_quota_file(self) -> None:
        """Notice a change of the quota file. Watching its folder would report each write to the database too."""
        if (signature := signature_of(self._quota_file)) != self._quota_signature:
            self._quota_signature = signature
            self._changed_paths.add(self._quota_file)

    def _on_change(self, paths: set[str]) -> None:
        self._changed_paths |= paths
        self._wake.set()

    def _new_lookout(self) -> Lookout:
        config_file = [str(self._config.path)] if self._config else []
        # A root that is missing now is not watched, and neither is a missing folder beside `projects/`.
        folders = [str(root.claude_folder() or root.path) for root in self._settings.roots]
        return Lookout(self._settings.db, [self._quota_file, *config_file, *folders])

    def _on_idle_poll(self) -> None:
        """Wake the loop if it has something to do that no event tells. This runs in the watcher's thread."""
        if self._lookout.has_news():
            self._loop.call_soon_threadsafe(self._wake.set)

    def _on_gap(self) -> None:
        self._may_have_missed_changes = True
        self._wake.set()


async def _wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
