"""A request belongs to the last prompt or command that asked the model for something."""

import pytest

from tests.support.records import (
    AGENT,
    SESSION,
    SIDE_CALLS,
    answer,
    assistant,
    attached,
    local_command,
    side_call,
    tokens,
    use,
    user,
)

TURNS = "SELECT uuid, requests FROM turns ORDER BY started_at"
IN_SCOUT, IN_HELPER = {"agentId": "scout"}, {"agentId": "helper"}


def test_a_local_command_takes_no_work_but_a_compaction_does(world):
    world.load(*side_call("s", tokens(9), t=8), name=SIDE_CALLS)
    world.load(
        user("u"),
        *local_command("c", "context", t=1),
        *local_command("d", "model", t=2),
        assistant("a", t=3),
        *local_command("e", "compact", t=7),
    )
    assert world.rows(TURNS) == [("u", 1), ("c", 0), ("d", 0), ("e", 1)]


@pytest.mark.parametrize(
    "message",
    [
        user("m", "more", parent="x", t=61, isMeta=True, origin={"kind": "coordinator"}, **IN_SCOUT),
        user("m", "more", parent="x", t=61, **IN_SCOUT),
        user("m", '<teammate-message teammate_id="team-lead">more</teammate-message>', parent="x", t=61, **IN_SCOUT),
    ],
    ids=["SendMessage", "resume", "teammate"],
)
def test_a_resumed_subagent_and_those_that_it_starts_work_for_the_later_turn(world, message):
    world.load(
        user("u"),
        assistant("a", use("c", "Agent")),
        answer("r", "c", t=5, toolUseResult=IN_SCOUT),
        user("v", t=60),
        user("w", t=62),
    )
    world.load(
        user("task", t=2, **IN_SCOUT),
        assistant("x", parent="task", t=3, **IN_SCOUT),
        message,
        assistant("y", use("d", "Agent"), parent="m", t=63, **IN_SCOUT),
        answer("s", "d", parent="y", t=69, toolUseResult=IN_HELPER, **IN_SCOUT),
        name=AGENT,
    )
    world.load(assistant("z", t=65, **IN_HELPER), name=AGENT.replace("scout", "helper"))
    assert world.rows(TURNS) == [("u", 2), ("v", 2), ("w", 0)]
    assert world.column("SELECT tool_calls FROM turns ORDER BY started_at") == [1, 1, 0]


def test_a_message_from_a_chat_channel_is_a_prompt(world):
    wrapped = '<channel source="chat" user="ada">\n{}\n</channel>'
    from_chat = {"isMeta": True, "origin": {"kind": "channel"}}
    queued = attached("q", "queued_command", t=2, prompt=wrapped.format("and kale"), commandMode="prompt", **from_chat)
    world.load(user("u", wrapped.format("sow leeks"), **from_chat), assistant("a"), queued, assistant("b", t=3))
    assert world.rows("SELECT text, requests FROM turns ORDER BY started_at") == [("sow leeks", 1), ("and kale", 1)]
    assert world.value("SELECT title FROM sessions") == "sow leeks"
    assert "and kale" in world.cli("show", SESSION).stdout
