import json
import shutil
import signal
import subprocess
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import tailer
from tailer.live.poller import Poller
from tailer.live.stream import BATCH, EventFilter, Stream
from tailer.sources.projects import encoded
from tailer.store.connection import wal_size
from tailer.system import native, pace
from tests.support.live import CAT, DOLLAR, at_work, client
from tests.support.machines import lose_both_copies
from tests.support.records import (
    AGENT,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    assistant,
    attached,
    command,
    compaction,
    copied,
    jsonl,
    minutes_ago,
    record,
    tool,
    user,
)
from tests.support.world import PATIENCE, TAILER, until


class Tail:
    def __init__(self, process):
        self.process = process

    def line(self):
        assert native.wait_for_input(self.process.stdout.fileno(), PATIENCE), "no line came"
        return self.process.stdout.readline().decode().removesuffix("\n")

    def event(self, *keys):
        event = json.loads(self.line())
        return [event[key] for key in keys] if keys else event


@pytest.fixture
def tail(spawn):
    return lambda *flags, **options: Tail(spawn("tail", *flags, stdout=subprocess.PIPE, bufsize=0, **options))


def say(world, uuid, **fields):
    world.append(MAIN, jsonl(user(uuid, uuid, **fields)))
    world.sync()


async def has_begun(world):
    await until(lambda: "No daemon is running" in world.log.read_text())


def test_one_readable_line_for_each_thing_that_happened(world, tail):
    history = [user("u", "Sow\n\x1b[2Jthe beans"), assistant("a", "Sown.", usage=DOLLAR)]
    failed = tool("c", output="<tool_use_error>No rain</tool_use_error>", failed=True, arguments={"command": "rain"})
    busy = record("system", "e", subtype="api_error", error={"status": 529}, retryAttempt=1)
    more = [
        attached("x", "todo"),
        *tool("ok", "Read", arguments={"file_path": "/seeds"}),
        command("k", "prune", "roses"),
    ]
    world.load(*history, *failed, busy, *more, compaction("z", trigger="auto", preTokens=9000))
    world.load(assistant("s", "Found.", agentId="scout"), name=AGENT)
    world.load(*copied(*history), user("f", "Forked", sessionId=OTHER, t=minutes_ago(0)), name=FORK)
    stream = tail("--after", 0)
    assert stream.line() == "2026-03-20 09:00:00 garden       5e551011   $1.00 prompt  Sow the beans"
    assert [stream.line().partition("$1.00 ")[2] for _ in range(8)] == [
        *("reply   Sown.", "call    Bash: rain", "failed  No rain", "failed  API error 529 (retry 1)"),
        *("call    Read: /seeds", "command /prune roses", "compact compact, auto, 9.0k tokens", "reply   ↳ Found."),
    ]
    assert stream.line().endswith(" garden       f02c0000   $0.00 prompt  Forked")


async def test_it_starts_at_the_present_and_says_that_no_daemon_runs(world, tail):
    at_work(world)
    stream = tail("--json")
    await has_begun(world)
    say(world, "new")
    event = stream.event()
    columns = "id, uuid, session_id, agent_id, kind, timestamp, text"
    assert [tuple(event[key] for key in columns.split(", "))] == world.rows(f"SELECT {columns} FROM nodes LIMIT 2, 1")
    assert (event["event"], event["project"], event["session_cost_usd"]) == ("node", "/home/ada/garden", 1)


def test_a_cursor_misses_and_repeats_nothing_through_a_backlog_and_a_rebuild(world, tail):
    world.load(*(user(f"u{n}") for n in range(2 * BATCH + 7)))
    first = tail("--json", "--after", 0)
    ids = [first.event()["id"] for _ in range(BATCH + 3)]
    world.rebuild()  # The first is now blocked on its full pipe, and holds no read open.
    assert wal_size(world.db) == 0
    second = tail("--json", "--after", ids[-1])
    ids += [second.event()["id"] for _ in range(BATCH + 4)]
    world.rebuild()
    say(world, "last")
    assert [*ids, second.event()["id"]] == world.column("SELECT id FROM nodes ORDER BY id")


@pytest.mark.parametrize(
    ("flags", "uuids"),
    [
        (["--project", "shop"], ["f02c-u", "f02c-a"]),  # This folder has no session yet when `tail` starts.
        (["--session", "5e55", "--kind", "prompt"], ["5e55-u", "last"]),
        (["--kind", "reply"], ["5e55-a", "f02c-a"]),
        (["--kind", "failed", "--kind", "prompt"], ["5e55-u", "f02c-u", "last", "c-result"]),
    ],
)
async def test_filters(world, tail, flags, uuids):
    at_work(world)
    (world.folder / "shop").mkdir()
    assert "no project matches" in world.cli("tail", "--json", "--project", "shpo", status=1).stderr
    stream = tail("--json", "--after", 0, *flags, cwd=world.folder)
    await has_begun(world)
    client(world, "waiting")
    at_work(world, OTHER, cwd=str(world.folder / "shop"))
    say(world, "last")
    world.append(MAIN, jsonl(*tool("c", failed=True)))
    world.sync()
    assert [stream.event()["uuid"] for _ in uuids] == uuids


async def test_each_change_of_state_is_one_event(world, tail):
    at_work(world)
    with subprocess.Popen(CAT, stdin=subprocess.PIPE) as process:
        tell = partial(client, world, pid=process.pid, seconds=0)
        tell("idle")
        stream = tail("--json")
        await has_begun(world)
        for _ in range(2):  # One wait follows another.
            path = tell("waiting", waitingFor="input needed")
            assert stream.event("event", "session_id", "state") == ["state", SESSION, "waiting"]
        whole = path.read_bytes()
        for data, uuid in (b"", "during"), (whole, "after"):
            path.write_bytes(data)
            say(world, uuid)
            assert stream.event()["uuid"] == uuid
        tell("busy")
        assert stream.event("state", "waiting_for") == ["working", None]
    assert stream.event("state") == ["ended"]


def test_a_person_first_sees_who_already_waits(world, tail):
    at_work(world)
    client(world, "waiting", waitingFor="permission prompt", tmux="0:@0.%0")
    assert tail().line().endswith("5e551011   $1.00 waiting permission prompt · tmux 0:@0.%0")


@pytest.mark.parametrize("how", ["Ctrl-C", "closed while idle"])
@pytest.mark.posix("signals and poll")
async def test_it_ends_quietly(world, tail, how):
    world.load(*(user(f"u{n}") for n in range(BATCH)))
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    process = tail("--json", "--after", BATCH, preexec_fn=heed_ctrl_c).process
    await has_begun(world)
    process.send_signal(signal.SIGINT) if how == "Ctrl-C" else process.stdout.close()
    assert process.wait(PATIENCE) == 0
    assert len(world.log.read_text().splitlines()) == 1


@pytest.mark.parametrize(("command", "status"), [(["tail", "--json", "--after", 0], 0), (["show", SESSION], 1)])
def test_a_pipe_that_closes_during_the_output_is_no_error(world, spawn, command, status):
    world.load(*(user(f"u{n}", "dig " * 100) for n in range(BATCH)))
    process = spawn(*command, stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait(PATIENCE) == status
    assert "rror" not in world.log.read_text()


def test_it_goes_on_in_a_new_version_that_has_changed_the_schema(world, tail):
    installed = shutil.copytree(Path(tailer.__file__).parent, world.folder / "installed/tailer")
    at_work(world)
    stream = tail("--json", "--after", 1, cwd=installed.parent)
    assert stream.event()["uuid"] == "5e55-a"
    numbers = installed / "store/format.py"
    numbers.write_text(numbers.read_text().replace("\nREVISION = ", "\nREVISION = 1 + "))
    world.append(MAIN, jsonl(user("later")))
    subprocess.run([*TAILER, *world.arguments("sync")], cwd=installed.parent, check=True)
    assert stream.event()["uuid"] == "later"
    assert "tailer was upgraded" in world.log.read_text()


async def test_it_waits_for_the_upgrade_of_its_database_and_outlives_a_new_one(world, tail):
    at_work(world)
    stream = tail("--json", "--after", 1)
    assert stream.event()["uuid"] == "5e55-a"
    world.tamper("DROP VIEW quota_readings")
    world.db.with_name("store.db.synced").touch()
    await until(lambda: f"waiting: {world.db} has the schema of another" in world.log.read_text())
    say(world, "upgraded")
    assert stream.event()["uuid"] == "upgraded"
    lose_both_copies(world)
    world.load()
    await until(lambda: "fewer nodes" in world.log.read_text())
    say(world, "next")
    assert stream.event()["uuid"] == "next"


def test_its_own_reads_do_not_look_like_changes(world):
    at_work(world)
    poller = Poller(world.db)

    def reads():
        return sum(poller.has_changed() and poller.read(lambda _: 1) for _ in range(100))

    assert 0 < reads() < 10
    say(world, "new")
    assert 0 < reads() < 10


def test_a_write_ends_the_sleep(world, monkeypatch):
    at_work(world)
    poller = Poller(world.db)
    monkeypatch.setattr("tailer.live.poller.POLL_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr("tailer.live.poller.SETTLE_SECONDS", 20 * PATIENCE)
    assert poller.has_changed()
    sleeper = threading.Thread(target=poller.sleep_until_written, daemon=True)
    sleeper.start()
    assert sleeper.is_alive()
    say(world, "new")
    sleeper.join(PATIENCE)
    assert not sleeper.is_alive()


async def test_it_says_when_the_daemon_is_killed(world, tail, spawn):
    at_work(world)
    daemon = spawn()
    await until(lambda: world.json("status")["running"])
    assert tail("--json", "--after", 1).event("uuid") == ["5e55-a"]
    assert "No daemon" not in world.log.read_text()
    daemon.kill()
    await has_begun(world)


def test_a_cursor_from_another_database_is_refused(world):
    assert "no database at" in world.cli("tail", status=1).stderr
    at_work(world)
    assert "whose last id is 2" in world.cli("tail", "--after", 3, status=1).stderr


@pytest.mark.parametrize("cwd", ["/srv/shop", "/srv/shop/new"])
def test_a_projects_new_session_comes_with_the_records_before_its_first_folder(world, cwd):
    def begin(session_id, folder):
        world.write(f"{encoded(folder)}/{session_id}.jsonl", jsonl({"type": "mode", "sessionId": session_id}))

    for number, folder in enumerate(["/srv/shop", "/srv/shop-old"]):
        world.load(user("u", sessionId=f"s{number}", cwd=folder), name=f"{encoded(folder)}/s{number}.jsonl")
    for session_id, folder in ("new", cwd), ("neighbour", "/srv/shop-old"), ("other", "/srv/yard"):
        begin(session_id, folder)
    world.sync()
    with closing(Stream(world.db, 2, EventFilter("shop"), with_present_waits=False).batches()) as batches:
        assert [event["session_id"] for event in next(batches)] == ["new"]


def test_new_lines_end_an_idle_sleep_and_the_slow_pace(world, monkeypatch):
    at_work(world)
    monkeypatch.setattr("tailer.live.poller.IDLE_POLL_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr("tailer.live.poller.SETTLE_SECONDS", 20 * PATIENCE)
    monkeypatch.setattr(pace, "IDLE_PAUSE", 0.01)
    monkeypatch.setattr(pace, "monotonic", lambda: 0)
    poller = Poller(world.db)
    poller.read(id)
    monkeypatch.setattr(pace, "monotonic", lambda: pace.IDLE_AFTER)
    assert poller.has_changed()
    poller.read(id)
    assert poller._pace.is_idle  # A read that finds no new line is no work.
    sleeper = threading.Thread(target=poller.sleep_until_written, daemon=True)
    sleeper.start()
    say(world, "new")
    sleeper.join(PATIENCE)
    poller.read(id)
    assert (sleeper.is_alive(), poller._pace.is_idle) == (False, False)
