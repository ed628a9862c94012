import os
import random
import sqlite3

import pytest

from tailer.derive import reparse
from tailer.upkeep import purge
from tests.support import everything, newer, workday
from tests.support.records import (
    AGENT,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    answer,
    assistant,
    encode,
    jsonl,
    minutes_ago,
    replayed,
    text,
    tool,
    use,
    user,
)
from tests.support.world import catch_up, until

DAY = 24 * 60
TOOL_TEXT = "SELECT input, result FROM tool_calls ORDER BY session_id, tool_use_id"
WHOLE, THIN = ('{"command":"make"}', "forty quinces"), (None, None)


def work(days_ago, name="t", **fields):
    lines = tool(name, output="forty quinces", arguments={"command": "make"}, t=minutes_ago(days_ago * DAY))
    return [line | fields for line in lines]


def bulky_work():
    words = random.Random(0)
    return [line for n in range(60) for line in tool(f"t{n}", output=words.randbytes(10_000).hex(" ", 4))]


def found(world, word):
    return sorted(hit["uuid"] for hit in world.json("search", word))


def test_only_tool_text_goes_and_removing_the_key_brings_it_back(world):
    everything.grow(world)
    workday.grow(world)
    for name, data in newer.FILES.items():
        world.write(name, data)
    world.sync()
    before = world.answers()
    sessions = world.column("SELECT session_id FROM sessions")

    def documents():
        return [(world.json("show", each), world.cli("export", each).stdout, world.restored(each)) for each in sessions]

    documents_before = documents()
    world.sync(tool_text_days=0)
    thin = world.answers()
    assert {view for view in before if thin[view] != before[view]} == {"nodes", "conversation", "tool_calls"}
    assert set(world.rows(TOOL_TEXT)) == {THIN}
    assert [row[:5] + row[7:] for row in thin["tool_calls"]] == [row[:5] + row[7:] for row in before["tool_calls"]]
    assert {old[7] for old, new in zip(before["nodes"], thin["nodes"], strict=True) if old != new} <= {
        *("tool_call", "tool_result", "reply")
    }
    assert documents() == documents_before
    world.cli("verify")
    world.sync()
    assert world.answers() == before


def test_what_was_said_beside_a_tool_stays_and_each_block_of_a_line_is_found_again(world):
    results = [answer("", call, f"output {call}")["message"]["content"][0] for call in "cd"]
    calls = assistant("a", "let me look", use("c", command="first"), use("d", command="second"))
    world.write(MAIN, b"\xef\xbb\xbf" + encode(calls) + encode(user("r", [*results, text("and hurry")])))
    world.sync()
    shown = world.json("show", SESSION)
    world.sync(tool_text_days=1)
    assert world.column("SELECT text FROM nodes ORDER BY id") == ["let me look", "and hurry"]
    assert (found(world, "first"), found(world, "output"), found(world, "hurry")) == ([], [], ["r"])
    assert world.json("show", SESSION) == shown
    assert [call["result"] for call in shown["turns"][0]["tool_calls"]] == ["output c", "output d"]


def test_a_session_is_thinned_by_its_last_line_in_any_file_and_not_by_a_files_age(world):
    world.write(MAIN, jsonl(*work(200)))
    os.utime(world.write(FORK, jsonl(*work(80, "u", sessionId=OTHER))), (0, 0))
    world.sync(tool_text_days=90)
    assert (world.rows(TOOL_TEXT), found(world, "quinces")) == ([THIN, WHOLE], ["u-result"])
    assert world.json("status")["thinned_sessions"] == 1
    world.sync(tool_text_days=70)
    assert world.rows(TOOL_TEXT) == [THIN, THIN]
    world.write(AGENT, jsonl(user("d", agentId="scout", t=minutes_ago(1))))
    world.sync(tool_text_days=70)
    assert world.rows(TOOL_TEXT) == [WHOLE, THIN]
    world.sync(tool_text_days=10**11)
    assert world.rows(TOOL_TEXT) == [WHOLE, WHOLE]


def test_a_session_that_wakes_gets_its_text_back_without_a_rescan(world):
    world.write(MAIN, jsonl(*work(200)))
    with world.ingesting(tool_text_days=90) as ingester:
        catch_up(ingester)
        assert world.rows(TOOL_TEXT) == [THIN]
        world.append(MAIN, jsonl(*work(0, "u")))
        ingester.discovery.notice([str(world.root / MAIN)])
        catch_up(ingester)
    assert world.rows(TOOL_TEXT) == [WHOLE, WHOLE]


def test_a_backfill_derives_an_old_file_only_once(world, monkeypatch):
    os.utime(world.write(MAIN, jsonl(*work(200))), (0, 0))
    monkeypatch.setattr(reparse, "store_batch", lambda *_: pytest.fail("derived again"))
    world.sync(tool_text_days=90)
    assert world.rows(TOOL_TEXT) == [THIN]


@pytest.mark.parametrize(("first", "then"), [(None, 1), (1, None)], ids=["thinning", "undoing"])
def test_show_is_whole_at_every_step(world, small_batches, first, then):
    world.write(MAIN, jsonl(*(line for n in range(12) for line in work(9, f"t{n}"))))
    world.sync(tool_text_days=first)
    shown, mixtures = world.json("show", SESSION), set()
    with world.ingesting(tool_text_days=then) as ingester:
        while ingester.has_work:
            ingester.step()
            mixtures.add(len(set(world.rows(TOOL_TEXT))))
            assert world.json("show", SESSION) == shown
    assert max(mixtures) > 1


def test_rebuild_follows_the_key(world):
    world.load(*work(200))
    world.rebuild(tool_text_days=90)
    assert world.rows(TOOL_TEXT) == [THIN]
    world.rebuild()
    assert world.rows(TOOL_TEXT) == [WHOLE]


def test_rows_whose_archive_is_damaged_are_not_thinned(world):
    world.load(*work(200))
    (world.root / MAIN).unlink()
    world.tamper("UPDATE chunks SET data = x'00'")
    world.sync(tool_text_days=90)
    assert world.rows(TOOL_TEXT) == [WHOLE]


def test_thinned_text_that_is_damaged_is_said_to_be_missing(world):
    world.write(MAIN, jsonl(user("u"), *work(200)))
    world.sync(tool_text_days=90)
    world.tamper("UPDATE chunks SET data = x'00'")
    result = world.cli("export", SESSION)
    assert "plant the beans" in result.stdout and "some tool text is missing" in result.stderr


def test_the_space_goes_back_to_the_disk_and_status_says_what_takes_it(world):
    world.load(*bulky_work())
    before = world.json("status")
    assert sum(before["space_bytes"].values()) == before["size_bytes"] == world.db.stat().st_size
    assert before["space_bytes"]["tool_text"] == 60 * (22_499 + 2 * len("{}"))
    assert before["space_bytes"]["archive"] == world.value("SELECT sum(length(data)) FROM chunks")
    assert ", tool text 1.4 MB, " in world.cli("status").stdout
    world.sync(tool_text_days=1)
    after = world.json("status")
    assert (after["space_bytes"]["tool_text"], after["space_bytes"]["free"]) == (0, 0)
    freed = before["space_bytes"]["tool_text"] + before["space_bytes"]["search_index"]
    assert after["size_bytes"] <= before["size_bytes"] - 0.95 * freed


def test_with_no_room_to_shrink_it_sync_goes_on_and_the_next_one_does_it(world, monkeypatch, caplog):
    def no_room(*_):
        raise sqlite3.OperationalError("database or disk is full")

    world.load(*bulky_work())
    size = world.db.stat().st_size
    with monkeypatch.context() as full_disk:
        full_disk.setattr(purge, "copy_into", no_room)
        world.sync(tool_text_days=1)
    assert "stays in the file for now" in caplog.text and world.db.stat().st_size >= size
    world.sync(tool_text_days=1)
    assert world.db.stat().st_size < 0.6 * size


async def test_the_daemon_thins_and_shrinks_and_goes_on(world, spawn):
    world.load(*bulky_work())
    size = world.db.stat().st_size
    (config := world.folder / "config.toml").write_text("tool_text_days = 30")
    spawn("run", "--config", config)
    await until(lambda: world.db.stat().st_size < 0.6 * size)
    world.write(FORK, jsonl(*replayed(*work(0))))
    await until(lambda: WHOLE in world.rows(TOOL_TEXT))
    world.cli("verify")
