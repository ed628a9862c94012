"""The database is deleted, moved or replaced under a writer whose WAL is not empty."""

import shutil
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from tailer.store.guard import Replaced
from tests.support.records import MAIN, jsonl, user
from tests.support.world import catch_up

MANY = [user(f"p{n}", f"word{n} " * 50) for n in range(300)]


@contextmanager
def under_a_writer(world):
    """The block changes the file, and the writer has to refuse its next write."""
    world.load(user("u"))
    world.cli("backup", world.folder / "backup.db")
    world.append(MAIN, jsonl(*MANY))
    with world.ingesting() as ingester:
        catch_up(ingester)
        assert world.wal.stat().st_size
        yield
        world.append(MAIN, jsonl(user("late")))
        ingester.sweep()
        with pytest.raises(Replaced):
            ingester.step()


@pytest.mark.parametrize("put", [shutil.move, shutil.copyfile], ids=["mv", "cp"])
def test_a_backup_put_in_its_place_is_left_untouched(world, put):
    with under_a_writer(world):
        backup = (world.folder / "backup.db").read_bytes()
        put(world.folder / "backup.db", world.db)
    assert (world.db.read_bytes() == backup, world.wal.exists()) == (True, False)
    world.sync()
    assert len(world.uuids()) == 302
    world.cli("verify")


def test_a_file_that_was_moved_gets_its_last_commits(world):
    with under_a_writer(world):
        world.db = world.db.rename(world.folder / "moved.db")
    assert (len(world.uuids()), world.wal.exists()) == (301, False)
    world.cli("verify")


def test_a_wal_that_a_reader_holds_is_set_aside_for_the_moved_file(world, monkeypatch):
    monkeypatch.setattr("tailer.store.writer.CHECKPOINT_TRIES", 1)
    with ExitStack() as clients, under_a_writer(world):
        clients.enter_context(closing(world.connect())).executescript("BEGIN; SELECT * FROM nodes")
        world.db = world.db.rename(world.folder / "moved.db")
    assert not world.wal.exists()
    (world.folder / "store.db-wal.old").rename(world.folder / "moved.db-wal")
    assert len(world.uuids()) == 301


def test_a_deleted_file_leaves_no_wal_behind(world):
    with under_a_writer(world):
        world.db.unlink()
    assert not world.wal.exists()


@pytest.mark.parametrize("meddling", ["touch", "checkpoint", "delete the WAL"])
def test_lesser_meddling_loses_no_commit(world, meddling):
    with under_a_writer(world):
        if meddling == "touch":
            world.db.touch()
        elif meddling == "checkpoint":
            with closing(sqlite3.connect(world.db)) as client:
                client.execute("PRAGMA wal_checkpoint").fetchall()
        else:
            world.wal.unlink()
    assert len(world.uuids()) == 301
    world.cli("verify")
