"""Equal bytes are stored once, and each file still behaves as if it had its own."""

import random

import pytest

from tailer.ingest import backlog
from tests.support.records import FORK, MAIN, OTHER, SESSION, jsonl, user
from tests.support.spellings import traces

KEY = "made-up-key-number-0"
TEXT = f"{KEY} {random.Random(0).randbytes(100_000).hex()}\n".encode()


def checkpoint(session, number):
    return f"../file-history/{session}/0a1b2c3d4e5f6a7b@v{number}"


def archive_bytes(world):
    return world.value("SELECT sum(length(data)) FROM chunks")


def checkpoints(world, session):
    folder = world.folder / f"restored-{random.random()}"
    world.cli("restore", session, "--claude-dir", folder)
    return [path.read_bytes() for path in folder.glob(f"file-history/{session}/*")]


@pytest.fixture
def equal(world, monkeypatch):
    """Two sessions, each with three equal checkpoints of several chunks."""
    monkeypatch.setattr(backlog, "SMALL_BATCH", 70_000)
    monkeypatch.setattr(backlog, "BATCH", 250_000)
    world.write(MAIN, jsonl(user("u")))
    world.write(FORK, jsonl(user("o", sessionId=OTHER)))
    for session in SESSION, OTHER:
        for number in 1, 2, 3:
            world.write(checkpoint(session, number), TEXT)
    world.sync()
    return world


def test_equal_files_are_stored_once(equal):
    assert archive_bytes(equal) < 0.6 * len(TEXT)
    assert checkpoints(equal, SESSION) == checkpoints(equal, OTHER) == [TEXT] * 3
    equal.cli("verify")


@pytest.mark.parametrize(("first", "second"), [(SESSION, OTHER), (OTHER, SESSION)])
def test_they_stay_until_the_last_session_that_has_them_is_forgotten(equal, first, second):
    equal.cli("forget", first, "--yes")
    assert checkpoints(equal, second) == [TEXT] * 3
    equal.cli("verify")
    equal.cli("forget", second, "--yes")
    assert (archive_bytes(equal), traces(equal, KEY)) == (None, [])


def test_a_redaction_reaches_each_of_them(equal):
    equal.cli("redact", "--yes", input=KEY)
    assert traces(equal, KEY) == []
    assert len(equal.json("search", "--archive", "*" * len(KEY))) == 6
    assert archive_bytes(equal) < 0.6 * len(TEXT)
    equal.cli("verify")


def test_one_that_grows_leaves_the_others_as_they_are(world):
    for name in MAIN, FORK:
        world.write(name, jsonl(user("u")))
    world.sync()
    for name in MAIN, FORK:
        world.append(name, jsonl(user(name)))
        world.sync()
        world.cli("verify")


@pytest.mark.parametrize("damage", ["UPDATE chunks SET data = x'00'", "DELETE FROM chunks"])
def test_damage_to_the_stored_bytes_is_repaired_for_all(equal, damage):
    equal.tamper(f"{damage} WHERE length(data) > 10000 AND start = 0")
    assert equal.cli("verify", status=1).stdout.count("is damaged") == 6
    equal.cli("sync", "--recheck")
    equal.cli("verify")
    assert checkpoints(equal, SESSION) == [TEXT] * 3
    assert archive_bytes(equal) < 0.6 * len(TEXT)


def test_they_can_be_imported_and_rebuilt(equal):
    equal.cli("backup", copy := equal.folder / "copy.db")
    equal.db, equal.root = equal.folder / "new.db", equal.folder / "empty"
    equal.cli("import", copy)
    equal.cli("rebuild")
    assert checkpoints(equal, OTHER) == [TEXT] * 3
    assert archive_bytes(equal) < 0.6 * len(TEXT)


def zero_a_page_of_the_data(world):
    data = world.value("SELECT data FROM chunks ORDER BY length(data) DESC LIMIT 1")
    stored = world.db.read_bytes()
    offset = max(stored.find(data[start : start + 40]) for start in (20_000, 20_100))  # One may span two pages.
    world.zero_page(offset // world.value("PRAGMA page_size") + 1)


def test_a_rebuild_repairs_a_damaged_page_of_theirs_and_keeps_the_database(equal):
    equal.tamper("CREATE TABLE mine AS SELECT 7")
    zero_a_page_of_the_data(equal)
    equal.cli("rebuild")
    equal.cli("verify")
    assert (equal.value("SELECT * FROM mine"), checkpoints(equal, OTHER)) == (7, [TEXT] * 3)


def test_a_new_equal_file_is_stored_whole_if_the_old_bytes_are_on_a_damaged_page(equal):
    zero_a_page_of_the_data(equal)
    equal.write(checkpoint(OTHER, 4), TEXT)
    equal.sync()
    assert checkpoints(equal, OTHER).count(TEXT) == 4


def test_a_repetition_with_a_damaged_digest_is_repaired(equal):
    equal.tamper("UPDATE chunks SET digest = x'00' WHERE id = (SELECT max(id) FROM chunks WHERE length(data) = 0)")
    equal.cli("sync", "--recheck")
    equal.cli("verify")
