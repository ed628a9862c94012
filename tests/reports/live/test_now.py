from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailer import database
from tailer.reports.live.now import overview
from tailer.reports.usage import windows
from tests.support.records import AGENT, FORK, START, assistant, at, command, replayed, tokens, tool, user
from tests.support.world import World

HOUR = 3600
DOLLAR = tokens(200_000)
MAY = 42 * 24 * HOUR  # After `START`, it is 1 May at nine.


def seen_at(world, seconds):
    with database.reading(world.db) as db:
        return overview(db, START + timedelta(seconds=seconds))


def test_the_open_window_its_rate_and_today(world):
    world.load(*(assistant(str(hours), t=MAY + hours * HOUR, usage=DOLLAR) for hours in (-24, -6, 0.25, 1)))
    now = seen_at(world, MAY + 2 * HOUR + 600)
    expected = {"started_at": at(MAY + 600), "ends_at": at(MAY + 5 * HOUR + 600), "seconds_left": 3 * HOUR}
    expected |= {"requests": 2, "cost_usd": 2, "usd_per_hour": 1, "projected_usd": 5}
    assert now["window"].items() >= expected.items()
    assert (now["today"]["cost_usd"], now["sessions"]) == (3, [])
    assert seen_at(world, MAY + 5 * HOUR + 600)["window"] is None
    assert seen_at(world, MAY)["window"] is None


def test_a_first_request_gives_no_wild_rate_and_an_unpriced_one_none(world):
    world.load(assistant("a", t=0, usage=DOLLAR), assistant("b", t=9 * HOUR, model="homegrown"))
    assert seen_at(world, 1)["window"]["usd_per_hour"] == pytest.approx(6)
    window = seen_at(world, 9 * HOUR)["window"]
    assert [window[key] for key in ("cost_usd", "usd_per_hour", "projected_usd")] == [None] * 3


def test_active_sessions(world):
    world.load(assistant("x", t=700, agentId="scout", usage=tokens(400_000)), name=AGENT)
    world.load(user("u", "Sow"), assistant("a", usage=DOLLAR), *tool("c", t=5, arguments={"command": "make\nrain"}))
    world.load(*replayed(command("v", "water", t=60)), name=FORK)
    keys = ("title", "context_tokens", "last_action", "requests")
    assert [[session[key] for key in keys] for session in seen_at(world, 900)["sessions"]] == [
        ["Sow", 10, "Bash: make rain", 3],
        ["/water", None, "command: /water", 0],
    ]
    assert [len(seen_at(world, seconds)["sessions"]) for seconds in (-HOUR, 961, 1601)] == [0, 1, 0]


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.integers(-100, 100), min_size=1, max_size=25), st.integers(-100, 130))
def test_the_open_window_is_the_one_that_all_of_history_gives(tmp_path_factory, steps, now_step):
    world, step = World(tmp_path_factory.mktemp("windows")), 13 * 60
    world.load(*(assistant(str(n), t=MAY + n * step) for n in steps))
    now = 1000 * int(START.timestamp() + MAY + now_step * step)
    with database.reading(world.db) as db:
        expected = [start for start in windows.starts(db) if start <= now < start + windows.LENGTH]
        assert [windows.open_window_start(db, now)] == (expected or [None])
    assert datetime.fromisoformat("2026-05-01T00:00Z").timestamp() * 1000 == windows.START_STEP_SINCE
