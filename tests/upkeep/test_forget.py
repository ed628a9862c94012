import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tailer.derive import reparse
from tailer.upkeep import purge
from tests.support import garden
from tests.support.records import AGENT, CWD, FOLDER, FORK, MAIN, OTHER, SESSION, assistant, jsonl, replayed, user

U, A, B = user("u"), assistant("a"), assistant("b")
SECRET = "xyzzyplugh"
NOW = datetime.now(UTC).isoformat()


def test_forget_leaves_no_trace_and_a_fork_takes_over_what_it_shares(world):
    world.write(f"{FOLDER}/{SESSION}/tool-results/{SECRET}.txt", b"large")
    world.write(f"{FOLDER}/agent-flat.jsonl", jsonl(user("f", SECRET, agentId="flat")))
    world.load(A, user("u", SECRET), B)
    world.load(*replayed(A), name=FORK)
    assert SECRET.encode() in world.stored_bytes()
    with closing(sqlite3.connect(world.db)) as client:  # An idle client keeps the WAL from being deleted.
        client.execute("SELECT 1 FROM nodes").fetchall()
        assert f"Session {OTHER} still holds copies" in world.cli("forget", SESSION, "--yes").stdout
        assert SECRET.encode() not in world.stored_bytes()
    assert world.rows("SELECT message_id, session_id FROM token_usage") == [("msg-a", OTHER)]
    assert world.value("SELECT count(*) FROM chunks") == 1

    world.append(MAIN, jsonl(user("later")))
    world.write(f"-moved/{SESSION}.jsonl", jsonl(U))
    world.write(AGENT, jsonl(U))
    world.rebuild()
    assert (world.sync().bytes_read, world.uuids(), world.json("status")["bytes_behind"]) == (0, ["a"], 0)


@pytest.mark.slow
def test_a_forget_that_a_reader_holds_up_is_finished_by_the_next_writer(world):
    world.load(user("u", SECRET))
    with closing(sqlite3.connect(world.db)) as client:
        client.executescript("BEGIN; SELECT * FROM nodes")
        assert "open read" in world.cli("forget", SESSION, "--yes", status=1).stderr
        client.rollback()
        world.sync()
        assert SECRET.encode() not in world.stored_bytes()


@pytest.mark.parametrize(
    ("conditions", "left"),
    [
        (["--project", CWD], ["new", "old"]),
        (["--project", "shed"], [SESSION, "empty"]),
        (["--older-than", "30"], ["new"]),
        (["--older-than", "30", "--project", "/shed"], [SESSION, "empty", "new"]),
        (["--project", "gard"], [SESSION, "empty", "new", "old"]),
    ],
)
def test_forget_by_project_and_age(world, conditions, left):
    os.utime(world.write(f"{FOLDER}/empty.jsonl", b""), (1, 1))
    for name, time in ("old", "2020-01-01"), ("new", datetime.now(UTC).isoformat()):
        world.write(f"-shed/{name}.jsonl", jsonl(user(name, sessionId=name, cwd="/shed", timestamp=time)))
    world.load(user("u", timestamp="2020-01-01"))
    world.cli("forget", *conditions, "--yes")
    assert world.column("SELECT session_id FROM files ORDER BY 1") == left


def test_forget_asks_first_and_needs_a_condition(world):
    world.load(U)
    world.cli("forget", "--yes", status=2)
    world.cli("forget", SESSION, input="n\n", status=1)
    assert world.uuids() == ["u"]
    world.cli("forget", SESSION, input="y\n")
    assert world.uuids() == []


def test_a_resumed_session_outlives_the_old_lines_that_it_begins_with(world):
    old = [user("u", SECRET, cwd=f"/{SECRET}"), A]
    world.load(*old)
    world.load(*old, *replayed(user("v"), timestamp=NOW), name=FORK)
    assert f"Session {OTHER} still holds" in world.cli("forget", "--older-than", 30, "--yes").stdout
    assert SECRET.encode() not in world.stored_bytes().replace(world.value("SELECT data FROM chunks"), b"")
    assert world.cli("forget", "--older-than", 30, "--yes").stdout == "No session matches.\n"
    world.append(FORK, jsonl(user("more of the old"), *replayed(user("w"))))
    for later in world.sync, world.rebuild:
        later()
        assert world.rows("SELECT session_id, uuid FROM nodes ORDER BY 2") == [(OTHER, "v"), (OTHER, "w")]
        assert (world.rows("SELECT * FROM token_usage"), world.column("SELECT session_id FROM sessions")) == (
            [],
            [OTHER],
        )
    assert world.restored(OTHER) == {FORK: (world.root / FORK).read_bytes()}


def test_a_session_that_has_only_lines_in_anothers_file_takes_no_file_with_it(world):
    world.load(U, *replayed(B), name=FORK)
    world.cli("forget", SESSION, "--yes")
    assert (world.uuids(), list(world.restored(OTHER))) == (["b"], [FORK])
    world.cli("verify")


def test_a_file_in_which_another_session_went_on_is_not_old(world):
    world.load(U, *replayed(B, timestamp=NOW))
    assert world.cli("forget", "--older-than", 30, "--yes").stdout == "No session matches.\n"
    assert f"Session {OTHER} has lines in those files" in world.cli("forget", SESSION, input="n", status=1).stderr


def test_a_node_whose_first_copy_goes_is_found_again_in_its_own_file(world):
    world.load(U, A, *replayed(B), name=FORK)
    world.load(U, A)
    world.cli("forget", OTHER, "--yes")
    assert world.rows("SELECT uuid, path FROM nodes ORDER BY 1") == [(uuid, str(world.root / MAIN)) for uuid in "au"]
    world.cli("verify")


def test_forget_parses_no_other_session_again(world, monkeypatch):
    garden.plant(world)
    monkeypatch.setattr(reparse, "parse", pytest.fail)
    world.cli("forget", SESSION, "--yes")
    assert world.value("SELECT count(*) FROM token_usage") == 313


def test_an_id_is_never_used_twice(world):
    world.load(U)
    world.load(*replayed(A), name=FORK)
    world.cli("forget", OTHER, "--yes")
    world.rebuild()
    world.load(U, B)
    assert world.rows("SELECT id, uuid FROM nodes ORDER BY 1") == [(1, "u"), (3, "b")]


def test_a_purge_with_no_room_stops_no_sync_and_is_finished_later(world, monkeypatch):
    copies = []

    def no_room(db, path):
        copies.append(path)
        raise sqlite3.OperationalError("database or disk is full")

    world.load(user("u", SECRET))
    with monkeypatch.context() as full_disk:
        full_disk.setattr(purge, "copy_into", no_room)
        assert "until a `tailer sync` succeeds" in world.cli("forget", SESSION, "--yes", status=1).stderr
        world.write(FORK, jsonl(*replayed(A)))
        assert "may still hold what was forgotten" in world.cli("sync", status=1).stderr
    assert (world.uuids(), {path.parent for path in copies}) == (["a"], {world.db.parent})
    world.sync()
    assert SECRET.encode() not in world.stored_bytes()


@pytest.mark.parametrize("sidecar_comes", ["before", "after"])
def test_the_sidecar_of_a_subagent_in_the_project_folder_goes_with_its_session(world, sidecar_comes):
    def describe(agent, description):
        world.load({"description": description}, name=f"{FOLDER}/agent-{agent}.meta.json")

    world.load(U)
    world.load(user("f", agentId="flat"), name=f"{FOLDER}/agent-flat.jsonl")
    world.load(user("k", agentId="kept", sessionId=OTHER), name=f"{FOLDER}/agent-kept.jsonl")
    describe("kept", "another session's")
    if sidecar_comes == "before":
        describe("flat", SECRET)
    world.cli("forget", SESSION, "--yes")
    describe("flat", SECRET)
    assert SECRET.encode() not in world.stored_bytes()
    assert world.column("SELECT agent_id FROM catalog") == ["kept", "kept"]
    world.cli("verify")


def test_a_sidecar_that_an_earlier_release_left_goes_with_the_next_forget(world):
    world.load({"description": SECRET}, name=f"{FOLDER}/agent-flat.meta.json")
    world.tamper("INSERT INTO forgotten (identifier, purged) VALUES ('agent-flat.jsonl', 1)")
    world.load(U)
    world.cli("forget", SESSION, "--yes")
    assert (SECRET.encode() in world.stored_bytes(), world.rows("SELECT * FROM catalog")) == (False, [])
