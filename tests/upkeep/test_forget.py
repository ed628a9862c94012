import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tailer.derive import reparse, write
from tailer.upkeep import purge
from tests.support import garden
from tests.support.records import AGENT, CWD, FOLDER, FORK, MAIN, OTHER, SESSION, assistant, jsonl, replayed, user
from tests.support.spellings import traces
from tests.support.team import killed_at
from tests.support.world import World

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
        assert f"Session {OTHER} still holds copies" in world.cli("forget", SESSION, "--keep-copies", "--yes").stdout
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
    ],
)
def test_forget_by_project_and_age(world, conditions, left):
    os.utime(world.write(f"{FOLDER}/empty.jsonl", b""), (1, 1))
    for name, time in ("old", "2020-01-01"), ("new", datetime.now(UTC).isoformat()):
        world.write(f"-shed/{name}.jsonl", jsonl(user(name, sessionId=name, cwd="/shed", timestamp=time)))
    world.load(user("u", timestamp="2020-01-01"))
    world.cli("forget", *conditions, "--yes")
    assert world.column("SELECT session_id FROM files ORDER BY 1") == left


@pytest.mark.parametrize("more", [[], ["--older-than", 30]])
def test_a_mistyped_project_is_an_error(world, more):
    world.load(U)
    assert f"the nearest: {CWD}" in world.cli("forget", "--project", "gard", *more, "--yes", status=1).stderr


@pytest.mark.parametrize(("which", "status"), [([SESSION], 0), (["--project", CWD], 1)])
def test_the_same_command_finishes_a_forget_that_was_killed(world, monkeypatch, which, status):
    world.load(user("u", SECRET))
    with killed_at(monkeypatch, purge, "purge"):
        world.cli("forget", *which, "--yes")
    assert "may still hold erased text" in world.cli("status").stdout
    assert f"was forgotten: `tailer forget --undo {SESSION}`" in world.cli("show", SESSION[:8], status=1).stderr
    assert "Finished the purge" in world.cli("forget", *which, "--yes", status=status).stdout
    assert (traces(world, SECRET), world.json("status")["is_purge_unfinished"]) == ([], False)


def test_forget_asks_first_and_needs_a_condition(world):
    world.load(U)
    world.cli("forget", "--yes", status=2)
    world.cli("forget", SESSION, input="n\n", status=1)
    assert world.uuids() == ["u"]
    world.cli("forget", SESSION, input="y\n")
    assert world.uuids() == []


def test_a_resumed_session_outlives_the_forgotten_lines_that_it_begins_with(world):
    old = [user("u", SECRET, cwd=f"/{SECRET}"), A]
    world.load(*old)
    world.load(*old, *replayed(user("v"), timestamp=NOW), name=FORK)
    assert f"Session {OTHER} still holds" in world.cli("forget", SESSION, "--keep-copies", "--yes").stdout
    assert SECRET.encode() not in world.stored_bytes().replace(world.value("SELECT data FROM chunks"), b"")
    world.append(FORK, jsonl(user("more of the old"), *replayed(user("w"))))
    for later in world.sync, world.rebuild:
        later()
        assert world.rows("SELECT session_id, uuid FROM nodes ORDER BY 2") == [(OTHER, "v"), (OTHER, "w")]
        assert (world.rows("SELECT * FROM token_usage"), world.column("SELECT session_id FROM sessions")) == (
            [],
            [OTHER],
        )
    assert world.restored(OTHER) == {FORK: (world.root / FORK).read_bytes()}

    (world.root / MAIN).unlink()
    world.cli("forget", "--undo", SESSION)
    assert f"Session {OTHER} holds copies" in world.cli("forget", SESSION, "--yes", status=1).stderr
    assert world.column("SELECT uuid FROM nodes WHERE session_id = ? ORDER BY 1", SESSION) == [
        "a",
        "more of the old",
        "u",
    ]
    world.cli("verify")


def test_a_session_that_has_only_lines_in_anothers_file_takes_no_file_with_it(world):
    world.load(U, *replayed(B), name=FORK)
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    assert (world.uuids(), list(world.restored(OTHER))) == (["b"], [FORK])
    world.cli("verify")


def test_a_file_in_which_another_session_went_on_is_not_old(world):
    world.load(U, *replayed(B, timestamp=NOW))
    assert f"Session {SESSION} stays, because" in world.cli("forget", "--older-than", 30, "--yes").stderr
    assert f"Session {OTHER} has lines in those files" in world.cli("forget", SESSION, input="n", status=1).stderr


@pytest.mark.parametrize("in_its_own_file", [None, [A], [user("v")]])
def test_it_refuses_to_take_the_only_copy_of_another_sessions_record(world, in_its_own_file):
    world.load(U, *replayed(A, B))
    if in_its_own_file:
        world.load(*replayed(*in_its_own_file), name=FORK)
    before = world.uuids()
    failure = world.cli("forget", SESSION, "--keep-copies", "--yes", status=1)
    assert (f"Session {OTHER} has lines in those files" in failure.stderr, world.uuids()) == (True, before)
    world.cli("forget", SESSION, OTHER, "--yes")
    assert world.uuids() == []


def test_the_lines_of_a_pruned_session_do_not_hold_it_up(world):
    world.load(U, *replayed(B, timestamp=NOW), name=FORK)
    world.load(U)
    world.cli("forget", "--older-than", 30, "--yes")
    (world.root / MAIN).unlink()
    world.cli("forget", OTHER, "--yes")
    assert world.uuids() == []


def test_the_name_of_a_forgotten_file_is_not_taken_for_a_session(world):
    world.load(user("f", agentId="flat"), name=f"{FOLDER}/agent-flat.jsonl")
    world.cli("forget", SESSION, "--yes")
    assert "no session has the id" in world.cli("show", "a", status=1).stderr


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


FORKS = {
    "the same uuids": replayed(U, A),
    "the old lines": [U, A, *replayed(B)],
    "new uuids": [
        each | {"uuid": f"new-{each['uuid']}", "forkedFrom": {"sessionId": SESSION, "messageUuid": each["uuid"]}}
        for each in replayed(U, A)
    ],
}


@pytest.mark.parametrize("read", [[MAIN, FORK], [MAIN], [FORK], []], ids=len)
@pytest.mark.parametrize("fork", FORKS)
def test_it_refuses_while_a_fork_has_the_text_whichever_is_read(world, fork, read):
    files = {MAIN: jsonl(U, A), FORK: jsonl(*FORKS[fork])}
    for name in read:
        world.write(name, files[name])
    world.sync()
    for name in files.keys() - read:
        world.write(name, files[name])
    before = world.uuids()
    for answer in ["--yes"], []:
        assert f"Session {OTHER} holds copies" in world.cli("forget", SESSION, *answer, input="y", status=1).stderr
    assert (world.uuids(), world.json("status")["forgotten_sessions"]) == (before, 0)
    world.cli("forget", SESSION[:8], OTHER[:8], "--yes")
    world.sync()
    assert (traces(world, "plant the beans"), world.rows("SELECT * FROM catalog")) == ([], [])


def test_forks_that_only_a_missing_session_joins_hold_each_others_text(world):
    for session in SESSION, OTHER:
        copy = user(f"in {session}", sessionId=session, forkedFrom={"sessionId": "gone", "messageUuid": "u"})
        world.load(copy, name=f"{FOLDER}/{session}.jsonl")
    assert f"Session {OTHER} holds copies" in world.cli("forget", SESSION, "--yes", status=1).stderr


def test_an_unread_session_that_has_none_of_the_text_is_no_obstacle(world):
    world.load(U)
    world.write(FORK, jsonl(*replayed(B)))
    world.cli("forget", SESSION, "--yes")
    world.sync()
    assert world.uuids() == ["b"]


def test_it_refuses_while_a_stopped_import_may_bring_a_fork(world, monkeypatch):
    world.load(U)
    (laptop := World(world.folder / "laptop")).load(*replayed(U), name=FORK)
    with killed_at(monkeypatch, write, "replace"):
        world.cli("import", laptop.db)
    assert f"the import of {laptop.db} is unfinished" in world.cli("forget", SESSION, "--yes", status=1).stderr
    assert "is unfinished" in world.cli("forget", "--project", "/shed", "--keep-copies", "--yes", status=1).stderr
    assert world.json("status")["unfinished_imports"] == [str(laptop.db)]
    world.cli("forget", SESSION, OTHER, "--yes")
    world.cli("import", laptop.db)
    assert world.rows("SELECT * FROM catalog") == []


@pytest.mark.parametrize("is_discovered", [False, True])
def test_forgetting_a_project_covers_its_unread_sessions_and_no_others(world, is_discovered):
    world.sync()
    world.write(MAIN, jsonl(user("u", SECRET)))
    world.write(f"{FOLDER}/agent-flat.jsonl", jsonl(user("f", SECRET, agentId="flat")))
    world.write(f"{FOLDER}/agent-flat.meta.json", jsonl({"description": SECRET}))
    world.write(FORK, jsonl(*replayed(B, cwd="/home/ada-garden")))  # This path has the same folder name.
    if is_discovered:
        with world.ingesting():
            pass
    world.cli("forget", "--project", "garden", "--yes")
    world.sync()
    assert (traces(world, SECRET), world.uuids()) == ([], ["b"])


def test_a_later_subagent_in_the_project_folder_stays_out_too(world):
    world.load(U)
    world.cli("forget", SESSION, "--yes")
    for lines in [], [user("f", SECRET, agentId="flat")]:
        world.load(*lines, name=f"{FOLDER}/agent-flat.jsonl")
    assert world.rows("SELECT * FROM catalog") == []


@pytest.mark.parametrize("name", ["store.db-wal.old", "store.db-wal.old.2"])
@pytest.mark.parametrize("command", [["forget", SESSION], ["forget", "--project", CWD], ["redact"]], ids=str)
def test_it_refuses_while_a_saved_wal_may_have_the_text(world, command, name):
    world.load(user("u", SECRET))
    (saved := world.folder / name).write_bytes(b"compressed commits")
    assert str(saved) in world.cli(*command, "--yes", input=SECRET, status=1).stderr
    assert (saved.read_bytes(), world.value("SELECT text FROM nodes")) == (b"compressed commits", SECRET)
    saved.unlink()
    world.cli(*command, "--yes", input=SECRET)
    assert traces(world, SECRET) == []


def test_status_and_the_log_say_that_a_forgotten_session_is_still_written(world):
    world.load(U)
    world.cli("forget", SESSION, "--yes")
    assert (world.json("status")["forgotten_but_written"], world.cli("sync").stderr) == ([], "")
    world.append(MAIN, jsonl(A))
    assert f"{SESSION} (forgotten, but still being written)" in world.cli("status").stdout
    assert f"session {SESSION} is forgotten, so its new lines are not stored" in world.cli("sync").stderr


def test_undo_lets_in_those_that_are_named_or_else_asks_about_all(world):
    world.write(f"{FOLDER}/agent-flat.jsonl", jsonl(user("f", agentId="flat")))
    world.write(f"{FOLDER}/agent-other.jsonl", jsonl(user("o", agentId="other", sessionId=OTHER)))
    world.write(FORK, jsonl(*replayed(B)))
    world.load(U)
    world.cli("forget", "--project", CWD, "--yes")
    world.cli("forget", "--undo", "--project", CWD, status=2)
    for name in "nobody", "":
        assert "no forgotten or pruned session" in world.cli("forget", "--undo", SESSION, name, status=1).stderr
    os.utime(world.root / FORK, (0, 4e9))
    assert (
        f"{OTHER}  forgotten, file of 2096-10-02 07:06 in {FOLDER}"
        in world.cli("forget", "--undo", input="n", status=1).stderr
    )
    world.cli("forget", "--undo", SESSION[:4])
    world.sync()
    assert (world.uuids(), world.value("SELECT count(*) FROM catalog")) == (["f", "u"], 2)
    world.cli("forget", "--undo", input="y")
    world.sync()
    assert world.uuids() == ["b", "f", "o", "u"]
    assert world.cli("forget", "--undo").stdout == "No session is forgotten or pruned.\n"
