import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import everything, newer
from tests.support.records import (
    AGENT,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDE_CALLS,
    SIDECAR,
    answer,
    assistant,
    at,
    attached,
    command,
    copied,
    encode,
    jsonl,
    side_call,
    tokens,
    tool,
    use,
    user,
)
from tests.support.world import World

CUB = AGENT.replace("scout", "cub")


def requests(world):
    return dict(world.rows("SELECT uuid, requests FROM turns"))


def assert_adds_up(world):
    of_turns = "SELECT session_id, sum(requests), sum(unpriced_requests), round(total(cost_usd), 9) FROM turns"
    of_usage = "SELECT session_id, count(*), sum(cost_usd IS NULL), round(total(cost_usd), 9) FROM token_usage"
    assert world.rows(f"{of_turns} GROUP BY 1 HAVING sum(requests)") == world.rows(f"{of_usage} GROUP BY 1")
    assert world.value("SELECT total(tool_calls) FROM turns") == world.value("SELECT count(*) FROM tool_calls")


def test_whole_rows(world):
    world.load(
        assistant("early", t=-9, model="homegrown"),
        user("u", "Sow"),
        assistant("a", use("c"), usage=tokens(200_000)),
        answer("r", "c", t=8),
        command("v", "water", "beans", t=20),
    )
    assert world.rows("SELECT * FROM turns ORDER BY started_at") == [
        (SESSION, None, None, None, at(-9), at(-9), 1, 0, 10, None, 1, None),
        (SESSION, "u", "prompt", "Sow", at(0), at(8), 1, 1, 200_000, 1.0, 0, 2),
        (SESSION, "v", "command", "/water beans", at(20), at(20), 0, 0, None, 0.0, 0, 5),
    ]


def test_the_open_turn_goes_by_the_file_even_where_the_clock_steps_back(world):
    queued = attached("q", "queued_command", t=70, prompt="also peas", commandMode="prompt")
    world.load(user("u"), assistant("a", t=90), user("v", t=50), assistant("b", t=10), queued, assistant("c", t=60))
    assert requests(world) == {"u": 1, "v": 1, "q": 1}


def test_a_rewound_turn_keeps_its_cost(world):
    world.load(user("u"), user("regret", parent="u"), assistant("a", parent="regret"), user("v", parent="u"))
    assert requests(world) == {"u": 0, "regret": 1, "v": 0}


@pytest.mark.parametrize("order", [1, -1], ids=["parents first", "children first"])
def test_a_subagent_and_its_own_stay_with_the_turn_that_started_them(world, order):
    files = {
        MAIN: jsonl(user("u"), *tool("c", "Agent", toolUseResult={"agentId": "scout"}), user("v", t=10)),
        AGENT: jsonl(user("task", agentId="scout"), assistant("x", use("d", "Agent"), t=20, agentId="scout")),
        CUB: jsonl(assistant("y", t=30, agentId="cub", usage=tokens(500))),
        SIDECAR.replace("scout", "cub"): encode({"toolUseId": "d"}),
    }
    for name, data in list(files.items())[::order]:
        world.write(name, data)
        world.sync()
    assert world.rows("SELECT uuid, requests, tool_calls, context_tokens, ended_at FROM turns ORDER BY 1") == [
        ("u", 3, 2, 10, at(30)),
        ("v", 0, 0, None, at(10)),
    ]


def test_what_has_no_place_in_the_main_thread_goes_by_when_it_began(world):
    world.load(assistant("x", t=5, agentId="scout"), assistant("y", t=15, agentId="scout"), name=AGENT)
    world.load(assistant("warm-up", t=-1, agentId="cub"), name=CUB)
    world.load(*side_call("s", tokens(7), t=12), name=SIDE_CALLS)
    world.load(user("u"), user("v", t=10))
    assert requests(world) == {None: 1, "u": 2, "v": 1}


def test_subagents_that_name_each_other_are_still_counted(world):
    world.load(assistant("x", use("c", "Agent"), agentId="scout"), name=AGENT)
    world.load(assistant("y", use("d", "Agent"), agentId="cub"), name=CUB)
    world.write(SIDECAR, encode({"toolUseId": "d"}))
    world.write(SIDECAR.replace("scout", "cub"), encode({"toolUseId": "c"}))
    world.load(user("u"))
    assert requests(world) == {"u": 2}


def test_a_fork_has_its_parents_turns_but_not_their_cost(world):
    history = [user("u"), *tool("c")]
    world.load(*copied(*history), user("v", t=9, sessionId=OTHER), assistant("b", sessionId=OTHER), name=FORK)
    world.load(*history)
    rows = world.rows("SELECT session_id, uuid, requests, tool_calls FROM turns ORDER BY 1, 2")
    assert rows == [(SESSION, "u", 1, 1), (OTHER, "u", 0, 0), (OTHER, "v", 1, 0)]


def test_the_turns_of_everything_add_up(world):
    everything.grow(world)
    newer.grow(world)
    assert_adds_up(world)


def test_one_sessions_turns_are_found_without_reading_the_others(world):
    world.sync()
    for view in "turns", "cache_rewrites":
        plan = [row[-1] for row in world.rows(f"EXPLAIN QUERY PLAN SELECT * FROM {view} WHERE session_id = 'x'")]
        assert [step for step in plan if step.split()[:2] in (["SCAN", name] for name in "tsqc")] == []
        assert any("threads_1 (session_id=?)" in step for step in plan)


STEPS = st.tuples(
    st.sampled_from([MAIN, AGENT, CUB]),
    st.sampled_from(["prompt", "start", "link"]),
    st.integers(0, 3),
    st.integers(0, 9),
)


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(STEPS, min_size=4, max_size=12))
def test_following_any_lines_gives_what_a_rebuild_does(tmp_path_factory, steps):
    world, files = World(tmp_path_factory.mktemp("lines")), {MAIN: [], AGENT: [], CUB: []}
    for number, (name, what, call, t) in enumerate(steps):
        lines = {
            "prompt": user(str(number), t=t),
            "start": assistant(str(number), use(f"c{call}", "Agent"), t=t),
            "link": answer(str(number), f"c{call}", t=t, toolUseResult={"agentId": ["scout", "cub"][t % 2]}),
        }
        files[name].append(lines[what])
        world.load(*files[name], name=name)
    assert_adds_up(world)
    followed = world.answers()
    world.rebuild()
    assert world.answers() == followed
