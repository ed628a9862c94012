"""A database of the third release opens, whole. Each of its forgets counts as one by name, and can be undone."""

import lzma

import pytest

from tailer.store import lock
from tests.store.schema.test_format_1 import ROOT_OF_FIXTURES
from tests.store.schema.test_format_2 import COLUMNS, TEAM_STATE, UNCHANGING
from tests.support import upkept
from tests.support.records import FOLDER, assistant, jsonl
from tests.support.spellings import traces
from tests.support.world import FIXTURES, contents

GOATS = "SELECT uuid FROM nodes WHERE uuid IN ('g1', 'g2', 'g3', 'g4') ORDER BY 1"


@pytest.fixture
def cli(world):
    """Put the fixture in place, and return a function that runs a command with the settings that wrote it."""
    world.db.write_bytes(lzma.decompress((FIXTURES / "format-3.db.xz").read_bytes()))
    assert world.value("PRAGMA user_version") == 3
    (config := world.folder / "config.toml").write_text(upkept.CONFIG)
    return lambda *arguments, **options: world.cli(*arguments, "--config", config, **options)


def restored(world, session):
    world.cli("restore", session, "--claude-dir", world.folder / session)
    return {name.removeprefix("projects/"): data for name, data in contents(world.folder / session).items()}


def written_for(*words):
    files = upkept.FILES_SINCE_FORMAT_3.items()
    return {name.removeprefix("../"): data for name, data in files if any(word in name for word in words)}


@pytest.mark.parametrize("is_damaged", [False, True])
def test_every_answer_node_id_and_file_stays(world, cli, is_damaged):
    columns = {view: world.value(COLUMNS, view) for view in UNCHANGING if view != "activity"}
    before = world.answers(columns), world.rows(TEAM_STATE[0])
    assert all(before[0].values())
    if is_damaged:
        world.zero_page(world.root_page("requests"))
    cli("rebuild" if is_damaged else "sync")
    assert (world.answers(columns), world.rows(TEAM_STATE[0])) == before
    assert restored(world, upkept.PLANNED) == written_for(upkept.PLANNED, "calm-pond")
    cli("verify")


def test_what_was_forgotten_stays_out_until_it_is_let_in(world, cli):
    world.move_catalog_from(ROOT_OF_FIXTURES)
    for name, data in (upkept.FILES | upkept.FILES_SINCE_FORMAT_3).items():
        world.write(name, data)
    cli("sync")
    assert (traces(world, "Sell the goat"), traces(world, "Sell it"), traces(world, upkept.SECRET)) == ([], [], [])
    status = world.json("status")
    assert (status["forgotten_sessions"], status["forgotten_on_disk"], status["bytes_behind"]) == (1, 1, 0)

    world.tamper("INSERT INTO forgotten (identifier, purged) VALUES ('another-session', 1)")
    cli("forget", "--undo", upkept.FORGOTTEN[:8])
    cli("sync")
    assert restored(world, upkept.FORGOTTEN) == written_for(upkept.FORGOTTEN, "goat")
    world.append(f"{FOLDER}/{upkept.FORGOTTEN}.jsonl", jsonl(assistant("g4", sessionId=upkept.FORGOTTEN)))
    cli("sync")
    cli("forget", upkept.IMPORTED, "--keep-copies", "--yes")  # The old names of files must not cost it one now.
    assert world.column(GOATS) == ["g1", "g2", "g3", "g4"]
    assert world.value("SELECT count(*) FROM catalog WHERE agent_id = 'goat'") == 2


def test_a_file_that_its_stopped_import_never_read_has_no_age(world, cli):
    cli("forget", "--older-than", 0, "--yes")
    assert world.column("SELECT session_id FROM files") == [upkept.NOT_YET_IMPORTED]


@pytest.mark.parametrize("arguments", [("forget", upkept.PLANNED), ("forget", "--undo"), ("redact",)])
def test_a_command_that_would_ask_first_does_not_upgrade(world, cli, arguments):
    assert "older format" in cli(*arguments, input="a-long-enough-string\n", status=1).stderr
    assert world.value("PRAGMA user_version") == 3


def test_an_upgrade_beside_the_older_daemon_says_that_it_will_stop(world, cli, monkeypatch):
    monkeypatch.setattr(lock, "daemon", lambda path: lock.Holder(1, "run"))
    assert "(pid 1) is of the older version, and will stop" in cli("sync").stderr
