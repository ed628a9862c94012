"""A backfill reads the latest files first, and says how far back the figures are complete."""

import os
import signal
from datetime import datetime

import pytest

from tailer.cli import statusline
from tailer.reports.search import matches
from tailer.store import lock
from tests.support.records import MAIN, assistant, at, jsonl, user
from tests.support.world import World, catch_up, until

DAY = 24 * 3600


def write_day(world, day, name=None):
    """Write a session of that day. It has about one small batch."""
    lines = [
        user(f"u{day}", "dig " * 700, t=day * DAY, sessionId=f"s{day}"),
        assistant(f"a{day}", t=day * DAY, sessionId=f"s{day}"),
    ]
    written = datetime.fromisoformat(at(day * DAY + 30)).timestamp()
    os.utime(world.write(name or f"-p/s{day}.jsonl", jsonl(*lines)), (written, written))


@pytest.fixture
def days(world, small_batches):
    for day in 3, 0, 8, 5, 1, 7, 2, 6, 4:
        write_day(world, day)


def test_after_each_step_all_later_lines_are_stored(world, days):
    times = []
    with world.ingesting() as ingester:
        while since := world.json("status")["complete_since"]:
            times.append(since)
            assert {f"a{day}" for day in range(9) if at(day * DAY) >= since} <= set(world.uuids())
            assert "a0" not in world.uuids()
            ingester.step()
    assert times == sorted(times, reverse=True)
    assert (times[0], len(set(times)) > 3) == (at(8 * DAY + 60), True)
    assert len(world.uuids()) == 18


@pytest.mark.parametrize("command", [["usage"], ["usage", "--compare"], ["sessions"], ["now"], ["search", "dig"]])
def test_a_report_says_how_far_back_it_is_complete(world, days, command):
    with world.ingesting() as ingester:
        ingester.step()
        report = world.json("status")
        since = report["complete_since"][:16].replace("T", " ")
        progress = f"figures are complete only back to {since}, with {report['files_to_read']} files left to read"
        assert world.cli(*command).stderr == f"A backfill is under way: {progress}.\n"
        assert f"Backfill  {progress}\n" in world.cli("status").stdout
    assert world.cli(*command).stderr.startswith(f"A backfill was stopped: {progress}.\nRun `tailer sync`")
    world.sync()
    assert "backfill" not in world.cli(*command).stderr


def test_an_error_and_the_status_line_say_so_too(world, days):
    with world.ingesting() as ingester:
        ingester.step()
    assert world.cli("show", "s0", status=1).stderr.startswith("A backfill was stopped")
    assert "complete back to 2026-03-2" in statusline._status_line({}, None, str(world.db))


def test_files_that_grew_while_nothing_ran_count_too(world, days):
    world.sync()
    world.append("-p/s2.jsonl", jsonl(user("later", sessionId="s2")))
    with world.ingesting() as ingester:
        assert world.json("status")["files_to_read"] == 1
        catch_up(ingester)
        assert world.json("status")["complete_since"] is None


def test_a_stopped_backfill_outlasts_an_import_and_a_rebuild_but_not_its_files(world, days, tmp_path):
    other = World(tmp_path / "other")
    other.load(user("u"))
    with world.ingesting() as ingester:
        ingester.step()
    since = world.json("status")["complete_since"]
    world.cli("import", other.db)
    world.rebuild()
    assert world.json("status")["complete_since"] == since is not None
    world.sync(exclude=("-p",))
    assert world.json("status")["complete_since"] is None


def test_an_old_subagent_is_read_with_its_recent_session(world, days):
    os.utime(world.write("-p/s8/subagents/agent-old.jsonl", jsonl(assistant("sub", sessionId="s8"))), (1, 1))
    with world.ingesting() as ingester:
        while "a6" not in world.uuids():
            ingester.step()
        assert "sub" in world.uuids() and "a0" not in world.uuids()


def test_the_older_file_is_credited_although_it_is_read_last(world, days):
    lines = (world.root / "-p/s0.jsonl").read_bytes()
    world.write("-p/copy.jsonl", lines.replace(b'"s0"', b'"copy"'))
    world.sync()
    assert world.column("SELECT session_id FROM nodes WHERE uuid = 'a0' ORDER BY id") == ["copy", "s0"]
    assert world.column("SELECT session_id FROM token_usage WHERE timestamp = ?", at(0)) == ["s0"]


def test_a_search_still_begins_with_the_latest(world, days, monkeypatch):
    monkeypatch.setattr(matches, "RANKED", 4)
    world.sync()
    world.append("-p/s1.jsonl", jsonl(user("u9", "dig " * 700, t=9 * DAY, sessionId="s1")))
    world.sync()
    assert [hit["uuid"] for hit in world.json("search", "dig")] == [f"u{day}" for day in range(9, -1, -1)]


@pytest.mark.posix("SIGSTOP")
async def test_status_shows_what_a_hanging_daemon_has_not_read(world, spawn):
    world.load(user("u"))
    daemon = spawn()
    await until(lambda: lock.daemon(world.db))
    assert world.json("status")["bytes_behind"] == 0
    daemon.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.pid, os.WUNTRACED)
    world.append(MAIN, b"123")
    assert world.json("status")["bytes_behind"] == 3
