"""Test `now` and `statusline`."""

import json
import lzma
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from functools import partial

import pytest

from tests.support.records import MAIN, SESSION, assistant, jsonl, minutes_ago, tokens, tool, user
from tests.support.world import FIXTURES, PATIENCE, TAILER, set_time_zone

TOLD = {"session_id": SESSION, "model": {"display_name": "Opus"}, "context_window": {"used_percentage": 41.6}}
WITHOUT_A_DATABASE = "Opus · 42% context"


@pytest.fixture
def at_work(world, monkeypatch):
    """Load a recent session, in a zone where it is about noon, so that the day cannot change during the test."""
    set_time_zone(monkeypatch, f"XXX{time.gmtime().tm_hour - 12:+}")
    t = minutes_ago(1.1)
    calls = tool("c", t=t - 1, arguments={"command": "make rain"})
    world.load(user("u", "Sow", t=t), *calls, assistant("a", "Sown.", t=t, usage=tokens(200_000)))


def status_line(world, client_input, *flags, **variables):
    data = client_input if isinstance(client_input, bytes) else json.dumps(client_input).encode()
    command = [*TAILER, *world.arguments("statusline", *flags)]
    environment = os.environ | {"COLUMNS": "200"} | variables
    done = subprocess.run(command, input=data, capture_output=True, env=environment, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")
    (line,) = done.stdout.decode().splitlines()
    return line


def test_now(world, at_work):
    assert re.fullmatch(
        r"Window  (\d\d:\d0) █?░+ (\d\d:\d0)  4h \d\dm left\n"
        r"        \$1.00 in 2 requests · \$\d.\d\d an hour · \$\d\d.\d\d by \2 at that rate\n"
        r"Today   \$1.00 in 2 requests\n\n"
        r"● 5e551011 · Sow\n  garden · opus-4-7 · 200.0k context · \$1.00\n  \dm ago · reply: Sown.\n",
        world.cli("now").stdout,
    )


def test_now_with_nothing_going_on(world):
    world.load(assistant("a"))
    assert "none is open" in world.cli("now").stdout
    assert world.json("now").items() >= {"window": None, "sessions": []}.items()


@pytest.mark.posix("signals")
def test_watching_shows_an_append_and_ends_quietly(world, at_work, spawn):
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    watcher = spawn("now", "--watch", stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c)
    assert any("reply: Sown." in line for line in watcher.stdout)
    world.append(MAIN, jsonl(user("v", "And water", t=minutes_ago(0))))
    world.sync()
    assert any("prompt: And water" in line for line in watcher.stdout)
    watcher.send_signal(signal.SIGINT)
    watcher.communicate(timeout=PATIENCE)
    assert watcher.returncode == 0


@pytest.mark.slow
def test_the_status_line(world, at_work):
    line = status_line(world, TOLD)
    assert re.fullmatch(
        r"Opus · 42% context · \$1.00 session · \$1.00 today · 5h \$1.00, 4h \d\dm left · as of \w+ ago", line
    )
    assert status_line(world, TOLD, COLUMNS="40") == "Opus · 42% context · $1.00 session"
    assert status_line(world, {"session_id": SESSION}).startswith("opus-4-7 · 200.0k context · $1.00 session")


@pytest.mark.slow
def test_the_clients_own_limits_come_before_our_window_until_they_reset(world, at_work):
    def with_limits(seconds_left):
        five_hour = {"used_percentage": 23.4, "resets_at": time.time() + seconds_left}
        return status_line(world, TOLD | {"rate_limits": {"five_hour": five_hour, "seven_day": {"used_percentage": 0}}})

    assert re.search(r"today · 5h 23%, 2h 0\dm left · .* · 7d 0%$", with_limits(7750))
    assert "today · 5h $1.00" in with_limits(-1)


@pytest.mark.slow
def test_the_clients_own_cost_stands_in_for_ours(world):
    assert status_line(world, TOLD | {"cost": {"total_cost_usd": 0.5}}) == f"{WITHOUT_A_DATABASE} · $0.50 session"
    assert list(world.folder.glob("store.db*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "client_input",
    [
        b"",
        b"\xff not json",
        b"[1]",
        b"[" * 5000,
        rb'{"session_id": "\ud800", "model": {"display_name": "\u001b[2J\n"}, "cost": {"total_cost_usd": 1e308}}',
        b'{"session_id": 7, "model": "x", "rate_limits": {"five_hour": {"used_percentage": "9", "resets_at": []}}}',
    ],
    ids=lambda client_input: repr(client_input[:20]),
)
def test_bad_input_costs_only_its_own_part(world, at_work, client_input):
    assert status_line(world, client_input).startswith("$1.00 today")


@pytest.mark.slow
def test_a_database_or_config_that_cannot_be_used_costs_only_its_own_part(world, at_work):
    assert status_line(world, TOLD, "--config", "absent.toml", "--no-such-flag").split(" · tailer: ") == [
        WITHOUT_A_DATABASE,
        "bad config file",
    ]
    with closing(sqlite3.connect(world.db, isolation_level=None)) as client:
        client.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert status_line(world, TOLD) == WITHOUT_A_DATABASE
    older = lzma.decompress((FIXTURES / "format-1.db.xz").read_bytes())
    for data in older, b"no database" * 99:
        world.db.write_bytes(data)
        assert status_line(world, TOLD) == WITHOUT_A_DATABASE


def test_it_does_not_wait_for_a_caller_that_says_nothing(world, spawn):
    process = spawn("statusline", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert (process.wait(PATIENCE), process.communicate()[0]) == (0, b"tailer: no data yet\n")


@pytest.mark.slow
def test_each_way_to_name_the_database_gives_the_same_line(world, at_work):
    def line(*arguments, **variables):
        command, environment = [*TAILER, "statusline", *arguments], os.environ | variables
        return subprocess.check_output(command, input=b"{}", env=environment)

    (config := world.folder / "config.toml").write_text(f'db = "{world.db.as_posix()}"')
    lines = [
        line("--db", world.db, TAILER_DB="absent.db"),
        line(f"--db={world.db}"),
        line("--db", "absent.db", "--db", world.db),
        line("--config", config),
        line(TAILER_DB=str(world.db)),
        line(TAILER_CONFIG=str(config), TAILER_DB=""),
    ]
    assert all(each.startswith(b"$1.00 today") for each in lines)
    assert line("--help").startswith(b"Usage:")


@pytest.mark.slow
def test_a_context_that_the_client_calls_empty_is_not_filled_in_from_the_database(world, at_work):
    unknown, rewound = {"used_percentage": None}, {"used_percentage": None, "total_input_tokens": 0}
    assert "200.0k context" in status_line(world, TOLD | {"context_window": unknown})
    assert "context" not in status_line(world, TOLD | {"context_window": rewound})
