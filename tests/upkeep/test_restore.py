import os
import shutil

import pytest

from tailer.derive import write
from tests.support.live import readings
from tests.support.machines import without_folder
from tests.support.records import (
    AGENT,
    FOLDER,
    FORK,
    MAIN,
    OTHER,
    SESSION,
    SIDECAR,
    answer,
    assistant,
    jsonl,
    replayed,
    user,
)
from tests.support.team import killed_at
from tests.support.world import World, contents

U, A = user("u"), assistant("a")
FILES = {
    MAIN: b"\xef\xbb\xbf" + jsonl(user("../../u", cwd="../.."), b"oops\r") + b'{"torn',
    AGENT: b"",
    SIDECAR: b'{"agentType":"Explore"}',
    f"{FOLDER}/agent-flat.jsonl": jsonl(user("f", agentId="flat")),
    f"{FOLDER}/agent-flat.meta.json": b'{"agentType":"Plan"}',
    f"{FOLDER}/{SESSION}/tool-results/out.jsonl": bytes(range(256)),
}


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


@pytest.mark.parametrize("folder", [f"/home/ada/.claude/projects/{FOLDER}/{SESSION}/", f"C:\\ada\\{SESSION}\\"])
def test_a_fork_brings_the_tool_results_that_it_points_to(world, small_batches, folder):
    results = f"{FOLDER}/{SESSION}/tool-results"
    wanted = {f"{results}/big.txt": b"big", f"{results}/pdf-1/page-1.png": b"page"}
    for name, data in (wanted | {f"{results}/big.txt.2": b"not pointed to"}).items():
        world.write(name, data)
    separator = folder[-1]
    pointers = [f"Saved to {folder}tool-results{separator}{name}." for name in ("big.txt", "pdf-1")]
    world.load(*replayed(*(answer(pointer, "c", "x" * 2900 + pointer) for pointer in pointers)), name=FORK)
    assert world.restored(OTHER) == wanted | {FORK: (world.root / FORK).read_bytes()}


def two_projects(world):
    shed = f"-shed/{OTHER}.jsonl"
    files = {MAIN: jsonl(U), shed: jsonl(user("s", sessionId=OTHER, cwd="/shed")), "-shed/agent-lost.meta.json": b"{}"}
    for name, data in files.items():
        world.write(name, data)
    readings(world, "five_hour", 100, (0, 10))
    world.sync()
    return files, shed


def test_all_gives_every_file_and_a_project_only_its_own(world):
    files, shed = two_projects(world)
    said = world.cli("restore", "--all", "--claude-dir", world.folder / "all").stdout
    assert said == f"Restored 2 sessions (3 files) in {world.folder / 'all'}.\n"
    assert contents(world.folder / "all") == {f"projects/{name}": data for name, data in files.items()}
    world.cli("restore", "--project", "shed", "--to", world.folder / "one")
    assert contents(world.folder / "one") == {shed: files[shed]}
    assert "the nearest: /shed" in world.cli("restore", "--project", "shod", "--to", world.folder, status=1).stderr


@pytest.mark.parametrize("cause", ["exists and differs", "is damaged"])
def test_one_session_that_fails_does_not_stop_the_others(world, cause):
    files, _ = two_projects(world)
    without_folder(world)
    shutil.rmtree(world.root)
    mine = {MAIN: world.write(MAIN, b"mine").read_bytes()} if cause == "exists and differs" else {}
    if not mine:
        generation = f"SELECT generation_id FROM catalog WHERE session_id = '{SESSION}'"
        world.tamper(f"UPDATE chunks SET data = x'00' WHERE generation_id = ({generation})")
    failure = world.cli("restore", "--all", "--to", world.root, status=1).stderr
    assert cause in failure and SESSION in failure and OTHER not in failure
    del files[MAIN]
    assert contents(world.root) == files | mine


def test_a_folder_that_cannot_be_made_stops_only_its_sessions(world):
    files, shed = two_projects(world)
    (back := world.folder / "back").mkdir()
    (back / FOLDER).write_bytes(b"mine")
    assert "cannot write to" in world.cli("restore", "--all", "--to", back, status=1).stderr
    assert contents(back)[shed] == files[shed]


@pytest.mark.parametrize(
    "name",
    ["../settings.json", "../../out", "/out", "-p/../../out", f"../tasks/{SESSION}/../../../out", "../plans/../a.md"],
)
def test_no_stored_name_writes_outside_the_folder_or_the_allow_list(world, name):
    world.load(U)
    world.tamper(f"UPDATE catalog SET name = CAST('{name}' AS BLOB)")
    assert "unsafe name" in world.cli("restore", "--all", "--claude-dir", world.folder / "a/b", status=1).stderr
    assert not (world.folder / "a").exists()


@pytest.mark.parametrize(
    "arguments",
    ["--to a", f"{SESSION} --all --to a", "--all --project p --to a", "--all", "--all --to a --claude-dir b"],
)
def test_it_takes_one_choice_of_sessions_and_one_folder(world, arguments):
    assert "give exactly one of" in world.cli("restore", *arguments.split(), status=2).stderr


def test_a_session_that_is_half_read_is_refused_while_the_rest_can_still_come(world, small_batches):
    path = world.write(MAIN, jsonl(*(assistant(str(n)) for n in range(60))))
    with world.ingesting() as ingester:
        ingester.step()
    for which in SESSION, "--all":
        assert "not fully read" in world.cli("restore", which, "--to", world.folder / "back", status=1).stderr
    assert not (world.folder / "back").exists()
    whole = path.read_bytes()
    path.unlink()
    assert whole.startswith(world.restored(SESSION)[MAIN])


@pytest.fixture
def laptop(world, monkeypatch, small_batches):
    """Its import into `world` was killed in the middle of a session."""
    laptop = World(world.folder / "laptop")
    laptop.load(*(assistant(str(n)) for n in range(60)))
    laptop.load(user("s", agentId="scout"), name=AGENT)
    with killed_at(monkeypatch, write, "replace", call=3):
        world.cli("import", laptop.db)
    return laptop


def test_a_half_imported_session_is_refused_also_when_the_other_database_is_gone(world, laptop):
    laptop.db.rename(unplugged := world.folder / "unplugged.db")
    assert "--incomplete" in world.cli("restore", SESSION, "--to", world.folder / "back", status=1).stderr
    part, whole = world.restored(SESSION, "--incomplete")[MAIN], (laptop.root / MAIN).read_bytes()
    assert whole.startswith(part) and part != whole
    world.cli("import", unplugged)
    assert world.restored(SESSION) == contents(laptop.root)


def test_an_import_that_an_exclusion_ends_leaves_the_session_incomplete(world, laptop):
    (config := world.folder / "other.toml").write_text('exclude = ["garden"]')
    world.cli("import", laptop.db, "--config", config)
    assert "not fully read" in world.cli("restore", SESSION, "--to", world.folder / "back", status=1).stderr
    world.cli("forget", "--project", "garden", "--yes")
    assert world.rows("SELECT * FROM catalog") == []


def test_an_exclusion_removes_the_names_that_a_killed_import_had_only_queued(world, monkeypatch):
    (laptop := World(world.folder / "laptop")).load(U)
    with killed_at(monkeypatch, write, "replace"):
        world.cli("import", laptop.db)
    (config := world.folder / "other.toml").write_text('exclude = ["garden"]')
    world.cli("import", laptop.db, "--config", config)
    assert world.rows("SELECT * FROM catalog") == []


@pytest.mark.parametrize("rest_comes_by", ["import", "sync"])
def test_a_session_stays_incomplete_through_further_imports_until_the_rest_comes(world, laptop, rest_comes_by):
    third, fourth = World(world.folder / "third"), World(world.folder / "fourth")
    for target, source in (third, world), (third, world), (fourth, third):
        assert "had not fully read 1 session" in target.cli("import", source.db).stdout
        assert "not fully read" in target.cli("restore", SESSION, "--to", world.folder / "back", status=1).stderr
        assert "only partly imported" in target.cli("show", SESSION, "--raw", status=1).stderr
    if rest_comes_by == "import":
        fourth.cli("import", laptop.db)
    else:
        shutil.copytree(laptop.root, fourth.root, dirs_exist_ok=True)
        fourth.sync()
    assert fourth.restored(SESSION) == contents(laptop.root)


def test_importing_an_incomplete_copy_does_not_hide_an_import_that_can_be_finished(world, laptop):
    world.cli("backup", copy := world.folder / "copy.db")
    world.cli("import", copy)
    assert world.json("status")["unfinished_imports"] == [str(laptop.db)]
    assert "is unfinished" in world.cli("forget", "--project", "garden", "--yes", status=1).stderr


@pytest.mark.parametrize("setting", [{"exclude": ("garden",)}, {"files_beside_projects": False}])
def test_a_file_that_the_settings_now_keep_unread_does_not_block_a_restore(world, setting):
    world.load(U)
    world.write(f"../file-history/{SESSION}/0a1b@v1", b"unread")
    with world.ingesting():
        pass
    world.sync(**setting)
    assert world.restored(SESSION) == {MAIN: jsonl(U)}
    world.cli("restore", "--all", "--to", world.folder / "back")


def test_an_exclusion_during_a_backfill_lets_no_half_through_and_counts_no_unread_session(world, small_batches):
    unread = world.write(f"-renamed/{OTHER}.jsonl", jsonl(assistant("o", sessionId=OTHER)))
    os.utime(unread, (0, 1))
    world.write(MAIN, jsonl(*(assistant(str(n)) for n in range(60))))
    with world.ingesting() as ingester:
        ingester.step()
    assert "2 sessions could not" in world.cli("restore", "--all", "--to", world.folder / "back", status=1).stderr
    world.sync(exclude=("garden",))
    for which in SESSION, "--all":
        refusal = world.cli("restore", which, "--to", world.folder / "back", status=1).stderr
        assert "`exclude`" in refusal and OTHER not in refusal
    assert SESSION in refusal and "1 session could not" in refusal and not (world.folder / "back").exists()
