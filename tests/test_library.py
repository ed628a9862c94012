import json
import sqlite3
import subprocess
from contextlib import closing
from itertools import islice

import pytest

import tailer
from tailer.live import poller
from tests.support.records import MAIN, assistant, jsonl, use, user


def test_connect_finds_the_database_as_the_commands_do_and_cannot_write(world, monkeypatch):
    world.load(user("u"))
    (config := world.folder / "config.toml").write_text("db = 'store.db'")
    for name, value in ("TAILER_DB", world.db), ("TAILER_CONFIG", config):
        with monkeypatch.context() as patch:
            patch.setenv(name, str(value))
            with closing(tailer.connect()) as db:
                assert db.execute("SELECT uuid FROM nodes").fetchall() == [("u",)]
                with pytest.raises(sqlite3.OperationalError, match="readonly"):
                    db.execute("CREATE TABLE mine (a)")


def test_an_open_connection_sees_later_lines(world):
    world.load(user("u"))
    with closing(tailer.connect(world.db)) as db:
        world.append(MAIN, jsonl(assistant("a")))
        world.sync()
        assert db.execute("SELECT count(*) FROM nodes").fetchone() == (2,)


@pytest.mark.parametrize("function", ["connect", "follow"])
def test_a_missing_or_older_database_is_refused_at_the_call(world, function):
    with pytest.raises(tailer.TailerError, match="no database at"):
        getattr(tailer, function)(path=world.db)
    assert not world.db.exists()
    world.sync()
    world.tamper("PRAGMA user_version = 3")
    with pytest.raises(tailer.TailerError, match="older format"):
        getattr(tailer, function)(path=world.db)


def test_follow_begins_at_its_call_or_after_an_id(world):
    world.load(user("u"))
    events = tailer.follow(path=world.db)
    world.append(MAIN, jsonl(assistant("a"), user("v")))
    world.sync()
    first = next(events)
    assert (first["uuid"], next(tailer.follow(first["id"], path=world.db))["uuid"]) == ("a", "v")
    with pytest.raises(tailer.TailerError, match="whose last id is 3"):
        tailer.follow(4, path=world.db)
    with pytest.raises(ValueError, match="id of a node"):
        tailer.follow("1", path=world.db)


def test_follow_gives_what_tail_prints(world, spawn):
    world.load(user("u"), assistant("a", use("c", "Bash", command="ls")))
    with spawn("tail", "--json", "--after", "0", stdout=subprocess.PIPE).stdout as printed:
        assert list(islice(tailer.follow(0, path=world.db), 2)) == list(map(json.loads, islice(printed, 2)))


def test_an_upgrade_ends_follow_and_does_not_restart_the_program(world, monkeypatch):
    world.load(user("u"))
    events = tailer.follow(path=world.db)
    world.tamper("PRAGMA user_version = 99")
    monkeypatch.setattr(poller, "_signature_of_installation", set)
    with pytest.raises(tailer.TailerError, match="was upgraded"):
        next(events)
