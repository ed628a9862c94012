"""A database of the first release opens, whole."""

import lzma

import pytest

from tests.support import everything, newer
from tests.support.records import FORK, MAIN, OTHER, SESSION
from tests.support.spellings import traces
from tests.support.world import FIXTURES, PUBLIC, World

ROOT_OF_FIXTURES = "/home/ada/.claude/projects"


def without_text_of_retries(columns):
    """The releases gave a retried API error no text."""
    return columns.replace(",text,", ",CASE WHEN subtype IS NOT 'api_error' THEN text END,")


class Released:
    """What a fixture's own views say, before any later code has touched it."""

    def __init__(self, world, fixture):
        world.db.write_bytes(lzma.decompress((FIXTURES / fixture).read_bytes()))
        assert world.value("PRAGMA user_version") == 1
        columns = {view: world.value("SELECT group_concat(name) FROM pragma_table_info(?)", view) for view in PUBLIC}
        # Files differ by when they were found to be missing, and prices are those of today.
        self._columns = {view: names for view, names in columns.items() if names and view not in ("files", "prices")}
        self._columns |= {view: without_text_of_retries(columns[view]) for view in ("nodes", "conversation")}
        self._world = world
        self.answers = self.now()
        self.prices = self.prices_now()

    def now(self):
        """The columns that the release had."""
        return self._world.answers(self._columns)

    def prices_now(self):
        query = "SELECT model, input, output, cache_write_5m, cache_write_1h, cache_read, web_search, speed FROM prices"
        return set(self._world.rows(query))


@pytest.fixture
def released(world):
    """Its transcripts are gone."""
    return Released(world, "format-1.db.xz")


def test_every_answer_is_the_same_before_during_and_after_the_upgrade(world, released, small_batches):
    assert all(released.answers.values())
    with world.ingesting() as ingester:
        assert released.now() == released.answers
        while ingester.has_work:
            ingester.step()
            assert released.now() == released.answers
    assert released.prices <= released.prices_now()
    assert world.restored(SESSION) | world.restored(OTHER) == everything.FILES | {FORK: everything.REWRITTEN_FORK}
    world.cli("verify")


def test_what_the_release_skipped_or_misread_is_right_after_the_next_sync(world, tmp_path):
    Released(world, "format-1-newer.db.xz")
    world.move_catalog_from(ROOT_OF_FIXTURES)
    spent = "SELECT session_id, purpose, input_tokens, cost_usd > 0 FROM token_usage ORDER BY 3"
    for name, data in newer.FILES.items():
        world.write(name, data)
    world.sync()
    assert world.rows(spent) == [
        (newer.PARENT, "turn", 20, True),
        (newer.PARENT, "compact", 60, True),
        (newer.CHILD, "turn", 400, True),
        (newer.PARENT, "refused", 500, True),
        (newer.PARENT, "compact", 700, True),
        (newer.PARENT, "turn", 1000, True),
    ]
    assert world.restored(newer.PARENT) | world.restored(newer.CHILD) == newer.FILES
    fresh = World(tmp_path / "fresh")
    newer.grow(fresh)
    without_paths = dict.fromkeys(set(PUBLIC) - {"files", "nodes", "conversation"}, "*") | {"nodes": "uuid, kind, text"}
    assert world.answers(without_paths) == fresh.answers(without_paths)
    world.cli("verify")


def test_a_migration_that_dies_leaves_format_1(world, released, monkeypatch):
    monkeypatch.setattr("tailer.derive.write.refresh_all", lambda db: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.sync()
    assert (world.value("PRAGMA user_version"), released.now()) == (1, released.answers)


def test_a_report_says_how_to_upgrade_it_and_changes_nothing(world, released):
    before = world.db.read_bytes()
    for command in ["usage"], ["show", "Hose"], ["verify"], ["restore", "--all", "--to", world.folder / "out"]:
        assert "`tailer sync` or a restart of the daemon upgrades it" in world.cli(*command, status=1).stderr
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
    assert "older format" not in world.cli("forget", SESSION, "--keep-copies", "--yes").stderr
    for _ in "before", "after":
        for view in "nodes", "token_usage", "tool_calls", "sessions":
            assert world.column(f"SELECT DISTINCT session_id FROM {view}") == [OTHER]
        world.sync()
    world.cli("verify")


def test_the_rows_of_a_damaged_file_are_carried_over(world, released):
    world.tamper("UPDATE chunks SET data = x'00' WHERE version_id = 1")
    for upkeep in world.sync, world.rebuild:
        upkeep()
        assert released.now() | {"problems": None} == released.answers | {"problems": None}


def test_rebuild_upgrades_one_with_a_damaged_page(world, released):
    world.zero_page(world.root_page("requests"))
    assert "run `tailer rebuild`" in world.cli("sync", status=1).stderr
    world.cli("rebuild")
    assert released.now() == released.answers


def test_a_string_is_redacted_from_it_before_any_sync(world, released):
    assert "records" in traces(world, "a blocked hose")
    world.cli("redact", "--yes", input="a blocked hose")
    assert traces(world, "a blocked hose") == []
    assert released.now()["token_usage"] == released.answers["token_usage"]
    world.sync()
    world.cli("verify")


def test_it_is_thinned_as_it_is_upgraded(world, released):
    world.sync(tool_text_days=1)
    assert set(world.rows("SELECT input, result FROM tool_calls")) == {(None, None)}
    world.sync()
    assert released.now() == released.answers


def test_the_upgrade_leaves_no_free_pages(world, released):
    world.tamper("CREATE TABLE ballast AS SELECT zeroblob(4000000); DROP TABLE ballast")  # As large tables would leave.
    world.sync()
    assert world.value("SELECT * FROM pragma_freelist_count") == 0
