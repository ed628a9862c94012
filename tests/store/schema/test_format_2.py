"""A database of the second release opens, whole, with what each upkeep command left in it."""

import lzma

import pytest

from tests.store.schema.test_format_1 import ROOT_OF_FIXTURES, without_text_of_retries
from tests.support import upkept
from tests.support.spellings import traces
from tests.support.world import FIXTURES, PUBLIC

# The transcripts are found to be missing, and the prices are those of today.
UNCHANGING = [view for view in PUBLIC if view not in ("files", "prices")]
COLUMNS = "SELECT group_concat(name) FROM pragma_table_info(?) WHERE name != 'missing_since'"
TEAM_STATE = ["SELECT * FROM push_tokens", "SELECT hour FROM usage_hours"]


@pytest.fixture
def sync(world):
    """Put the fixture in place, and return a function that syncs with the settings that it was written with."""
    world.db.write_bytes(lzma.decompress((FIXTURES / "format-2.db.xz").read_bytes()))
    assert world.value("PRAGMA user_version") == 2
    (config := world.folder / "config.toml").write_text(upkept.CONFIG)
    return lambda: world.cli("sync", "--config", config)


def test_every_answer_and_node_id_stays(world, sync):
    columns = {view: names for view in UNCHANGING if (names := world.value(COLUMNS, view))}  # Those of format 2.
    # Format 2 timed the calls that waited for a person too.
    columns["tool_sums"], _ = columns["tool_sums"].split(",timed,")
    columns |= {view: without_text_of_retries(columns[view]) for view in ("nodes", "conversation")}
    before = world.answers(columns)
    assert all(before.values())
    sync()
    assert world.answers(columns) == before
    assert world.json("search", "overloaded_error")
    world.cli("verify")


def test_what_was_erased_is_not_read_again(world, sync):
    world.move_catalog_from(ROOT_OF_FIXTURES)
    for name, data in upkept.FILES.items():
        world.write(name, data)
    world.write(f"elsewhere/{upkept.REDACTED}.jsonl", f'{{"uuid": "later", "note": "{upkept.SECRET}"}}\n'.encode())
    sync()
    assert "later" in world.uuids()
    assert traces(world, upkept.SECRET) == []
    assert world.rows("SELECT * FROM nodes WHERE session_id = ?", upkept.FORGOTTEN) == []


def test_thinned_text_stays_in_the_archive_until_the_setting_goes(world, sync):
    result = "SELECT result FROM tool_calls WHERE session_id = ?"
    sync()
    assert world.value(result, upkept.THINNED) is None
    world.sync()
    assert world.value(result, upkept.THINNED) == "heirloom seeds"


def test_the_team_store_would_know_it_again(world, sync):
    before = list(map(world.rows, TEAM_STATE))
    assert all(before)
    sync()
    assert list(map(world.rows, TEAM_STATE)) == before
