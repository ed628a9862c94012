"""`forget --older-than` makes room. It erases only what it knows to be old, and a pruned session can come back."""

import os
import sqlite3
from datetime import UTC, datetime

import pytest

from tailer.derive import write
from tailer.upkeep import purge
from tests.support.beside import CHECKPOINT, PLAN, SLUG
from tests.support.records import AGENT, CWD, FOLDER, FORK, MAIN, OTHER, SESSION, assistant, jsonl, replayed, user
from tests.support.spellings import traces
from tests.support.team import killed_at
from tests.support.world import World, catch_up, contents, until

NOW = datetime.now(UTC).isoformat()
U, A, RECENT = user("u", slug=SLUG), assistant("a"), user("recent", timestamp=NOW)
OLD_THEN_RECENT = [*(assistant(f"a{n}", t=n) for n in range(60)), RECENT]
FLAT = f"{FOLDER}/agent-flat.jsonl"
WHOLE_SESSION = {
    MAIN: jsonl(U, A),
    AGENT: jsonl(user("s", agentId="scout")),
    FLAT: jsonl(user("f", agentId="flat")),
    f"{FOLDER}/agent-flat.meta.json": jsonl({"description": "dig"}),
    f"{FOLDER}/{SESSION}/tool-results/long.txt": b"weeds",
    CHECKPOINT: b"beds",
    PLAN: b"sow",
}


def prune(world, *flags, days=30, **options):
    return world.cli("forget", "--older-than", days, *flags, "--yes", **options)


def archived(world):
    return set(world.column("SELECT CAST(name AS TEXT) FROM catalog"))


@pytest.fixture
def pruned(world):
    for name, data in WHOLE_SESSION.items():
        world.write(name, data)
    world.sync()
    world.cli("backup", world.folder / "before.db")
    prune(world)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_session_that_the_backfill_has_not_finished_is_not_judged(world, small_batches, steps):
    world.load(*replayed(U), name=FORK)
    world.write(MAIN, jsonl(*OLD_THEN_RECENT))
    with world.ingesting() as ingester:
        for _ in range(steps):
            ingester.step()
    (world.root / FORK).unlink()
    assert "recent" not in world.uuids()
    failure = prune(world, status=1)
    assert "Erased 1 session" in failure.stdout and f"{world.root / MAIN} is not fully read" in failure.stderr
    world.sync()
    assert (len(world.uuids()), prune(world).stdout) == (61, "No session matches.\n")


@pytest.mark.parametrize("commits", [1, 3])
def test_a_session_that_a_stopped_import_has_not_finished_is_not_judged(world, small_batches, monkeypatch, commits):
    laptop = World(world.folder / "laptop")
    laptop.load(*OLD_THEN_RECENT)
    world.load(U)
    with killed_at(monkeypatch, write, "replace", call=commits):
        world.cli("import", laptop.db)
    before = world.uuids()
    assert f"the import of {laptop.db} is unfinished" in prune(world, status=1).stderr
    assert world.uuids() == before
    world.cli("import", laptop.db)
    assert (len(world.uuids()), prune(world).stdout) == (62, "No session matches.\n")


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_stopped_import_of_a_database_that_is_gone_holds_nothing_up(world, monkeypatch, is_replaced):
    (laptop := World(world.folder / "laptop")).load(U, A)
    world.load(U)
    with killed_at(monkeypatch, write, "replace"):
        world.cli("import", laptop.db)
    laptop.db.unlink()
    if is_replaced:
        (laptop.root / MAIN).unlink()
        laptop.sync()
        world.cli("import", laptop.db)
    prune(world)
    assert world.uuids() == []


@pytest.mark.parametrize(
    ("setting", "status"), [("", 1), (f'exclude = ["{CWD}"]', 0), ("files_beside_projects = false", 0)]
)
def test_a_checkpoint_that_waits_to_be_read_makes_the_age_unknown(world, setting, status):
    world.load(U)
    world.write(CHECKPOINT, b"beds")
    with world.ingesting():
        pass
    (config := world.folder / "config.toml").write_text(setting)
    prune(world, "--config", config, status=status)
    assert world.uuids() == ["u"] * status


def test_a_finished_import_can_be_pruned(world):
    (laptop := World(world.folder / "laptop")).load(U)
    world.cli("import", laptop.db)
    prune(world)
    assert world.uuids() == []


@pytest.mark.parametrize("last_sync_was_elsewhere", [False, True])
def test_a_session_that_was_resumed_since_the_last_sync_is_not_old(world, last_sync_was_elsewhere):
    world.load(U, A)
    if last_sync_was_elsewhere:
        world.sync(roots=World(world.folder / "elsewhere").settings().roots)
    world.append(MAIN, jsonl(RECENT))
    assert (prune(world).stdout, world.uuids()) == ("No session matches.\n", ["a", "u"])


@pytest.mark.parametrize(
    ("name", "record"), [(AGENT, RECENT), (FLAT, RECENT), (MAIN, RECENT), (f"-moved/{SESSION}.jsonl", RECENT)]
)
def test_a_new_or_rewritten_file_makes_the_age_unknown(world, name, record):
    world.load(U, A)
    world.write(name, jsonl(record))
    prune(world, status=1)
    assert world.uuids() == ["a", "u"]


def test_a_session_that_is_resumed_while_the_question_is_open_stays(world, monkeypatch):
    world.load(U)
    monkeypatch.setattr("click.confirm", lambda *_, **__: world.append(MAIN, jsonl(RECENT)))
    world.cli("forget", "--older-than", 30)
    assert world.uuids() == ["u"]


def test_lines_that_will_never_be_read_do_not_hold_it_up(world):
    world.load(U)
    world.append(MAIN, jsonl(RECENT))
    (config := world.folder / "config.toml").write_text(f'exclude = ["{CWD}"]')
    prune(world, "--config", config)
    assert world.uuids() == []


def test_it_stays_out_while_nothing_changes(world, pruned):
    (world.root / MAIN).chmod(0o600)
    world.rebuild()
    assert (world.sync().bytes_read, archived(world), traces(world, "plant the beans")) == (0, set(), [])
    status = world.json("status")
    assert (status["bytes_behind"], status["pruned_sessions"], status["forgotten_sessions"]) == (0, 1, 0)


@pytest.mark.parametrize("name", [MAIN, FLAT, f"-moved/{SESSION}.jsonl"])
def test_it_is_read_again_whole_when_it_is_resumed(world, pruned, name):
    world.write(name, WHOLE_SESSION.get(name, b"") + jsonl(RECENT))
    assert world.json("status")["bytes_behind"] == sum(map(len, contents(world.root).values()))
    world.sync()
    assert archived(world) == {*WHOLE_SESSION, name}
    assert (sorted(set(world.uuids())), world.json("status")["pruned_sessions"]) == (["a", "f", "recent", "s", "u"], 0)
    world.cli("verify")


def test_a_kill_after_the_first_file_of_a_resumed_session_loses_none_of_the_others(world, pruned):
    with world.ingesting() as ingester:
        world.append(MAIN, jsonl(RECENT))
        assert ingester.discovery.notice([str(world.root / MAIN)])
        catch_up(ingester)
    world.sync()
    assert archived(world) == WHOLE_SESSION.keys()


async def test_the_daemon_reads_a_resumed_session_whole(world, spawn):
    world.write(AGENT, WHOLE_SESSION[AGENT])
    world.write(MAIN, jsonl(U))
    spawn()
    await until(lambda: world.uuids() == ["s", "u"])
    prune(world)
    world.append(MAIN, jsonl(RECENT))
    await until(lambda: world.uuids() == ["recent", "s", "u"])


def test_a_backup_brings_it_back_and_then_the_files_on_disk_are_followed_again(world, pruned):
    world.cli("import", world.folder / "before.db")
    assert archived(world) == WHOLE_SESSION.keys()
    world.sync()
    assert world.value("SELECT missing_since FROM sessions") is None


def test_undo_lets_it_in_again(world, pruned):
    world.cli("forget", "--undo", SESSION[:6])
    world.sync()
    assert archived(world) == WHOLE_SESSION.keys()


@pytest.mark.parametrize("which", [[SESSION[:6]], ["--project", "garden"]])
def test_it_can_still_be_forgotten_by_name(world, pruned, which):
    assert "part of a file's path" in world.cli("redact", "--yes", input="ada/garden", status=1).stderr
    world.cli("forget", *which, "--yes")
    world.append(MAIN, jsonl(RECENT))
    world.cli("import", world.folder / "before.db")
    world.sync()
    assert (archived(world), traces(world, "garden")) == (set(), [])


def test_it_stays_pruned_if_it_is_resumed_in_an_excluded_project(world, pruned):
    world.append(MAIN, jsonl(RECENT))
    world.sync(exclude=(CWD,))
    assert (archived(world), world.json("status")["pruned_sessions"]) == (set(), 1)


def test_forgetting_it_by_name_keeps_out_a_sidecar_whose_transcript_is_gone(world, pruned):
    world.cli("forget", SESSION, "--yes")
    (world.root / FLAT).unlink()
    world.sync()
    assert archived(world) == set()


@pytest.mark.parametrize("pruned_one", [SESSION, OTHER])
def test_forgetting_by_name_sees_the_copies_that_a_pruned_file_shares(world, pruned_one):
    world.load(U, A)
    world.load(*replayed(U, A), name=FORK)
    prune(world, pruned_one)
    assert f"Session {OTHER} holds copies" in world.cli("forget", SESSION, "--yes", status=1).stderr


def test_its_lines_in_the_file_of_a_session_that_stays_keep_their_rows(world):
    world.load(U, A)
    world.load(U, *replayed(RECENT), name=FORK)
    prune(world)
    assert (world.uuids(), archived(world)) == (["recent", "u"], {FORK})
    assert prune(world).stdout == "No session matches.\n"
    world.cli("verify")
    assert "Erased 2 sessions (1 file" in prune(world, days=0).stdout
    assert world.rows("SELECT * FROM threads") == []


def test_a_file_with_old_lines_of_a_session_that_stays_is_not_pruned(world):
    world.load(U, *replayed(A))
    world.load(*replayed(RECENT), name=FORK)
    assert (prune(world).stdout, world.uuids()) == ("No session matches.\n", ["a", "recent", "u"])


def test_a_session_without_times_is_as_old_as_its_latest_file(world):
    os.utime(world.write(MAIN, b""), (1, 1))
    world.write(FORK, b"")
    world.sync()
    prune(world)
    assert archived(world) == {FORK}


def test_the_next_forget_returns_the_space_after_a_kill(world, monkeypatch):
    world.load(U)
    with killed_at(monkeypatch, purge, "purge"):
        prune(world)
    assert traces(world, "plant the beans")
    prune(world)
    assert traces(world, "plant the beans") == []


def test_more_can_be_pruned_after_a_purge_found_no_room(world, monkeypatch):
    def no_room(db, path):
        raise sqlite3.OperationalError("database or disk is full")

    world.load(U)
    world.load(*replayed(RECENT), name=FORK)
    monkeypatch.setattr(purge, "copy_into", no_room)
    for days, left in (30, ["recent"]), (0, []), (0, []):
        assert "until a `tailer sync` succeeds" in prune(world, days=days, status=1).stderr
        assert world.uuids() == left
