"""The daemon with the real watcher: in this process, and as a process to signal and kill."""

import asyncio
import os
import random
import shutil
import signal
import socket
import sqlite3
import threading
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

import pytest

from tailer import database
from tailer.derive import reparse, write
from tailer.ingest import daemon, rescan_timer
from tailer.ingest.ingester import Ingester
from tailer.sources import watcher
from tailer.sources.layout import Root
from tailer.store import lock
from tailer.store.backup_folder import errands, folder
from tailer.store.writer import Writer
from tailer.system import pace
from tests.support.beside import CHECKPOINT, PLAN, SLUG, TASK
from tests.support.machines import Machine, default_folder, unpacked
from tests.support.records import AGENT, FORK, MAIN, OTHER, SESSION, assistant, jsonl, replayed, tokens, user
from tests.support.world import PATIENCE, until

pytestmark = pytest.mark.slow

U, A, B = user("u"), assistant("a"), assistant("b")


@asynccontextmanager
async def following(world, **changes):
    stop = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(daemon.follow(world.settings(**changes), stop))
        yield
        stop.set()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(daemon, "TICK", 0.05)
    monkeypatch.setattr(daemon, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(rescan_timer, "SHORTEST_PAUSE", 0.05)


@pytest.fixture
def no_routine_rescans(monkeypatch):
    """Turn routine rescans off, so that whatever arrives has come through the watcher."""
    monkeypatch.setattr(rescan_timer, "ROUTINE_SHARE", 1e-12)
    monkeypatch.setattr(rescan_timer, "DOUBTFUL_SHARE", 1e-12)


def full_disk_error():
    error = sqlite3.OperationalError("database or disk is full")
    error.sqlite_errorcode = sqlite3.SQLITE_FULL
    return error


async def sees(world, *uuids):
    await until(lambda: world.uuids() == sorted(uuids))


async def test_appends_new_folders_and_deletions_are_followed(world, no_routine_rescans):
    world.write(MAIN, jsonl(U))
    async with following(world):
        await sees(world, "u")
        world.append(MAIN, jsonl(A))
        await sees(world, "u", "a")
        world.write(AGENT, jsonl(B))
        await sees(world, "u", "a", "b")
        shutil.rmtree(world.root / Path(AGENT).parent)
        await until(lambda: world.value("SELECT count(missing_since) FROM files") == 1)


async def test_a_root_is_waited_for_and_may_be_made_again(world, no_routine_rescans, caplog):
    caplog.set_level("INFO", "tailer")
    world.root.rmdir()
    async with following(world):
        await until(lambda: "waiting for" in caplog.text)
        world.write(MAIN, jsonl(U))
        await sees(world, "u")
        shutil.rmtree(world.root)
        world.write(MAIN, jsonl(A))
        await sees(world, "u", "a")
        world.append(MAIN, jsonl(B))
        await sees(world, "u", "a", "b")


@pytest.mark.posix("symbolic links")
async def test_a_link_made_while_running_is_followed(world, no_routine_rescans):
    world.write(MAIN, jsonl(U))
    (outside := world.folder / "outside").mkdir()
    (outside / "s.jsonl").write_bytes(jsonl(A))
    async with following(world):
        await sees(world, "u")
        (world.root / "-linked").symlink_to(outside)
        await sees(world, "u", "a")
        world.append("-linked/s.jsonl", jsonl(B))
        await sees(world, "u", "a", "b")


async def test_rescans_carry_on_when_the_watcher_fails(world, no_routine_rescans, monkeypatch, caplog):
    def refuse(*folders, **options):
        raise OSError("watch limit reached")

    monkeypatch.setattr(watcher, "watch", refuse)
    async with following(world):
        await until(lambda: "watch limit reached" in caplog.text)
        world.write(MAIN, jsonl(U))
        await sees(world, "u")
        world.append(MAIN, jsonl(A))
        await sees(world, "u", "a")


@pytest.mark.linux("a name that is not Unicode")
async def test_a_name_that_breaks_the_watcher_stops_nothing(world, no_routine_rescans):
    world.write(MAIN, jsonl(U))
    async with following(world):
        await sees(world, "u")
        world.write(os.fsdecode(b"-caf\xe9/s.jsonl"), jsonl(A))
        await sees(world, "u", "a")
        world.append(MAIN, jsonl(B))
        await sees(world, "u", "a", "b")


async def test_a_clients_write_lock_is_waited_out(world, caplog):
    world.load(U)
    with closing(sqlite3.connect(world.db, isolation_level=None)) as client:
        client.execute("BEGIN IMMEDIATE")
        world.append(MAIN, jsonl(A))
        async with following(world):
            await until(lambda: "database is locked" in caplog.text)
            client.execute("ROLLBACK")
            await sees(world, "u", "a")


async def test_a_long_read_holds_up_nothing_and_the_wal_shrinks_after_it(world, no_routine_rescans):
    world.load(U)
    async with following(world):
        with closing(world.connect()) as client:
            client.executescript("BEGIN; SELECT * FROM nodes")
            world.append(MAIN, jsonl(A))
            await sees(world, "u", "a")
            assert world.wal.stat().st_size > 0
        await until(lambda: world.wal.stat().st_size == 0)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.posix("signals")
async def test_stop_append_and_restart(world, spawn, stop):
    world.write(MAIN, jsonl(U, A))
    process = spawn()
    await sees(world, "u", "a")
    process.send_signal(stop)
    assert process.wait(PATIENCE) == 0
    world.append(MAIN, jsonl(B))
    spawn()
    await sees(world, "u", "a", "b")
    assert world.rows("SELECT count(*), sum(output_tokens) FROM token_usage") == [(2, 10)]
    assert world.value("SELECT sum(size) FROM chunks") == len(jsonl(U, A, B))


async def test_a_second_daemon_is_told_of_the_first(world, spawn):
    world.write(MAIN, jsonl(U))
    process = spawn()
    await sees(world, "u")
    assert spawn().wait(PATIENCE) == 1
    assert f"in use by `tailer run` (pid {process.pid})" in world.log.read_text()
    assert (world.json("status")["running"], world.json("status")["pid"]) == (True, process.pid)
    assert world.cli("usage").stderr == ""
    process.kill()
    process.wait()
    assert world.json("status")["running"] is False


async def test_it_releases_the_lock_for_each_command_that_writes_and_then_goes_on(world, no_routine_rescans):
    world.write(MAIN, jsonl(U))
    world.write(FORK, jsonl(*replayed(A)))
    async with following(world):
        await sees(world, "u", "a")
        seen = ["u"]
        for command in ["forget", OTHER, "--yes"], ["rebuild"], ["sync", "--recheck"], ["sync"]:
            await asyncio.to_thread(world.cli, *command)
            seen.append(f"after {command}")
            world.append(MAIN, jsonl(user(seen[-1])))
            await sees(world, *seen)


async def test_it_waits_for_a_command_that_was_there_first(world):
    world.write(MAIN, jsonl(U))
    async with AsyncExitStack() as running:
        with database.writing(world.db, "rebuild"):
            await running.enter_async_context(following(world))
            await until(lambda: lock.daemon(world.db))
            assert world.uuids() == []
        await sees(world, "u")


async def test_a_change_that_the_watcher_misses_is_found_by_a_routine_rescan(world, monkeypatch):
    def no_events(*folders, stop_event, **options):
        while not stop_event.is_set():
            yield set()

    rescanned, rescan = [], Ingester.rescan
    monkeypatch.setattr(watcher, "watch", no_events)
    monkeypatch.setattr(Ingester, "rescan", lambda self: (rescan(self), rescanned.append(self)))
    world.write(MAIN, jsonl(U))
    async with following(world, sweep_seconds=0.05):
        await until(lambda: len(rescanned) > 5)  # More than the start of the daemon and the watcher explains.
        world.append(MAIN, jsonl(A))
        await sees(world, "u", "a")


async def test_a_watcher_that_has_missed_a_change_is_never_fully_trusted_again(world, no_routine_rescans, monkeypatch):
    def no_events(*folders, stop_event, **options):
        while not stop_event.is_set():
            yield set()

    def rescan(self, rescan=Ingester.rescan):
        rescan(self)
        rescanned.append(self)
        if len(rescanned) == 1:
            world.append(MAIN, jsonl(A))

    world.load(U)
    rescanned = []
    monkeypatch.setattr(rescan_timer, "DOUBTFUL_SHARE", 1)
    monkeypatch.setattr(watcher, "watch", no_events)
    monkeypatch.setattr(Ingester, "rescan", rescan)
    async with following(world):
        await until(lambda: len(rescanned) > 10)


async def test_a_permanent_error_ends_it(world, monkeypatch):
    monkeypatch.setattr(write, "replace", lambda db, *_: db.execute("SELECT * FROM nowhere"))
    world.write(MAIN, jsonl(U))
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        await asyncio.wait_for(daemon.follow(world.settings(), asyncio.Event()), PATIENCE)


@pytest.mark.posix("moving a file that is open")
async def test_a_database_whose_folder_is_deleted_is_made_again(world, caplog):
    world.db = world.folder / "data" / "store.db"
    world.write(MAIN, jsonl(U))
    async with following(world):
        await sees(world, "u")
        world.db.parent.rename(world.folder / "gone")
        shutil.rmtree(world.folder / "gone")
        world.append(MAIN, jsonl(A))
        await sees(world, "u", "a")
        assert lock.daemon(world.db).pid == os.getpid()
    assert "was deleted, moved or replaced" in caplog.text


@pytest.mark.parametrize(("module", "slow"), [(database, "create_or_upgrade"), (daemon, "finish_purge")])
async def test_systemd_keeps_hearing_through_a_migration_or_a_purge(world, monkeypatch, module, slow):
    heard, may_go_on, original = [], threading.Event(), getattr(module, slow)
    monkeypatch.setattr(daemon.systemd, "notify", heard.append)
    monkeypatch.setattr(module, slow, lambda argument: may_go_on.wait(PATIENCE) and original(argument))
    world.write(MAIN, jsonl(U))
    async with following(world):
        await until(lambda: heard.count("WATCHDOG=1") > 3)
        assert (heard[0], world.uuids()) == ("READY=1", [])
        may_go_on.set()
        await sees(world, "u")


async def test_kills_at_any_moment_lose_and_double_nothing(world, spawn):
    chance = random.Random(3)
    data = jsonl(*(assistant(f"a{n}", usage=tokens(1, n)) for n in range(6000)))
    world.load()
    cuts = sorted(chance.sample(range(len(data)), 12))
    for start, middle, end in zip([0, *cuts[1::2]], cuts[::2], cuts[1::2], strict=False):
        process = spawn()
        world.append(MAIN, data[start:middle])
        await until(lambda middle=middle: world.value("SELECT total(size) FROM chunks") == middle)
        before = world.wal.stat().st_mtime_ns
        world.append(MAIN, data[middle:end])
        await until(
            lambda before=before, end=end: (
                world.wal.stat().st_mtime_ns != before or world.value("SELECT total(size) FROM chunks") == end
            )
        )
        process.kill()
        process.wait()
    world.append(MAIN, data[cuts[-1] :])
    world.sync()
    assert world.rows("SELECT count(*), sum(output_tokens) FROM token_usage") == [(6000, sum(range(6000)))]
    assert world.restored(SESSION) == {MAIN: data}
    world.cli("verify")


@pytest.mark.linux("prlimit")
async def test_a_disk_that_refuses_writes_is_waited_out(world, spawn):
    import resource

    world.write(MAIN, jsonl(U))
    process = spawn()
    await sees(world, "u")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
    world.write(FORK, jsonl(*replayed(A)))
    await until(lambda: "cannot write to" in world.log.read_text())
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    await sees(world, "u", "a")
    world.cli("verify")


async def test_a_wal_with_no_room_to_move_is_no_failure_to_write(world, no_routine_rescans, monkeypatch, caplog):
    tries = []

    def no_room(writer, mode):
        tries.append(writer)
        raise full_disk_error()

    world.write(MAIN, jsonl(U))
    async with following(world):
        with monkeypatch.context() as full_disk:
            full_disk.setattr(Writer, "_checkpoint", no_room)
            await until(lambda: len(tries) > 2)
            world.append(MAIN, jsonl(A))
            await sees(world, "u", "a")
        await until(lambda: world.wal.stat().st_size == 0)
    assert "cannot write" not in caplog.text


async def test_thinning_that_finds_no_room_is_logged_once(world, monkeypatch, caplog):
    tries = []

    def no_room(*arguments):
        tries.append(arguments)
        raise full_disk_error()

    caplog.set_level("INFO", "tailer")
    monkeypatch.setattr(daemon, "LONGEST_RETRY", 0.01)
    world.load(U, A)
    async with following(world, tool_text_days=1):
        with monkeypatch.context() as full_disk:
            full_disk.setattr(reparse, "store_batch", no_room)
            await until(lambda: len(tries) > 5)
            assert [message.split()[0] for message in caplog.messages] == ["following", "cannot"]
        await until(lambda: "again" in caplog.text)


@pytest.mark.posix("a limit on the size of files")
def test_a_sync_on_a_full_disk_names_the_likely_cause(world, spawn):
    import resource

    world.load(U)
    process = spawn("sync", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert process.wait(PATIENCE) == 1
    assert world.log.read_text() == f"Error: {world.db}: disk I/O error; is the disk full?\n"


@pytest.mark.posix("a Unix socket")
def test_systemd_hears_ready_watchdog_and_stopping(world, spawn):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.settimeout(PATIENCE)
        systemd.bind(address := str(world.folder / "notify"))
        process = spawn(env=os.environ | {"NOTIFY_SOCKET": address})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        process.terminate()
        assert b"STOPPING=1" in iter(lambda: systemd.recv(99), None)
    assert process.wait(PATIENCE) == 0


async def test_the_age_of_the_data_is_that_of_the_last_append_or_of_a_clean_stop(world):
    synced = world.folder / "store.db.synced"
    world.load(U)
    os.utime(synced, (0, 0))
    async with following(world):
        world.append(MAIN, jsonl(A))
        await until(lambda: synced.stat().st_mtime > 0)
        assert world.cli("usage").stderr == ""
        os.utime(synced, (0, 0))
    assert synced.stat().st_mtime > 0


async def test_rescans_that_find_nothing_do_not_keep_it_from_vacuuming(world, monkeypatch):
    monkeypatch.setattr(daemon, "QUIET_SECONDS", 0.5)
    world.write(MAIN, jsonl(U))
    async with following(world, sweep_seconds=0.01, tool_text_days=1):
        await until(lambda: world.uuids() == ["u"] and not world.wal.stat().st_size)


async def test_files_beside_projects_are_followed_also_if_they_come_before_their_session(world, no_routine_rescans):
    def holds(word):
        return bool(world.json("search", "--archive", word))

    world.write(FORK, jsonl(*replayed(B)))
    async with following(world):
        await sees(world, "b")
        world.write(CHECKPOINT, b"plums")
        world.write(PLAN, b"pears")
        world.write(MAIN, jsonl(U))
        await until(lambda: holds("plums"))
        assert not holds("pears")
        world.append(MAIN, jsonl(assistant("a", slug=SLUG)))
        await until(lambda: holds("pears"))
        for word in "figs", "dates", "limes":
            world.write(TASK, word.encode())
            await until(partial(holds, word))


async def test_the_backup_folder_is_kept_current_both_ways_and_when_the_daemon_stops(world, monkeypatch):
    monkeypatch.setattr(daemon, "EXCHANGE_SECONDS", 0.05)
    (shared := world.folder / "shared").mkdir()
    laptop = Machine(world.folder / "laptop", shared)
    world.write(MAIN, jsonl(U))
    async with following(world, backup_dir=str(shared)):
        await until(lambda: list(shared.rglob("*.zst")))
        await asyncio.to_thread(laptop.load, user("far", "made-up-key-number-0", sessionId=OTHER), name=FORK)
        await sees(world, "u", "far")
        await asyncio.to_thread(laptop.cli, "redact", "--yes", input="made-up-key-number-0")
        await until(lambda: world.value("SELECT count(*) FROM redactions WHERE purged"))
        monkeypatch.setattr(daemon, "EXCHANGE_SECONDS", 3600)
        world.append(MAIN, jsonl(user("near", "made-up-key-number-0")))
        await sees(world, "u", "far", "near")
    assert jsonl(U, user("near", "*" * 20)) in unpacked(shared).values()


async def test_a_backup_folder_that_hangs_holds_up_no_line_and_no_command(world, monkeypatch):
    is_stuck, is_back = threading.Event(), threading.Event()
    monkeypatch.setattr(folder.native, "flush_to_disk", lambda _: is_stuck.set() or is_back.wait())
    monkeypatch.setattr(errands, "PATIENCE", 3600)
    world.write(MAIN, jsonl(U))
    async with following(world):
        await until(is_stuck.is_set)
        world.append(MAIN, jsonl(A))
        await sees(world, "u", "a")
        await asyncio.to_thread(take_the_write_lock, world)
        is_back.set()
    assert list(unpacked(default_folder(world)).values()) == [jsonl(U, A)]


def take_the_write_lock(world):
    with database.writing(world.db, "sync"):
        pass


@pytest.fixture
def soon_idle(monkeypatch, no_routine_rescans):
    """Return a function that waits until the daemon sleeps. Only the watcher's thread can wake it then."""
    monkeypatch.setattr(pace, "IDLE_AFTER", 0.1)
    monkeypatch.setattr(pace, "IDLE_PAUSE", 0.02)
    monkeypatch.setattr(daemon, "IDLE_TICK", 3600)
    asleep, wait_for = [], daemon._wait_for

    async def noting_a_sleep(event, seconds):
        asleep[:] = [True] if seconds > PATIENCE else []
        await wait_for(event, seconds)
        asleep.clear()

    monkeypatch.setattr(daemon, "_wait_for", noting_a_sleep)
    return lambda: until(lambda: asleep)


async def test_an_idle_daemon_wakes_for_a_line_and_for_a_command(world, soon_idle):
    world.write(MAIN, jsonl(U))
    async with following(world):
        await soon_idle()
        assert not world.wal.stat().st_size
        world.append(MAIN, jsonl(A))
        await sees(world, "u", "a")
        await soon_idle()
        await asyncio.to_thread(world.cli, "forget", SESSION, "--yes")
        assert world.uuids() == []


@pytest.mark.posix("deleting a file that is open")
async def test_an_idle_daemon_wakes_if_its_database_is_deleted(world, soon_idle):
    world.write(MAIN, jsonl(U))
    async with following(world):
        await soon_idle()
        world.db.unlink()
        await until(world.db.exists)
        await sees(world, "u")


async def test_an_idle_daemon_wakes_for_a_reading_of_the_limits(world, soon_idle):
    world.write(MAIN, jsonl(U))
    async with following(world):
        await soon_idle()
        world.quota_file.write_bytes(b"{}\n")
        await until(lambda: world.value("SELECT count(*) FROM catalog WHERE kind = 'quota'"))


async def test_an_idle_daemon_wakes_when_the_backup_folder_is_due(world, soon_idle, monkeypatch):
    monkeypatch.setattr(daemon, "EXCHANGE_SECONDS", 1)
    world.write(MAIN, jsonl(U))
    async with following(world):
        await soon_idle()
        world.append(MAIN, jsonl(A))
        await until(lambda: jsonl(U, A) in unpacked(default_folder(world)).values())


async def test_the_default_backup_folder_is_left_alone_until_something_is_written(world, monkeypatch):
    monkeypatch.setattr(daemon, "EXCHANGE_SECONDS", 0)
    exchanges, rescans, exchange, rescan = [], [], daemon.exchange, Ingester.rescan
    monkeypatch.setattr(daemon, "exchange", lambda *arguments: exchanges.append(1) or exchange(*arguments))
    monkeypatch.setattr(Ingester, "rescan", lambda self: (rescan(self), rescans.append(self)))
    world.write(MAIN, jsonl(U))
    async with following(world, sweep_seconds=0.05):
        await until(lambda: len(rescans) > 5)
        assert len(exchanges) == 1
        world.append(MAIN, jsonl(A))
        await until(lambda: len(exchanges) == 2)
    assert jsonl(U, A) in unpacked(default_folder(world)).values()


async def test_an_idle_daemon_wakes_as_often_as_systemds_watchdog_needs(world, soon_idle, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "20000")
    monkeypatch.setattr(daemon.systemd, "notify", (said := []).append)
    monkeypatch.setattr(daemon, "TICK", 3600)
    monkeypatch.setattr(daemon, "QUIET_SECONDS", 0)
    monkeypatch.setattr(pace, "IDLE_AFTER", 0)
    world.write(MAIN, jsonl(U))
    async with following(world):
        await until(lambda: said.count("WATCHDOG=1") > 50)


async def test_an_idle_daemon_wakes_for_a_folder_that_appears(world, soon_idle):
    world.write(MAIN, jsonl(U))
    async with following(world, roots=(Root(world.root), Root(later := world.folder / "later"))):
        await soon_idle()
        (later / "p").mkdir(parents=True)
        (later / "p" / "other.jsonl").write_bytes(jsonl(user("far", sessionId=OTHER)))
        await sees(world, "u", "far")
        await soon_idle()
        world.write(CHECKPOINT, b"plums")
        await until(lambda: world.json("search", "--archive", "plums"))


async def test_a_line_that_was_stored_during_an_exchange_gets_the_next_one(world, monkeypatch, no_routine_rescans):
    def exchange_and_read(writer, settings, wishes, exchange=daemon.exchange):
        exchanged = exchange(writer, settings, wishes)
        if world.uuids() == ["u"]:
            world.append(MAIN, jsonl(A))
            while world.uuids() == ["u"]:
                wishes.meanwhile()
        return exchanged

    monkeypatch.setattr(daemon, "EXCHANGE_SECONDS", 0)
    monkeypatch.setattr(daemon, "exchange", exchange_and_read)
    world.write(MAIN, jsonl(U))
    async with following(world):
        await until(lambda: jsonl(U, A) in unpacked(default_folder(world)).values())


async def test_what_a_stopped_command_has_stored_gets_the_next_exchange(world, monkeypatch):
    def store_without_an_exchange():
        with database.writing(world.db, "sync") as writer, closing(Ingester(writer, world.settings())) as ingester:
            world.append(MAIN, jsonl(A))
            ingester.rescan()
            ingester.step()

    monkeypatch.setattr(daemon, "EXCHANGE_SECONDS", 0)
    world.write(MAIN, jsonl(U))
    async with following(world):
        await until(lambda: jsonl(U) in unpacked(default_folder(world)).values())
        await asyncio.to_thread(store_without_an_exchange)
        await until(lambda: jsonl(U, A) in unpacked(default_folder(world)).values())
