"""What only the client's own totals show."""

from datetime import datetime
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.records import (
    AGENT,
    CWD,
    FOLDER,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDE_CALLS,
    START,
    assistant,
    at,
    copied,
    cost_snapshot,
    jsonl,
    side_call,
    tokens,
    used,
    user,
)
from tests.support.world import World

UNLOGGED = "SELECT session_id, input_tokens FROM unlogged_usage ORDER BY timestamp, 1"
THIRD = "third"


def asked(fresh, t, **fields):
    return assistant(f"a{t}", t=t, usage=tokens(fresh), **fields)


def total(fresh, **fields):
    return cost_snapshot(used(fresh), **fields)


def test_a_whole_row(world):
    in_total = used(30, 20, 500, 9000, cacheCreationEphemeral1hInputTokens=200, webSearchRequests=2)
    logged = tokens(10, 5, 100, 1000, cache_creation={"ephemeral_1h_input_tokens": 100})
    world.load(assistant("a", usage=logged), user("u", t=7), cost_snapshot(in_total, "claude-opus-4-7[1m]"))
    cost = pytest.approx((20 * 5 + 15 * 25 + 300 * 6.25 + 100 * 10 + 8000 * 0.5) / 1e6 + 0.02)
    assert world.rows("SELECT * FROM unlogged_usage") == [
        (SESSION, None, CWD, at(7), "claude-opus-4-7", 20, 15, 400, 8000, cost, 100, 2)
    ]
    assert world.rows("SELECT input_tokens, unlogged_cost_usd, unlogged_tokens FROM session_usage") == [
        (10, cost, 8435)
    ]


def fork(own, in_total, **fields):
    return [*copied(asked(100, 1)), asked(own, 5, sessionId=OTHER), total(in_total, sessionId=OTHER, **fields)]


PARENT = [asked(100, 1), total(130)]
CASES = {
    "all is logged": ({MAIN: [asked(100, 1), total(100)]}, []),
    "a total written twice": ({MAIN: [*PARENT, total(130, totalDuration=9)]}, [(SESSION, 30)]),
    "a run that has not ended": ({MAIN: [*PARENT, asked(500, 9)]}, [(SESSION, 30)]),
    "it runs on across resumes": ({MAIN: [*PARENT, asked(50, 9), total(187)]}, [(SESSION, 30), (SESSION, 7)]),
    "a killed run is in no total": ({MAIN: [*PARENT, asked(900, 5), asked(50, 9), total(180)]}, [(SESSION, 30)]),
    "it starts again": ({MAIN: [*PARENT, asked(50, 9), total(57, started=8)]}, [(SESSION, 30), (SESSION, 7)]),
    "two terminals": ({MAIN: [asked(100, 1), asked(7, 5), total(7, started=4), total(100)]}, []),
    "a subagent that ends last": (
        {MAIN: [*PARENT, user("next", t=60)], AGENT: [asked(20, 9, agentId="scout"), asked(5, 70, agentId="scout")]},
        [(SESSION, 10)],
    ),
    "a side call": ({MAIN: PARENT, SIDE_CALLS: side_call("c", tokens(25), t=2)}, [(SESSION, 5)]),
    "a gateway answers with another model": ({MAIN: [asked(100, 1, model="glm"), total(130)]}, [(SESSION, 30)]),
    "a fork inherits": ({MAIN: PARENT, FORK: fork(40, 172)}, [(SESSION, 30), (OTHER, 2)]),
    "the parent goes on": (
        {MAIN: [*PARENT, asked(1, 20), total(131)], FORK: fork(40, 172)},
        [(SESSION, 30), (OTHER, 2)],
    ),
    "a fork that adds nothing": ({MAIN: PARENT, FORK: copied(*PARENT)}, [(SESSION, 30)]),
    "a fork with no copied reply": (
        {MAIN: PARENT, FORK: [asked(40, 5, sessionId=OTHER), total(172, sessionId=OTHER)]},
        [(SESSION, 30), (OTHER, 2)],
    ),
    "a fork of a parent that saved no total": ({MAIN: PARENT[:1], FORK: fork(40, 142)}, [(OTHER, 2)]),
    "a fork that starts its own total": ({MAIN: PARENT[:1], FORK: fork(400, 550, started=4)}, [(OTHER, 150)]),
    "a fork whose parent we never saw": ({FORK: fork(40, 172)}, [(OTHER, 32)]),
    "a fork of a fork": (
        {
            MAIN: PARENT,
            FORK: fork(40, 172),
            f"{FOLDER}/{THIRD}.jsonl": [
                *copied(PARENT[0], asked(40, 5, sessionId=OTHER), sessionId=THIRD),
                asked(8, 9, sessionId=THIRD),
                total(181, sessionId=THIRD),
            ],
        },
        [(SESSION, 30), (OTHER, 2), (THIRD, 1)],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_in_any_order_of_files_and_line_by_line(tmp_path, files, expected):
    for number, order in enumerate(permutations(files)):
        world = World(tmp_path / str(number))
        for name in order:
            for end in range(len(files[name])):
                world.load(*files[name][: end + 1], name=name)
        assert world.rows(UNLOGGED) == expected
        world.rebuild()
        assert world.rows(UNLOGGED) == expected


# By case and moment. A request then seems to lie before a total or a fork, so that the figure is lower.
LOWER_IF_SET_BACK = {
    ("a subagent that ends last", 2): [(SESSION, 5)],
    ("a subagent that ends last", 6): [(SESSION, 5)],
    ("a killed run is in no total", 6): [],
    ("the parent goes on", 2): [(SESSION, 30), (OTHER, 1)],
    ("the parent goes on", 6): [(SESSION, 30), (OTHER, 1)],
    ("a fork that starts its own total", 2): [(OTHER, 50)],
}


def set_back(line, moment):
    """The line as it is written if the clock goes back an hour at that moment."""
    if "startTime" in line and line["startTime"] >= total(0, started=moment)["startTime"]:
        return line | {"startTime": line["startTime"] - 3_600_000}
    if line.get("timestamp", "") >= at(moment):
        return line | {"timestamp": at((datetime.fromisoformat(line["timestamp"]) - START).total_seconds() - 3600)}
    return line


@pytest.mark.slow
@pytest.mark.parametrize("moment", [2, 6])
@pytest.mark.parametrize("case", CASES)
def test_a_clock_that_is_set_back_counts_nothing_twice(world, case, moment):
    files, expected = CASES[case]
    for name in reversed(files):
        for end in range(len(files[name])):
            world.load(*(set_back(line, moment) for line in files[name][: end + 1]), name=name)
    found = world.rows(UNLOGGED)
    assert sorted(found) == sorted(LOWER_IF_SET_BACK.get((case, moment), expected))
    world.rebuild()
    assert world.rows(UNLOGGED) == found


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: [asked(100, 3600), asked(7, 1), total(137), asked(500, 9)]},
        {MAIN: [asked(107, 3600), total(137), asked(500, 9)]},
        {
            MAIN: [asked(2, 3600), asked(5, 1), total(137), user("next", t=9)],
            AGENT: [asked(100, 3601, agentId="scout")],
        },
    ],
    ids=["during a run", "between two runs", "while a subagent works"],
)
def test_what_is_unlogged_is_still_found_after_a_clock_was_set_back(world, files):
    for name, lines in files.items():
        world.load(*lines, name=name)
    assert world.rows(UNLOGGED) == [(SESSION, 30)]


def test_an_upgrade_corrects_what_was_counted_twice(world):
    world.load(asked(100, 3600), asked(7, 1), total(137), user("next", t=9))
    world.tamper("UPDATE unlogged_usage_rows SET input_tokens = 130; UPDATE generations SET parser_version = 7")
    world.sync()
    assert world.rows(UNLOGGED) == [(SESSION, 30)]


def test_each_model_has_its_own_row_and_price(world):
    models = {"claude-opus-4-7": used(100), "claude-haiku-4-5-20251001": used(10**6), "homegrown": used(5, usd=9)}
    world.load(asked(100, 1), total(0, modelUsage=models))
    assert world.rows("SELECT model, cost_usd FROM unlogged_usage ORDER BY 1") == [
        ("claude-haiku-4-5-20251001", 1),
        ("homegrown", None),
    ]
    assert world.json("status")["unpriced_models"] == ["homegrown"]


def test_a_fork_inherits_what_a_subagent_of_its_parent_used_also_if_that_is_read_last(world):
    world.load(*PARENT[:1])
    world.load(*fork(40, 162), name=FORK)
    world.load(asked(20, 2, agentId="scout"), name=AGENT)
    assert world.rows(UNLOGGED) == [(OTHER, 2)]


def test_a_mirror_counts_once_and_forget_takes_it_away(world):
    world.write(f"-mirror/{SESSION}.jsonl", jsonl(*PARENT))
    world.load(*PARENT)
    assert world.rows(UNLOGGED) == [(SESSION, 30)]
    world.cli("forget", SESSION, "--yes")
    assert world.rows("SELECT * FROM unlogged_usage_rows") == []


def test_a_total_that_cannot_be_read_is_a_problem(world):
    world.load(asked(100, 1), total("lots"))
    assert (world.rows(UNLOGGED), world.column("SELECT reason FROM problems")) == ([], ["not a count: inputTokens"])


@pytest.mark.parametrize("arguments", [["usage"], ["usage", "--by", "window"], ["sessions"], ["show", SESSION]])
def test_reports_show_the_total(world, arguments):
    world.load(asked(200_000, 1), total(600_000))
    printed = world.cli(*arguments).stdout
    assert "$3.00" in printed and "Unlogged:" not in printed
    data = world.json(*arguments)
    (row,) = data if isinstance(data, list) else [data]
    assert (row["cost_usd"], row["unlogged_cost_usd"], row["total_cost_usd"]) == (1, 2, 3)


def test_the_filters_of_usage_apply_to_it(world):
    world.load(asked(200_000, 1), total(600_000))
    world.load(user("v", sessionId=OTHER, cwd="/elsewhere"), name=FORK)
    for flags in ["--since", "2026-03-21"], ["--project", "elsewhere"]:
        assert "Unlogged" not in world.cli("usage", *flags).stdout


NAMES = st.sampled_from([MAIN, FORK, AGENT])
STEPS = st.tuples(NAMES, st.sampled_from(["request", "copy", "prompt", "total"]), st.integers(0, 12), st.booleans())


@pytest.mark.slow
@settings(max_examples=30)
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_following_any_lines_with_any_times_gives_what_a_rebuild_does(tmp_path_factory, steps):
    world, files = World(tmp_path_factory.mktemp("lines")), {FORK: copied(asked(1, 0))}
    world.load(*files[FORK], name=FORK)
    for number, (name, kind, t, restarts) in enumerate(steps, 1):
        line = {
            "request": assistant(f"r{number}", t=t, usage=tokens(number)),
            "copy": asked(1, 0),
            "prompt": user(f"u{number}", t=t),
            "total": total(7 * number, started=restarts),
        }[kind]
        files.setdefault(name, []).append(line | {"sessionId": OTHER if name == FORK else SESSION})
        world.load(*files[name], name=name)
    followed = world.answers()
    world.rebuild()
    assert world.answers() == followed
