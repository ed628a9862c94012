"""A search lists what was said once, and never its own traces."""

from tests.support.records import assistant, queued, tool, user


def kinds(world, word):
    return [hit["kind"] for hit in world.json("search", word)]


def test_a_queued_message_is_found_once_whether_or_not_it_was_delivered(world):
    notification = "<task-notification>chard</task-notification>"
    world.load(
        user("u"), queued("sow leeks", 1), queued([{"type": "text", "text": "sow kale"}], 2), queued(notification)
    )
    world.load(user("v", "sow leeks", t=3))
    assert [kinds(world, word) for word in ("leeks", "kale", "chard")] == [["prompt"], ["prompt"], []]
    assert world.value("SELECT count(*) FROM turns") == 2
    world.load(user("w", "never sow kale here", t=4))
    assert len(world.json("search", "kale", "--kind", "prompt")) == 2


def test_only_our_own_mcp_calls_are_left_out(world):
    world.load(user("u", "where are the leeks"), assistant("a"))
    for name in "mcp__tailer__search", "mcp__retailer__search":
        world.load(*tool(name, name, output="leeks", arguments={"text": "leeks"}))
    uuids = {hit["uuid"] for hit in world.json("search", "leeks")}
    assert uuids == {"u", "mcp__retailer__search-call", "mcp__retailer__search-result"}
