import random

import pytest

from tests.support import typed
from tests.support.records import FOLDER, assistant, jsonl, user
from tests.support.typed import BRANCH, BUILDING, PLANNING, accepted_plan, branched, in_session
from tests.support.world import refreshed_from_nothing

A, B, C, D = (f"{letter * 8}-0000-4000-8000-000000000000" for letter in "abcd")
CHAINS = "SELECT session_id, continued_from, chain_id FROM sessions ORDER BY 1"


def load(world, session_id, *records):
    world.load(*in_session(session_id, *records), name=f"{FOLDER}/{session_id}.jsonl")


def continued_in(session_id):
    return {"type": "continued-in", "continuedInSessionId": session_id}


def test_a_plan_its_implementation_and_a_branch_are_one_chain(world):
    typed.grow(world)
    assert world.rows(CHAINS) == [(PLANNING, None, PLANNING), (BUILDING, PLANNING, PLANNING), (BRANCH, None, PLANNING)]
    assert world.rows("SELECT kind, requests FROM turns WHERE uuid = 'b1' AND session_id = ?", BUILDING) == [
        ("prompt", 3)
    ]
    (row,) = world.json("usage", "--by", "chain")
    assert (row["chain"], row["title"], row["requests"]) == (PLANNING, "plan a trellis", 7)
    rows = world.json("usage", "--by", "chain", "--by", "session")
    assert [(row["chain"], row["title"][:9]) for row in rows] == [(PLANNING, "Implement"), (PLANNING, "plan a tr")]


@pytest.mark.parametrize(
    ("text", "earlier"),
    [
        (f"Implement the following plan:\n\nDig.\n\nAt: C:\\Users\\ada\\x\\{A}.jsonl", A),
        (f"Implement the following plan:\n\nRead /x/{C}.jsonl\n\nAt: /x/{A}.jsonl\n\nUser feedback: hurry", A),
        (f"Implement the following plan:\n\nDig.\n\nAt: /x/{B}.jsonl", None),
        ("Implement the following plan:\n\nConvert /x/data.jsonl", None),
        (f"Look at /x/{A}.jsonl", None),
    ],
    ids=["windows", "the last path", "itself", "no transcript", "no plan"],
)
def test_the_plan_of_an_old_client_names_its_session_only_in_its_text(world, text, earlier):
    load(world, B, user("u", text))
    assert world.rows(CHAINS) == [(B, earlier, B)]


def test_a_path_inside_the_plan_is_not_its_session(world):
    plan = f"Repair /x/{A}.jsonl"
    load(world, B, user("u", f"Implement the following plan:\n\n{plan}", planContent=plan))
    assert world.rows(CHAINS) == [(B, None, B)]


def test_a_session_can_continue_in_several_and_names_none_into_being(world):
    load(world, C, user("c", t=5), continued_in(A), continued_in(B), continued_in(D))
    load(world, A, user("a"))
    load(world, B, *branched([user("c", t=5)], C, B))
    assert world.rows(CHAINS) == [(A, C, C), (B, C, C), (C, None, C)]


def test_a_missing_session_joins_its_successors_and_takes_over_when_it_comes(world):
    load(world, A, accepted_plan("a", D, t=9))
    load(world, B, accepted_plan("b", D, t=5))
    assert world.rows(CHAINS) == [(A, D, B), (B, D, B)]
    load(world, D, user("d", t=20))
    assert world.rows(CHAINS) == [(A, D, D), (B, D, D), (D, None, D)]
    world.cli("forget", D, "--yes")
    assert world.rows(CHAINS) == [(A, D, B), (B, D, B)]


def test_forgetting_a_successor_leaves_the_session_that_names_it(world):
    load(world, A, user("a"), continued_in(B))
    load(world, B, user("b"))
    world.cli("forget", B, "--yes")
    assert world.rows(CHAINS) == [(A, None, A)]


def test_a_loop_begins_at_its_earliest_session(world):
    load(world, A, accepted_plan("a", B, t=9))
    load(world, B, accepted_plan("b", A, t=5))
    assert world.rows(CHAINS) == [(A, B, B), (B, A, B)]


def test_a_long_chain(world):
    ids = [f"{number:08}-0000-4000-8000-000000000000" for number in range(1200, 0, -1)]
    for earlier, later in zip([A, *ids], ids, strict=False):
        world.write(f"{FOLDER}/{later}.jsonl", jsonl(accepted_plan(later, earlier, sessionId=later)))
    world.sync()
    assert world.rows("SELECT chain_id, count(*) FROM sessions GROUP BY 1") == [(ids[0], len(ids))]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_links_that_come_in_any_order(world, seed):
    chance = random.Random(seed)
    for session_id in A, B, C, D:
        world.write(f"{FOLDER}/{session_id}.jsonl", b"")
    for number in range(10):
        own, other = chance.sample([A, B, C, D], 2)
        t = chance.randrange(9)
        copy = branched([assistant(str(number), t=t)], other, own)[0]
        record = chance.choice(
            [accepted_plan(str(number), other, t=t), continued_in(other), copy, user(str(number), t=t)]
        )
        world.append(f"{FOLDER}/{own}.jsonl", jsonl(*in_session(own, record)))
        world.sync()
        assert world.rows(CHAINS) == refreshed_from_nothing(world, CHAINS)


def test_a_branch_joins_the_plan_although_its_parent_is_missing(world):
    load(world, A, user("a"))
    load(world, C, *branched([accepted_plan("b", A)], B, C))
    assert world.rows(CHAINS) == [(A, None, A), (C, None, A)]
