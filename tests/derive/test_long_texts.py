"""A long text is stored once, and reads as any other does."""

import pytest

from tailer.derive.parse.parser import SHORTEST_LONG_TEXT as SHORTEST
from tests.support.machines import without_folder
from tests.support.records import (
    FORK,
    MAIN,
    OTHER,
    SESSION,
    assistant,
    compaction,
    jsonl,
    minutes_ago,
    replayed,
    tool,
    user,
)

LONG = "quince 収穫の季節 +++ " + "plum " * SHORTEST
STORED = "SELECT text FROM long_texts"


def found(world, words):
    return sorted(hit["uuid"] for hit in world.json("search", words))


@pytest.mark.parametrize("length", [SHORTEST - 1, SHORTEST, 3 * SHORTEST])
def test_every_view_and_search_has_it_on_either_side_of_the_limit(world, length):
    text = LONG[:length].rstrip().ljust(length, "m")
    summary = user("s", text, parent="k", isCompactSummary=True)
    world.load(user("u", text), *tool("t", output=text), assistant("a", text), compaction("k", "a"), summary)
    session_files = ["a", "s", "t-result", "u"]
    for view in "nodes", "conversation":
        assert world.column(f"SELECT uuid FROM {view} WHERE text = ? ORDER BY uuid", text) == session_files
    for column, view in ("text", "turns"), ("result", "tool_calls"), ("summary", "compact_boundaries"):
        assert world.column(f"SELECT {column} FROM {view}") == [text]
    assert world.column("SELECT text FROM nodes_fts('quince')") == [text] * 4
    assert found(world, "quince") == found(world, "季節") == found(world, "+++") == session_files
    assert [call["result"] for node in world.json("show", SESSION)["turns"] for call in node["tool_calls"]] == [text]
    assert world.column(STORED) == [text] * (length >= SHORTEST)
    world.cli("verify")


def test_it_goes_with_the_last_session_that_has_it(world):
    world.write(FORK, jsonl(*replayed(user("f", LONG))))
    world.load(user("u", LONG))
    world.cli("forget", SESSION, "--yes")
    assert (world.column(STORED), found(world, "quince")) == ([LONG], ["f"])
    world.cli("forget", OTHER, "--yes")
    assert b"quince" not in world.stored_bytes()


def test_a_later_copy_of_a_node_leaves_no_text_behind(world):
    world.load(user("u", LONG), user("u", "pear " + LONG))
    assert world.column(STORED) == [LONG]


def test_thinning_takes_it_unless_something_said_has_it_too(world):
    old = minutes_ago(10**5)
    world.load(user("u", LONG, t=old), *tool("t", output=LONG, t=old), *tool("v", output="pear " + LONG, t=old))
    world.sync(tool_text_days=1)
    assert (world.column(STORED), found(world, "quince")) == ([LONG], ["u"])
    assert "pear quince" in world.cli("export", SESSION).stdout
    world.cli("verify")


def test_a_redaction_reaches_it(world):
    key = "sk-live-0123456789abcdef"
    world.load(user("u", LONG + key), assistant("a", LONG + key))
    world.cli("redact", "--yes", input=key)
    assert key.encode() not in world.stored_bytes()
    assert (len(world.column(STORED)), found(world, "quince")) == (1, ["a", "u"])


def test_a_rebuild_keeps_it_where_the_archive_is_damaged(world):
    world.load(user("u", LONG))
    without_folder(world)
    (world.root / MAIN).unlink()
    world.tamper("UPDATE chunks SET data = x'00'")
    world.cli("rebuild", status=1)
    assert (world.column("SELECT text FROM nodes"), found(world, "季節")) == ([LONG], ["u"])


def test_status_counts_it_once(world):
    world.load(*tool("t", output=LONG), *tool("v", output=LONG))
    assert world.json("status")["space_bytes"]["tool_text"] == len(LONG.encode()) + 2 * 2 * len("{}")
