"""A better parser, or a changed setting, reaches the rows that are already stored."""

import shutil

import pytest

from tailer.derive.parse import parser
from tests.support import everything
from tests.support.parsers import older_parser
from tests.support.records import FORK, MAIN, answer, assistant, jsonl, replayed, titled, tokens, use, user
from tests.support.world import catch_up

TOTALS = "SELECT count(*), sum(output_tokens) FROM token_usage"
IDS = "SELECT id, session_id, uuid FROM nodes ORDER BY id"


def long_session(replies=40):
    """Each response is on three lines, so that batches end in the middle of some."""
    for n in range(replies):
        yield user(f"u{n}", t=n)
        for block in range(3):
            yield assistant(f"a{n}-{block}", use(f"c{n}-{block}"), id=f"m{n}", t=n, usage=tokens(5, block + 1))
        yield answer(f"r{n}", f"c{n}-2", t=n)


def test_an_upgrade_gives_what_a_first_sync_would_and_needs_no_transcript(world, small_batches):
    with older_parser():
        everything.grow(world)
    ids = world.rows(IDS)
    assert world.json("search", "beans") == []
    shutil.rmtree(world.root)
    assert "older parser" in world.cli("verify", status=1).stdout
    world.sync()
    assert world.rows(IDS) == ids
    assert world.json("search", "beans") != []
    world.cli("verify")  # Which derives it all afresh, and compares the rows and the index.


def test_at_every_step_each_request_and_call_counts_once_and_a_restart_resumes(world, small_batches):
    with older_parser():
        world.load(*long_session(), titled("custom", "Beans"))
        world.load(*replayed(*long_session(10)), name=FORK)
    steady = [TOTALS, IDS, "SELECT count(*), count(result) FROM tool_calls", "SELECT position, id FROM conversation"]
    steady.append("SELECT session_id, started_at, ended_at, title IS NULL FROM sessions")
    before = [sorted(world.rows(query)) for query in steady]
    left = [world.json("status")["bytes_to_derive"]]
    assert "Updating  0% done" in world.cli("status").stdout
    while left[-1]:
        with world.ingesting() as ingester:
            ingester.step()
        assert [sorted(world.rows(query)) for query in steady] == before
        left.append(world.json("status")["bytes_to_derive"])
    assert len(left) > 10
    assert left == sorted(set(left), reverse=True)
    assert "Updating" not in world.cli("status").stdout
    world.cli("verify")


@pytest.mark.slow
def test_an_append_goes_ahead_of_the_upgrade_of_its_own_file(world, small_batches):
    with older_parser():
        world.load(*long_session())
    with world.ingesting() as ingester:
        ingester.step()
        world.append(MAIN, jsonl(assistant("live", usage=tokens(1, 1000)), titled("custom", "Late")))
        ingester.discovery.notice([str(world.root / MAIN)])
        ingester.step()
        assert "live" in world.uuids()
        assert ingester.bytes_left() > 0
        catch_up(ingester)
    assert (world.rows(TOTALS), world.value("SELECT title FROM sessions")) == ([(41, 1120)], "Late")
    world.cli("verify")


def test_a_fact_that_the_new_parser_no_longer_offers_gives_way_to_an_earlier_one(world, small_batches, monkeypatch):
    with older_parser(), monkeypatch.context() as patch:
        patch.setitem(parser._TITLES, "ai-title", "custom_title")
        world.load(titled("custom", "mine"), *long_session(), titled("ai", "theirs"))
    assert world.value("SELECT custom_title FROM sessions") == "SRIEHT"
    world.sync()
    assert world.rows("SELECT custom_title, ai_title FROM sessions") == [("mine", "theirs")]


@pytest.mark.parametrize("limits", [(5000, 50_000), (50_000, 5000)], ids=["raised", "lowered"])
def test_a_changed_line_limit_applies_to_history(world, small_batches, limits):
    data = jsonl(user("u"), user("long", "x" * 20_000), assistant("a")) + jsonl(user("open", "y" * 9000))[:-5]
    world.write(MAIN, data)
    for limit in limits:
        world.sync(line_limit=limit)
    world.append(MAIN, jsonl(user("open", "y" * 9000))[-5:])
    world.sync(line_limit=limits[-1])
    is_raised = limits[0] < limits[1]
    assert world.uuids() == (["a", "long", "open", "u"] if is_raised else ["a", "u"])
    assert world.value("SELECT count(*) FROM problems") == (0 if is_raised else 2)
    world.cli("verify")


def test_an_upgrade_passes_over_a_damaged_file_until_it_is_mended(world):
    with older_parser():
        world.load(user("u", "beans"))
        world.load(*replayed(user("v", "peas")), name=FORK)
    world.tamper("UPDATE chunks SET data = x'00' WHERE id = 1")
    aside = (world.root / MAIN).rename(world.folder / "aside")
    assert world.sync(backup_dir=False).problems == 1
    assert world.column("SELECT text FROM nodes ORDER BY id") == ["SNAEB", "peas"]
    aside.rename(world.root / MAIN)
    world.cli("sync", "--recheck")
    assert (world.column("SELECT text FROM nodes ORDER BY id"), world.sync().problems) == (["beans", "peas"], 0)
