import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tailer.store import derived
from tests import garden
from tests.records import AGENT, CWD, FOLDER, FORK, MAIN, OTHER, SESSION, SIDECAR, assistant, jsonl, replayed, user
from tests.world import contents

U, A, B = user("u"), assistant("a"), assistant("b")
SECRET = "xyzzyplugh"
FILES = {
    MAIN: b"\xef\xbb\xbf" + jsonl(user("../../u", cwd="../.."), b"oops\r") + b'{"torn',
    AGENT: b"",
    SIDECAR: b'{"agentType":"Explore"}',
    f"{FOLDER}/agent-flat.jsonl": jsonl(user("f", agentId="flat")),
    f"{FOLDER}/{SESSION}/tool-results/out.jsonl": bytes(range(256)),
}


def stored_bytes(world):
    return b"".join(path.read_bytes() for path in world.folder.glob("store.db*"))


def test_restore_gives_back_every_file_of_the_session_after_its_deletion(world):
    for name, data in FILES.items():
        world.write(name, data)
    world.load(*replayed(U), name=FORK)
    shutil.rmtree(world.root)
    world.sync()
    assert world.restored(SESSION[:6]) == FILES


def test_restore_overwrites_nothing(world):
    world.write(AGENT, jsonl(A))
    world.load(U)
    (world.root / AGENT).unlink()
    world.write(MAIN, b"mine")
    assert "exists and differs" in world.cli("restore", SESSION, "--to", world.root, status=1).stderr
    assert contents(world.root) == {MAIN: b"mine"}
    world.write(MAIN, jsonl(U))
    world.cli("restore", SESSION, "--to", world.root)
    assert contents(world.root) == {MAIN: jsonl(U), AGENT: jsonl(A)}


def test_a_session_id_in_a_record_cannot_steer_restore(world):
    world.load(user("u", sessionId="../../out"), name="-p/agent-x.jsonl")
    assert list(world.restored("../../out")) == ["-p/agent-x.jsonl"]


def test_rebuild_needs_only_the_archive_and_changes_no_answer(world):
    garden.plant(world)
    world.load(U, b"oops", B)
    shutil.rmtree(world.root)
    world.sync()
    before = world.answers()
    world.tamper("DELETE FROM requests; DELETE FROM facts; UPDATE records SET text = 'wrong'")
    world.cli("rebuild")
    assert world.answers() == before
    world.tamper("INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('integrity-check', 1)")


def test_a_rebuild_that_dies_changes_nothing(world, monkeypatch):
    garden.plant(world)
    before = world.answers()
    monkeypatch.setattr(derived, "add", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.rebuild()
    assert world.answers() == before


def test_verify_finds_a_deep_edit_and_recheck_takes_it_in(world):
    padding = [user(f"pad{n}", "x" * 5000) for n in range(2)]
    world.load(padding[0], A, padding[1])
    world.cli("verify")
    world.load(padding[0], B, padding[1])
    assert "b" not in world.uuids()
    assert f"changed after byte {len(jsonl(padding[0])):,}" in world.cli("verify", status=1).stdout
    world.cli("sync", "--recheck")
    assert world.uuids() == ["a", "b", "pad0", "pad1"]
    world.cli("verify")


def test_a_damaged_chunk_is_never_trusted_and_recheck_mends_it(world):
    world.load(U, A)
    world.tamper("UPDATE chunks SET data = zeroblob(length(data))")
    assert "is damaged at byte 0" in world.cli("verify", status=1).stdout
    for arguments in ["rebuild"], ["restore", SESSION, "--to", world.folder / "out"]:
        assert "is damaged" in world.cli(*arguments, status=1).stderr
    assert (world.uuids(), contents(world.folder / "out")) == (["a", "u"], {})
    world.cli("sync", "--recheck")
    world.cli("verify")


def test_verify_finds_tables_that_differ_from_the_archive(world):
    world.load(U, A)
    world.tamper("UPDATE requests SET output_tokens = 6")
    assert f"the requests of session {SESSION} differ" in world.cli("verify", status=1).stdout


def test_forget_leaves_no_trace_and_a_fork_takes_over_what_it_shares(world):
    world.write(f"{FOLDER}/{SESSION}/tool-results/{SECRET}.txt", b"large")
    world.write(f"{FOLDER}/agent-flat.jsonl", jsonl(user("f", SECRET, agentId="flat")))
    world.load(A, user("u", SECRET), B)
    world.load(*replayed(A), name=FORK)
    assert SECRET.encode() in stored_bytes(world)
    with closing(sqlite3.connect(world.db)) as client:  # An idle client keeps the WAL from being deleted.
        client.execute("SELECT 1 FROM nodes").fetchall()
        assert f"Session {OTHER} still holds copies" in world.cli("forget", SESSION, "--yes").stdout
        assert SECRET.encode() not in stored_bytes(world)
    assert world.rows("SELECT message_id, session_id FROM token_usage") == [("msg-a", OTHER)]
    assert world.value("SELECT count(*) FROM chunks") == 1

    world.append(MAIN, jsonl(user("later")))
    world.write(f"-moved/{SESSION}.jsonl", jsonl(U))
    world.write(AGENT, jsonl(U))
    world.rebuild()
    assert (world.sync().bytes_read, world.uuids(), world.json("status")["bytes_behind"]) == (0, ["a"], 0)


def test_a_forget_that_a_reader_holds_up_is_finished_by_the_next_writer(world):
    world.load(user("u", SECRET))
    with closing(sqlite3.connect(world.db)) as client:
        client.executescript("BEGIN; SELECT * FROM nodes")
        assert "open read" in world.cli("forget", SESSION, "--yes", status=1).stderr
        client.rollback()
        world.sync()
        assert SECRET.encode() not in stored_bytes(world)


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
