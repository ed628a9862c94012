"""A database of the first release opens, whole."""

import lzma
from pathlib import Path

import pytest

from tailer.derive import views
from tests.support import everything
from tests.support.records import FORK, MAIN, OTHER, SESSION

FORMAT_1 = Path(__file__).with_name("fixtures") / "format-1.db.xz"


@pytest.fixture
def released(world):
    """What its own views say, before any later code has touched it. Its transcripts are gone."""
    world.db.write_bytes(lzma.decompress(FORMAT_1.read_bytes()))
    assert world.value("PRAGMA user_version") == 1
    return without_files(world.answers())


def without_files(answers):
    """Those differ by when they were found to be missing."""
    return {view: rows for view, rows in answers.items() if view != "files"}


def test_every_answer_is_the_same_before_during_and_after_the_upgrade(world, released, small_batches):
    assert all(released.values())
    with world.ingesting() as ingester:
        assert without_files(world.answers()) == released
        while ingester.has_work:
            ingester.step()
            assert without_files(world.answers()) == released
    assert world.restored(SESSION) | world.restored(OTHER) == everything.FILES | {FORK: everything.REWRITTEN_FORK}
    world.cli("verify")


def test_a_migration_that_dies_leaves_format_1(world, released, monkeypatch):
    monkeypatch.setattr(views, "create", lambda db: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.sync()
    assert (world.value("PRAGMA user_version"), without_files(world.answers())) == (1, released)


def test_reports_read_it_without_changing_it(world, released):
    before = world.db.read_bytes()
    assert sum(row["requests"] for row in world.json("usage")) == len(released["token_usage"])
    assert "`tailer sync` or `tailer run` upgrades it" in world.cli("show", "Hose").stderr
    world.cli("backup", world.folder / "copy.db")
    assert world.db.read_bytes() == before


def test_a_view_of_the_users_own_survives(world, released):
    world.tamper("CREATE VIEW mine AS SELECT count(*) FROM tool_calls JOIN token_usage USING (session_id)")
    before = world.value("SELECT * FROM mine")
    world.sync()
    assert world.value("SELECT * FROM mine") == before


def test_new_ids_follow_the_old(world, released):
    last = world.value("SELECT max(id) FROM nodes")
    world.write(MAIN, b'{"uuid": "new"}\n')
    world.sync()
    assert world.value("SELECT id FROM nodes WHERE uuid = 'new'") > last


def test_forget_works_before_anything_was_derived_again(world, released):
    assert "older format" not in world.cli("forget", SESSION, "--yes").stderr
    for _ in "before", "after":
        for view in "nodes", "token_usage", "tool_calls", "sessions":
            assert world.column(f"SELECT DISTINCT session_id FROM {view}") == [OTHER]
        world.sync()
    world.cli("verify")


def test_the_rows_of_a_damaged_file_are_carried_over(world, released):
    world.tamper("UPDATE chunks SET data = x'00' WHERE version_id = 1")
    for upkeep in world.sync, world.rebuild:
        upkeep()
        assert without_files(world.answers()) | {"problems": None} == released | {"problems": None}


def test_rebuild_upgrades_one_with_a_damaged_page(world, released):
    world.zero_page(world.root_page("requests"))
    assert "run `tailer rebuild`" in world.cli("sync", status=1).stderr
    world.cli("rebuild")
    assert without_files(world.answers()) == released
