import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tailer.sources import processes
from tailer.sources.layout import Root
from tests.support.live import CAT, NO_SUCH_PID, PARENT_PID, at_work, client, ms_ago
from tests.support.records import (
    AGENT,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    answer,
    assistant,
    cost_snapshot,
    jsonl,
    minutes_ago,
    record,
    use,
    used,
    user,
)
from tests.support.world import World

THIRD = "c0ffee00-0000-4000-8000-00000000000c"


def states(world):
    return {session["session_id"]: session["state"] for session in world.json("now")["sessions"]}


def only(world, *keys):
    (session,) = world.json("now")["sessions"]
    return [session[key] for key in keys]


@pytest.mark.parametrize(
    ("status", "state"),
    [("busy", "working"), ("waiting", "waiting"), ("idle", "idle"), ("shell", "idle"), ("new", None), (None, None)],
)
def test_a_running_client_is_listed_however_long_it_has_been_quiet(world, status, state):
    at_work(world, minutes=600)
    assert states(world) == {}
    client(world, status, tmux="work:@1.%3")
    assert only(world, "state", "pid", "tmux") == [state, os.getpid(), "work:@1.%3"]


def test_those_that_wait_come_first_and_those_that_ended_last(world):
    at_work(world, THIRD, minutes=1)
    at_work(world, OTHER, minutes=2)
    at_work(world, SESSION, assistant("c", use("c", command="git\npush"), t=minutes_ago(3)), minutes=3)
    client(world, "busy", OTHER, pid=PARENT_PID)
    client(world, "waiting", seconds=150, waitingFor="permission prompt", tmux="work:@1.%3")
    assert list(states(world).items()) == [(SESSION, "waiting"), (OTHER, "working"), (THIRD, "ended")]
    waiting, working, ended = world.cli("now").stdout.split("\n\n")[1:]
    assert waiting.splitlines()[1::2] == ["  waiting for 2m · permission prompt · tmux work:@1.%3", "  Bash: git push"]
    assert working.splitlines()[1] == "  working for 1m"
    assert ended.startswith("○ c0ffee00 · ended, last active ") and ended.endswith(" · garden · $1.00 · Sow c0ff\n")


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"pid": NO_SUCH_PID}, "ended"),
        ({"pid": NO_SUCH_PID, "procStart": None}, "ended"),
        pytest.param({"procStart": "7"}, "ended", marks=pytest.mark.linux("/proc")),  # A later process has its pid.
        ({"procStart": "Tue Dec 29 14:39:27 2026", "startedAt": 1}, "ended"),
        ({"procStart": None, "startedAt": ms_ago(0)}, "working"),
        ({"pidDomain": "linux:another-machine:pid:[1]"}, None),
        ({"pidDomain": "linux:another-machine:pid:[1]", "pid": NO_SUCH_PID}, None),
        ({"sessionId": OTHER}, "ended"),  # After `/clear`.
    ],
)
def test_the_process_and_its_start_time_are_checked(world, fields, state):
    at_work(world)
    client(world, "busy", **fields)
    assert states(world) == {SESSION: state}


def test_other_systems_compare_the_start_with_the_clients_own_time(world, monkeypatch):
    at_work(world)
    created = 1000 * psutil.Process().create_time()
    monkeypatch.setattr(sys, "platform", "darwin")
    for started_at, state in (created + 500, "working"), (created - 60_000, "ended"):
        client(world, "busy", startedAt=started_at, pidDomain="darwin")
        assert states(world) == {SESSION: state}


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"procStart": None}])
@pytest.mark.linux("zombies")
def test_a_killed_client_has_ended_before_its_parent_notices(world, fields):
    at_work(world)
    with subprocess.Popen(CAT, stdin=subprocess.PIPE) as process:
        client(world, "busy", pid=process.pid, seconds=0, **fields)
        assert states(world) == {SESSION: "working"}
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert states(world) == {SESSION: "ended"}


def test_a_session_with_no_file_has_ended_only_if_its_client_would_have_one(world):
    at_work(world, version="2.1.358")
    at_work(world, OTHER, version="2.1.9")
    assert states(world) == {SESSION: None, OTHER: None}
    client(world, "busy").unlink()
    assert states(world) == {SESSION: "ended", OTHER: None}


def test_a_mirror_has_no_state_but_a_labelled_default_folder_has(world, scratch_home):
    home, bare = World(scratch_home / ".claude"), World(world.folder / "bare")
    for each, session in (world, SESSION), (home, OTHER), (bare, THIRD):
        at_work(each, session)
    client(world, "busy", pid=NO_SUCH_PID)
    client(home, "busy", OTHER).unlink()
    world.sync(roots=(Root(world.root, "laptop"), Root(home.root, "desk"), Root(bare.root)))
    assert states(world) == {SESSION: None, OTHER: "ended", THIRD: None}


@pytest.mark.parametrize("data", [b"", b'{"pid": 1, "sessionId": "5e5', b"[]", b"\xff", b"[" * 9999], ids=len)
def test_a_half_written_file_says_nothing_until_its_process_is_gone(world, data):
    at_work(world)
    (path := client(world, "busy")).write_bytes(data)
    assert states(world) == {SESSION: None}
    os.utime(path, (1, 1))  # An earlier process with this pid has left it.
    assert states(world) == {SESSION: "ended"}
    path.rename(path.with_stem(str(NO_SUCH_PID)))
    assert states(world) == {SESSION: "ended"}


def test_odd_values_and_a_bom_do_no_harm(world):
    at_work(world)
    path = client(world, "waiting", statusUpdatedAt=1e300, waitingFor="\x1b[2J\ud800", tmux=7, startedAt=[])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes() + b"\r\n")
    client(world, {}, "\ud800", pid=PARENT_PID)
    assert "\n  waiting for 0s · ?\n" in world.cli("now", color=True, env={"NO_COLOR": "1"}).stdout


@pytest.mark.slow
@pytest.mark.posix("a FIFO")
def test_no_file_but_the_clients_own_is_opened(world):
    at_work(world)
    own = client(world, "waiting")
    for name in f"{os.getpid()}.key", f"{os.getpid()}.abc.key", "keys.json":
        own.with_name(name).write_text("secret")
    os.mkfifo(own.with_name("1.json"))
    spy = "import sys; sys.addaudithook(lambda event, args: event == 'open' and print(args[0], file=sys.stderr))"
    program = f"{spy}; from tailer.__main__ import main; main()"
    for command in "now", "statusline":
        done = subprocess.run(
            [sys.executable, "-c", program, *world.arguments(command)], input=b"", capture_output=True
        )
        assert {path for path in done.stderr.decode().splitlines() if path.startswith(str(own.parent))} == {str(own)}


def test_the_more_urgent_of_two_terminals_counts(world):
    at_work(world)
    client(world, "busy", pid=NO_SUCH_PID)
    client(world, "idle", pid=PARENT_PID)
    assert states(world) == {SESSION: "idle"}
    client(world, "waiting")
    assert only(world, "state", "pid") == ["waiting", os.getpid()]


def test_the_longest_wait_comes_first(world):
    at_work(world, OTHER, minutes=9)
    at_work(world)
    client(world, "waiting", OTHER, pid=PARENT_PID, seconds=500)
    client(world, "waiting")
    assert list(states(world)) == [OTHER, SESSION]


def test_a_forgotten_session_is_not_shown(world):
    at_work(world)
    client(world, "waiting")
    world.cli("forget", SESSION, "--yes")
    assert states(world) == {}


def test_a_background_agent_counts_as_working_until_it_reports(world):
    end = record("system", "end", t=minutes_ago(1), subtype="turn_duration", pendingBackgroundAgentCount=1)
    at_work(world, SESSION, end, record("system", "recap", subtype="away_summary"))
    client(world, "idle")
    assert states(world) == {SESSION: "working"}
    client(world, "idle", seconds=0)  # It became idle later, as after a resume.
    assert states(world) == {SESSION: "idle"}
    client(world, "idle")
    world.append(MAIN, jsonl(user("n", "<task-notification></task-notification>", t=minutes_ago(1))))
    world.sync()
    assert states(world) == {SESSION: "idle"}


def test_the_pending_call_is_the_next_unanswered_one_of_the_last_response(world):
    t = minutes_ago(1)
    abandoned = assistant("old", use("old", command="rm beans"), t=t - 5)
    calls = [assistant(name, use(name, command=f"echo {name}"), id="m", t=t + 1) for name in ("one", "two", "three")]
    at_work(world, SESSION, abandoned, *calls, answer("r", "one", t=t + 2))
    for waiting_for, call in ("permission prompt", "Bash: echo two"), ("dialog open", None):
        client(world, "waiting", waitingFor=waiting_for)
        assert only(world, "waiting_for", "pending_call") == [waiting_for, call]
    client(world, "busy", waitingFor="permission prompt")
    assert only(world, "waiting_for", "pending_call") == [None, None]


def test_a_subagents_question_is_found_below_the_call_that_started_it(world):
    t = minutes_ago(1)
    at_work(world, SESSION, assistant("start", use("start", "Agent", description="Look"), t=t))
    question = use("q", "AskUserQuestion", questions=[{"header": "Bed", "question": "Which bed?"}])
    world.load(assistant("q", question, t=t + 9, agentId="scout"), name=AGENT)
    client(world, "waiting", waitingFor="input needed")
    assert only(world, "pending_call") == ["AskUserQuestion: Which bed?"]


@pytest.mark.parametrize(
    "last",
    [
        assistant("b", teamName="shed", agentName="digger"),
        assistant("b", use("c")),
    ],
    ids=["a teammate", "in a turn"],
)
def test_a_session_with_no_file_may_run_until_it_writes_its_snapshot(world, last):
    at_work(world, SESSION, last)
    client(world, "busy").unlink()
    assert states(world) == {SESSION: None}
    world.load(cost_snapshot(used()))
    assert states(world) == {SESSION: "ended"}


def test_a_session_that_writes_after_its_file_went_has_not_ended(world):
    at_work(world)
    (file := client(world, "busy")).unlink()
    assert states(world) == {SESSION: "ended"}
    os.utime(file.parent, (0, ms_ago(600) / 1000))
    assert states(world) == {SESSION: None}


def test_a_parked_session_is_not_working(world):
    at_work(world)
    client(world, "busy", parkedJobId="f02c0000")
    assert states(world) == {SESSION: None}


def test_one_time_in_the_future_hides_no_session(world):
    at_work(world, SESSION, user("late", t=minutes_ago(-600)))
    world.load(assistant("later", t=minutes_ago(-600), sessionId=OTHER), name=FORK)
    assert list(states(world)) == [SESSION]


@pytest.mark.parametrize(
    ("system", "domain", "state"),
    [
        ("darwin", "darwin", "working"),
        ("darwin", "win32:shed", None),
        ("win32", "darwin", None),
        ("win32", "win32:x", None),
    ],
)
def test_a_pid_of_another_system_says_nothing(world, monkeypatch, system, domain, state):
    at_work(world)
    client(world, "busy", pidDomain=domain, startedAt=ms_ago(0))
    monkeypatch.setattr(
        processes, "system", SimpleNamespace(is_linux=lambda: False, is_windows=lambda: system == "win32")
    )
    assert states(world) == {SESSION: state}


def test_a_corrected_clock_on_macos_ends_no_session(world, monkeypatch):
    at_work(world)
    client(world, "busy", startedAt=ms_ago(0))
    monkeypatch.setattr(processes, "system", SimpleNamespace(is_linux=lambda: False))
    assert states(world) == {SESSION: "working"}
    create_time = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + 86_400)
    assert states(world) == {SESSION: "working"}
