"""Which title a session has, and where a search for it leads."""

import pytest

from tests.support.records import (
    FORK,
    OTHER,
    SESSION,
    assistant,
    command,
    copied,
    local_command,
    summary,
    titled,
    user,
)

TITLES = "SELECT title FROM sessions ORDER BY session_id"


def found(world, *arguments):
    return [(hit["session_id"], hit["uuid"]) for hit in world.json("search", *arguments)]


@pytest.mark.parametrize("summary_first", [False, True])
def test_a_summary_belongs_to_the_session_of_its_leaf(world, summary_first):
    summaries = [summary("Early trellis", "u"), summary("Late trellis", "a"), summary("Lost trellis", "gone")]
    loads = [
        lambda: world.load(user("u"), assistant("a"), summary("Late trellis", "a")),
        lambda: world.load(*summaries, user("v", "hello", sessionId=OTHER), name=FORK),
    ]
    for load in reversed(loads) if summary_first else loads:
        load()
    assert world.column(TITLES) == ["Late trellis", "hello"]
    assert sorted(found(world, "trellis")) == [(SESSION, "a"), (SESSION, "u")]
    assert [session for session, _ in found(world, "trelis", "--loose")] == [SESSION]
    assert len(found(world, "trellis", "--session", SESSION)) == 2
    assert found(world, "trellis", "--session", OTHER) == []


def test_a_fork_shares_the_summary_until_claude_names_it(world):
    history = [user("u"), assistant("a")]
    world.load(summary("Trellis", "a"), *copied(*history), name=FORK)
    world.load(*history)
    assert (world.column(TITLES), found(world, "trellis")) == (["Trellis", "Trellis"], [(SESSION, "a")])
    world.load(titled("ai", "Fence"))
    assert world.column(TITLES) == ["Fence", "Trellis"]


def test_a_command_that_asks_the_model_comes_before_a_setting(world):
    world.load(*local_command("c", "model"))
    assert world.column(TITLES) == ["/model"]
    world.load(command("d", "review", "beds", t=1), assistant("a", parent="d", t=2))
    assert world.column(TITLES) == ["/review beds"]
    world.load(user("u", "thanks", t=3))
    assert world.column(TITLES) == ["thanks"]


def test_forget_refuses_while_another_file_holds_the_title(world):
    world.load(user("u"), assistant("a"))
    world.load(summary("Trellis", "a"), user("v", sessionId=OTHER), name=FORK)
    assert f"Session {OTHER} holds" in world.cli("forget", SESSION, "--yes", status=1).stderr
