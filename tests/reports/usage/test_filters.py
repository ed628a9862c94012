"""Usage by credential, and the filters for a model, a source and a branch."""

import pytest

from tailer.sources.layout import Root
from tests.support.live import DOLLAR
from tests.support.records import (
    AGENT,
    FORK,
    OTHER,
    SESSION,
    SIDE_CALLS,
    assistant,
    cost_snapshot,
    route,
    side_call,
    used,
    user,
)

DAY = 86_400


def costs(world, by, *flags):
    return {row[by]: round(row["total_cost_usd"], 2) for row in world.json("usage", "--by", by, *flags)}


@pytest.mark.parametrize("main_first", [False, True])
def test_all_usage_has_the_credential_of_its_time(world, main_first):
    def load_main():
        world.load(route("login"), user("u"), assistant("a", usage=DOLLAR), user("v", t=60), route("key"))
        world.load(assistant("b", t=70, usage=DOLLAR), cost_snapshot(used(1_200_000)))

    def load_others():
        world.load(*(assistant(f"x{t}", t=t, usage=DOLLAR, agentId="scout") for t in (5, 65)), name=AGENT)
        world.load(*side_call("s", DOLLAR, t=61), name=SIDE_CALLS)

    for load in (load_main, load_others) if main_first else (load_others, load_main):
        load()
    world.load(assistant("old", usage=DOLLAR, sessionId=OTHER), name=FORK)
    assert costs(world, "credential") == {"key": 4, "login": 2, None: 1}


@pytest.fixture
def spent(world):
    world.load(assistant("a", usage=DOLLAR), assistant("b", t=DAY, usage=DOLLAR, gitBranch="fence"))
    haiku = assistant("c", usage=DOLLAR, model="claude-haiku-4-5-20251001", sessionId=OTHER)
    world.load(haiku, name=FORK)


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (["--model", "opus"], {SESSION: 2}),
        (["--model", "haiku-4-5-20251001"], {OTHER: 0.2}),
        (["--model", "Claude-Haiku-4-5"], {OTHER: 0.2}),
        (["--branch", "trunk"], {SESSION: 1, OTHER: 0.2}),
        (["--branch", "fence", "--model", "haiku"], {}),
        (["--source", "(none)"], {SESSION: 2, OTHER: 0.2}),
        (["--since", "2026-03-21"], {SESSION: 1}),
    ],
)
def test_usage_and_the_list_of_sessions_agree(world, spent, flags, wanted):
    assert costs(world, "session", *flags) == wanted
    assert {row["session_id"]: row["filtered_cost_usd"] for row in world.json("sessions", *flags)} == wanted


def test_the_whole_cost_stands_beside_the_filtered_one(world, spent):
    heading, _, row = world.cli("sessions", "--since", "2026-03-21").stdout.splitlines()
    assert (heading.split()[-2:], row.split()[-2:]) == (["Cost", "Whole"], ["$1.00", "$2.00"])


def test_a_source_is_a_roots_label(world, spent):
    world.sync(roots=(Root(world.root, "laptop"),))
    assert costs(world, "source", "--source", "laptop") == {"laptop": 2.2}


def test_an_unknown_value_lists_the_choices(world, spent):
    assert "choose from fence, trunk" in world.cli("usage", "--branch", "main", status=1).stderr
