"""What proxies and older clients do to the counts of a response."""

import pytest

from tests.support.records import FOLDER, FORK, MAIN, OTHER, SESSION, assistant, at, jsonl, replayed, tokens
from tests.support.typed import branched

COUNTED = "SELECT input_tokens, output_tokens, timestamp FROM token_usage ORDER BY 3"


def proxied(uuid, parent, t, fresh, output=0, id="same", **fields):
    return assistant(uuid, parent=parent, t=t, id=id, usage=tokens(fresh, output), **{"requestId": None, **fields})


STREAMS = {
    "an estimate": ([("a", None, 1, 900), ("b", "a", 2, 100, 7)], [(100, 7, 1)]),
    "several blocks": ([("a", None, 1, 900), ("b", "a", 2, 900), ("c", "b", 3, 100, 7)], [(100, 7, 1)]),
    "an estimate that changes": ([("a", None, 1, 900), ("b", "a", 2, 800), ("c", "b", 3, 100, 7)], [(100, 7, 1)]),
    "no output at all": ([("a", None, 1, 900), ("b", "a", 2, 100)], [(100, 0, 1)]),
    "no child": ([("a", None, 1, 900), ("b", "x", 2, 100, 7)], [(900, 0, 1), (100, 7, 2)]),
    "a child of another message": ([("a", None, 1, 900), ("b", "a", 2, 100, 7, "other")], [(900, 0, 1), (100, 7, 2)]),
    "a parent with output": ([("a", None, 1, 900, 1), ("b", "a", 2, 100, 7)], [(900, 1, 1), (100, 7, 2)]),
    "one id and one estimate for all": (
        [("a", None, 1, 900), ("b", "a", 2, 100, 7), ("c", "x", 3, 900), ("d", "c", 4, 200, 8)],
        [(100, 7, 1), (200, 8, 3)],
    ),
}


@pytest.mark.parametrize("arrival", ["at once", "line by line", "backwards"])
@pytest.mark.parametrize("name", STREAMS)
def test_an_estimate_gives_way_to_the_real_counts(world, name, arrival):
    lines, expected = STREAMS[name]
    world.write(MAIN, b"")
    for line in reversed(lines) if arrival == "backwards" else lines:
        world.append(MAIN, jsonl(proxied(*line)))
        if arrival != "at once":
            world.sync()
    world.load(*replayed(*(proxied(*line) for line in lines)), name=FORK)
    assert world.rows(COUNTED) == [(fresh, output, at(t)) for fresh, output, t in expected]


def test_a_line_with_a_request_id_is_no_estimate(world):
    world.load(proxied("a", None, 1, 900, requestId="r1"), proxied("b", "a", 2, 100, 7, requestId="r2"))
    assert world.rows(COUNTED) == [(900, 0, at(1)), (100, 7, at(2))]


def test_estimates_in_a_loop_are_one_request(world):
    world.load(proxied("a", "b", 1, 900), proxied("b", "a", 2, 800))
    assert world.value("SELECT count(*) FROM token_usage") == 1


def test_an_estimate_counts_again_when_its_child_is_forgotten(world):
    world.load(proxied("a", None, 1, 900))
    world.load(*replayed(proxied("b", "a", 2, 100, 7)), name=FORK)
    assert world.rows(COUNTED) == [(100, 7, at(1))]
    world.cli("forget", OTHER, "--yes")
    assert world.rows(COUNTED) == [(900, 0, at(1))]


def test_after_a_fallback_the_line_with_the_most_output_counts(world):
    opening = assistant("a", id="m", model="claude-fable-5", usage=tokens(5000, 2))
    world.load(opening, assistant("b", parent="a", id="m", usage=tokens(4000, 300)))
    assert world.rows("SELECT model, input_tokens, output_tokens FROM token_usage") == [("claude-opus-4-7", 4000, 300)]


@pytest.mark.parametrize(("written", "expected"), [(0, 50), (None, 50), (70, 70)])
def test_cache_writes_that_are_only_in_the_breakdown(world, written, expected):
    breakdown = {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 30}
    world.load(assistant("a", usage=tokens(1, 1, written, cache_creation=breakdown)))
    query = "SELECT cache_creation_input_tokens, cache_creation_1h_input_tokens, context_tokens FROM token_usage"
    assert world.rows(query) == [(expected, 30, expected + 1)]


def test_a_branch_of_a_branch_gives_each_request_to_the_session_that_made_it(world):
    third = "33333333-0000-4000-8000-000000000000"
    original = [assistant("a", usage=tokens(1, 1))]
    branch = [*branched(original, SESSION, OTHER), assistant("b", usage=tokens(2, 1), sessionId=OTHER)]
    credit = "SELECT session_id FROM token_usage ORDER BY input_tokens"
    world.load(*branched(branch, OTHER, third), name=f"{FOLDER}/{third}.jsonl")
    world.load(*original)
    assert world.column(credit) == [SESSION, third]
    world.load(*branch, name=FORK)
    assert world.column(credit) == [SESSION, OTHER]
    assert world.column("SELECT forked_from FROM sessions ORDER BY session_id") == [OTHER, None, SESSION]
