import os
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.records import (
    AGENT,
    CWD,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDE_CALLS,
    answer,
    assistant,
    at,
    copied,
    jsonl,
    nested,
    record,
    replayed,
    side_call,
    tokens,
    use,
    user,
)
from tests.support.world import World

COUNTS = "SELECT input_tokens, output_tokens FROM token_usage ORDER BY 1, 2"


def line(uuid, request, *counts, id="m", **fields):
    return assistant(uuid, id=id, requestId=request, usage=tokens(*counts), **fields)


def test_a_whole_row(world):
    details = {"cache_creation": {"ephemeral_1h_input_tokens": 200}, "server_tool_use": {"web_search_requests": 2}}
    reply = assistant("a", usage=tokens(10, 20, 300, 4000, speed="standard", service_tier="priority", **details))
    reply["message"]["stop_reason"] = "end_turn"
    world.load(reply)
    (whole,) = world.rows("SELECT * FROM token_usage")
    *row, cost = whole[:20]
    assert row[:9] == ["msg-a", "req-msg-a", SESSION, None, None, CWD, "trunk", at(1), "claude-opus-4-7"]
    assert row[9:] == [10, 20, 300, 200, 4000, 4310, 2, "standard", "priority", "end_turn"]
    assert cost == pytest.approx((10 * 5 + 20 * 25 + 100 * 6.25 + 200 * 10 + 4000 * 0.5) / 1e6 + 0.02)
    assert whole[20:25] == ("turn", None, None, None, None)
    assert whole[25:30] == pytest.approx((10 * 5e-6, 20 * 25e-6, 100 * 6.25e-6 + 200 * 10e-6, 4000 * 0.5e-6, 0.02))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        pytest.param([line("a", "r", 7, 1), line("b", "r", 7, 50)], [(7, 50)], id="output grows"),
        pytest.param([line("a", "r", 9, 1), line("b", "r", 7, 50)], [(7, 50)], id="one line counts whole"),
        pytest.param([line("a", None, 7, 1), line("b", None, 7, 50)], [(7, 50)], id="no request id"),
        pytest.param([line("a", None, 7, 1), line("b", None, 8, 2)], [(7, 1), (8, 2)], id="one id for all"),
        pytest.param([line("a", "r", 7, 1), line("b", "s", 7, 1)], [(7, 1)], id="replay under a new request id"),
        pytest.param([line("a", "r", 7, 1), line("b", "r", 7, 1, id="n")], [(7, 1), (7, 1)], id="two messages"),
        pytest.param([line("a", None), line("b", None, 7, 1), line("c", "r", id="n")], [(7, 1)], id="zeros"),
        pytest.param([line("a", "r", 7, 1), line("b", "s", 8, 9), line("c", "r", 8, 2)], [(8, 9)], id="a bridge"),
        pytest.param([record("assistant", u, token_usage=tokens(7, 1)) for u in "aab"], [(7, 1)] * 2, id="no id"),
        pytest.param([line("a", "r", 2**64 - 1, 3), line("b", "s", -4, "nine", id="n")], [(0, 3)], id="absurd counts"),
        pytest.param([answer("r", "c", toolUseResult={"usage": tokens(7, 1)})], [], id="a subagent's last call"),
    ],
)
def test_in_any_order_and_any_batches(tmp_path, lines, expected):
    for number, order in enumerate(permutations(lines)):
        world = World(tmp_path / str(number))
        for end in range(len(order)):
            world.load(*order[: end + 1])
        assert world.rows(COUNTS) == expected
        world.rebuild()
        assert world.rows(COUNTS) == expected


def test_a_tie_goes_to_the_later_line_with_the_earliest_time(world):
    last = line("c", "r", 7, 1, t=9)
    last["message"]["stop_reason"] = "tool_use"
    world.load(line("a", "r", 7, 1, t=5), line("b", "r", 7, 1, t=2), last)
    assert world.rows("SELECT timestamp, stop_reason FROM token_usage") == [(at(2), "tool_use")]


def test_each_advisor_is_a_row(world):
    steps = [
        tokens(4, 1, type="message"),
        tokens(90, 9, type="advisor_message", model="sage"),
        tokens(6, 1, type="message"),
    ]
    world.load(line("a", "r", 4, 1))
    world.load(line("a", "r", 4, 1), assistant("b", id="m", requestId="r", usage=tokens(10, 2, iterations=steps)))
    assert world.rows("SELECT model, input_tokens, output_tokens, context_tokens FROM token_usage ORDER BY 2") == [
        ("claude-opus-4-7", 10, 2, 6),
        ("sage", 90, 9, 90),
    ]


def test_main_beats_sidechain_beats_progress(world):
    credit, reply = "SELECT agent_id, git_branch FROM token_usage", assistant("a")
    world.load(nested("p", reply))
    assert world.rows(credit) == [("scout", "trunk")]
    world.load(reply | {"agentId": "scout", "gitBranch": "side"}, name=AGENT)
    assert world.rows(credit) == [("scout", "side")]
    world.load(nested("p", reply), reply)
    assert world.rows(credit) == [(None, "trunk")]


def test_the_file_discovered_first_has_the_credit_whichever_is_read_first(world):
    world.load(name=FORK)
    world.load(assistant("a"), assistant("b"))
    world.load(*replayed(assistant("a")), name=FORK)
    assert world.rows("SELECT message_id, session_id FROM token_usage ORDER BY 1") == [
        ("msg-a", OTHER),
        ("msg-b", SESSION),
    ]
    assert world.rows("SELECT session_id, count(*) FROM nodes GROUP BY 1") == [(SESSION, 2), (OTHER, 1)]


@pytest.mark.parametrize(("older", "session"), [(MAIN, SESSION), (FORK, OTHER)])
def test_one_scan_discovers_older_files_first(world, older, session):
    world.write(MAIN, jsonl(assistant("a")))
    world.write(FORK, jsonl(*replayed(assistant("a"))))
    os.utime(world.root / older, (1, 1))
    world.sync()
    assert world.value("SELECT session_id FROM token_usage") == session


OBSERVATIONS = st.tuples(st.sampled_from("mn"), st.sampled_from([None, "r", "s", "t"]), st.integers(1, 4))


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(st.tuples(OBSERVATIONS, st.sampled_from([MAIN, FORK, AGENT])), max_size=12), st.randoms())
def test_any_cutting_of_the_same_bytes_agrees_with_a_plain_model(tmp_path_factory, sightings, chance):
    groups, files = [], {}
    for number, ((message, request, fresh), name) in enumerate(sightings):
        keys, best = {(message, fresh), (message, request or fresh)}, (fresh + 10 * number, fresh, 10 * number)
        for group in [group for group in groups if group[0] & keys]:
            groups.remove(group)
            keys, best = keys | group[0], max(best, group[1])
        groups.append((keys, best))
        files[name] = files.get(name, b"") + jsonl(line(str(number), request, fresh, 10 * number, id=message))
    world = World(tmp_path_factory.mktemp("cuts"))
    world.sync()
    for name, data in chance.sample(sorted(files.items()), len(files)):
        for end in chance.randint(0, len(data)), len(data):
            world.write(name, data[:end])
            world.sync()
    assert world.rows(COUNTS) == sorted(best[1:] for _, best in groups)
    assert (len(world.uuids()), world.rows("SELECT * FROM problems")) == (len(sightings), [])


@pytest.mark.parametrize(
    ("written", "counted"),
    [
        (12.0, 12),
        ("12", 12),
        (" 12.0", 12),
        (None, 0),
        *((bad, 0) for bad in (12.5, True, -12, 1e300, "1.000", "1,000", "")),
    ],
)
def test_a_count_is_a_whole_number_however_it_is_spelled(world, written, counted):
    world.load(assistant("a", usage=tokens(written, 1)))
    assert world.rows("SELECT input_tokens, typeof(input_tokens) FROM token_usage") == [(counted, "integer")]
    is_a_problem = written is not None and not counted
    assert world.column("SELECT reason FROM problems") == ["not a count: input_tokens"] * is_a_problem


def test_a_line_whose_only_counts_are_unreadable_is_a_problem_too(world):
    usage = tokens("many", [1], server_tool_use={"web_search_requests": "some"})
    world.load(assistant("a", usage=usage))
    assert world.rows(COUNTS) == []
    assert world.column("SELECT reason FROM problems") == [
        "not a count: input_tokens, output_tokens, web_search_requests"
    ]


@pytest.mark.parametrize(
    ("steps", "apart"),
    [
        ([tokens(900, 90, type="compaction"), tokens(7, 1, type="message")], [("compact", "claude-opus-4-7", 900)]),
        (
            [tokens(500, 5, type="message", model="shy"), tokens(7, 1, type="fallback_message")],
            [("refused", "shy", 500)],
        ),
        ([tokens(500, 0, type="message", model="shy"), tokens(7, 1, type="fallback_message")], []),
        ([tokens(3, 1, type="message"), tokens(7, 1, type="message")], []),
    ],
)
def test_iterations_that_are_billed_apart_are_rows(world, steps, apart):
    reply = assistant("a", usage=tokens(7, 1, iterations=steps, inference_geo="us"))
    world.load(reply, reply | {"uuid": "b"})
    rows = world.rows("SELECT purpose, model, context_tokens FROM token_usage WHERE inference_geo = 'us' ORDER BY 1")
    assert rows == [*apart, ("turn", "claude-opus-4-7", 7)]


def test_a_side_call_is_a_request_of_its_session_however_its_lines_arrive(world):
    one, other = side_call("c", tokens(60, 6)), side_call("d", tokens(70, 7), model="sage", source="recap")
    interleaved = [line for pair in zip(one, other, strict=True) for line in pair]
    for end in range(len(interleaved)):
        world.load(*interleaved[: end + 1], name=SIDE_CALLS)
    query = "SELECT request_id, session_id, agent_id, purpose, model, stop_reason FROM token_usage ORDER BY 1"
    assert world.rows(query) == [
        ("req-c", SESSION, None, "compact", "claude-opus-4-7", "end_turn"),
        ("req-d", SESSION, None, "recap", "sage", "end_turn"),
    ]
    assert (world.rows("SELECT * FROM subagents"), world.json("show", SESSION)["context"]) == ([], [])


@pytest.mark.parametrize("order", [(MAIN, FORK), (FORK, MAIN)])
def test_a_copy_is_credited_to_the_owner_that_it_names(world, order):
    history = [assistant("a", use("c")), record("system", "e", subtype="api_error")]
    files = {MAIN: history, FORK: copied(*history)}
    for name in order:
        world.load(*files[name], name=name)
    for view in "token_usage", "tool_calls", "api_errors":
        assert world.column(f"SELECT session_id FROM {view}") == [SESSION]
    assert world.rows("SELECT session_id, forked_from FROM sessions ORDER BY 1") == [(SESSION, None), (OTHER, SESSION)]


def test_the_fork_has_the_credit_only_while_we_lack_the_owner(world):
    credit = "SELECT session_id FROM token_usage"
    world.load(*copied(assistant("a")), name=FORK)
    assert world.column(credit) == [OTHER]
    world.load(user("all-that-is-left"))
    assert world.column(credit) == [SESSION]
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    assert world.column(credit) == [OTHER]
    world.cli("verify")
