"""Each record has one original, in every view and report, whichever file is read first."""

import random
from itertools import permutations

import pytest

from tests.support.records import (
    AGENT,
    FOLDER,
    FORK,
    OTHER,
    SESSION,
    answer,
    assistant,
    copied,
    cost_snapshot,
    hook,
    record,
    renamed,
    replayed,
    tokens,
    tool,
    use,
    used,
    user,
)
from tests.support.world import refreshed_from_nothing

THIRD = "c0ffee00-0000-4000-8000-00000000000c"
COUNTED = ("token_usage", "tool_calls", "file_edits", "api_errors", "hook_runs")


def work(name, t=0, session=SESSION):
    """One row for each of the `COUNTED` views."""
    records = [
        user(f"{name}-u", f"sow {name}", t=t),
        *tool(name, "Write", t=t + 1, arguments={"file_path": f"/{name}.txt", "content": "x"}),
        record("system", f"{name}-e", t=t + 3, subtype="api_error", error={"status": 529}),
        hook(f"{name}-h", "PostToolUse", "lint", 5, t=t + 4),
    ]
    return replayed(*records, sessionId=session)


def name_of(records):
    return f"{FOLDER}/{records[0]['sessionId']}.jsonl"


def family(fork):
    first = work("beans")
    second = fork(first, OTHER) + work("leeks", 10, OTHER)
    return [first, second, fork(second, THIRD) + work("kale", 20, THIRD)]


FORKS = {
    "client": lambda records, session: copied(*records, sessionId=session),
    "sdk": lambda records, session: renamed(*records, session=session),
}


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
@pytest.mark.parametrize("fork", FORKS)
def test_a_fork_of_a_fork_counts_only_its_own_work(world, fork, order):
    sessions = family(FORKS[fork])
    for index in order:
        world.load(*sessions[index], name=name_of(sessions[index]))
    for view in COUNTED:
        assert sorted(world.column(f"SELECT session_id FROM {view}")) == sorted([SESSION, OTHER, THIRD]), view
    assert world.value("SELECT sum(calls) FROM tool_sums") == 3
    for word, session in ("beans", SESSION), ("leeks", OTHER):
        assert [hit["session_id"] for hit in world.json("search", f'"sow {word}"')] == [session]
        assert [edit["session_id"] for edit in world.json("edits", f"/{word}.txt")] == [session]


@pytest.mark.parametrize("fork", FORKS)
def test_two_forks_of_a_missing_session_share_one_original(world, fork):
    for session in OTHER, THIRD:
        records = FORKS[fork](work("beans"), session)
        world.load(*records, name=name_of(records))
    for view in COUNTED:
        assert world.column(f"SELECT session_id FROM {view}") == [OTHER], view


@pytest.mark.parametrize("order", [(0, 2), (2, 0), (0, 1, 2), (2, 1, 0)], ids=str)
def test_an_sdk_fork_whose_parent_is_missing_does_not_repeat_its_grandparent(world, order):
    sessions = family(FORKS["sdk"])
    for index in order:
        world.load(*sessions[index], name=name_of(sessions[index]))
    if 1 in order:
        world.cli("forget", OTHER, "--yes", "--keep-copies")
    for _ in "as it was read", "rebuilt":
        for view in COUNTED:
            assert sorted(world.column(f"SELECT session_id FROM {view}")) == [SESSION, THIRD, THIRD], view
        assert [hit["session_id"] for hit in world.json("search", '"sow beans"')] == [SESSION]
        world.rebuild()


def test_the_fork_takes_over_when_its_parent_is_forgotten(world):
    world.load(*work("beans"))
    world.load(*renamed(*work("beans")), name=FORK)
    assert [hit["session_id"] for hit in world.json("search", '"sow beans"', "--session", OTHER)] == [OTHER]
    world.cli("forget", SESSION, "--yes", "--keep-copies")
    for view in COUNTED:
        assert world.column(f"SELECT session_id FROM {view}") == [OTHER], view


def test_a_copy_may_have_a_new_time_but_a_reused_uuid_is_no_copy(world):
    world.load(*work("beans"))
    world.load(*replayed(*renamed(*work("beans")), timestamp="2026-04-01T00:00:00Z"), name=FORK)
    world.load(user("v", "sow chard"))
    world.load(user("v", "sow chard", t=99, sessionId=OTHER), name=FORK)
    assert [len(world.json("search", word)) for word in ('"sow beans"', "chard")] == [1, 2]


@pytest.mark.parametrize("has_result", [False, True])
def test_a_fork_subagent_does_not_repeat_its_call(world, has_result):
    call = assistant("a", use("c", "Agent", subagent_type="fork", description="dig"), parent="u")
    inside = {"agentId": "scout", "isSidechain": True}
    placeholder = answer("p", "c", "Fork started", parent="again", t=2, **inside)
    world.load(call | inside | {"uuid": "again", "parentUuid": None}, placeholder, name=AGENT)
    world.load(user("u"), call, *[answer("r", "c", "dug", t=9, toolUseResult={"agentId": "scout"})] * has_result)
    assert world.rows("SELECT agent_id, result FROM tool_calls") == [(None, "dug" if has_result else None)]
    assert world.rows("SELECT agent_id FROM token_usage") == [(None,)]
    assert world.rows("SELECT parent_agent_id FROM subagents") == [(None,)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_each_append_gives_what_a_refresh_of_everything_does(world, seed):
    chance = random.Random(seed)
    unwritten = family(lambda records, session: chance.choice(list(FORKS.values()))(records, session))
    if seed >= 6:
        unwritten = family(FORKS["sdk"])[::2]  # The middle one is missing.
    queries = [f"SELECT * FROM {table} ORDER BY 1, 2, 3" for table in COUNTED] + ["SELECT * FROM copies ORDER BY 1"]
    while unwritten := [records for records in unwritten if records]:
        records = chance.choice(unwritten)
        name = name_of(records)
        world.load(records.pop(0), name=name)
        assert list(map(world.rows, queries)) == [refreshed_from_nothing(world, query) for query in queries]
    assert world.value("SELECT count(*) FROM tool_calls") == 3


@pytest.mark.parametrize("fork", FORKS)
def test_what_two_forks_inherited_from_a_missing_session_is_not_unlogged(world, fork):
    history = [user("u"), assistant("a", usage=tokens(200_000))]
    for session, t in (OTHER, 60), (THIRD, 120):
        own = replayed(assistant(session, t=t, usage=tokens(400_000)), cost_snapshot(used(600_000)), sessionId=session)
        world.load(*FORKS[fork](history, session), *own, name=name_of(own))
    assert world.rows("SELECT sum(cost_usd), sum(total_cost_usd) FROM usage_sums") == [(5, 5)]
