"""A file that a surviving session needs passes to that session."""

import shutil
from datetime import UTC, datetime

import pytest

from tailer.derive import parser_settings
from tests.support.beside import PLAN, SLUG
from tests.support.records import FOLDER, FORK, MAIN, OTHER, SESSION, jsonl, replayed, tool, user
from tests.support.world import World, contents

NOW = datetime.now(UTC).isoformat()
THIRD = "7a170000-0000-4000-8000-00000000000c"
OUTPUT = f"{FOLDER}/{SESSION}/tool-results/long.txt"
SHARED = {
    PLAN: b"1. Sow",
    OUTPUT: b"all the weeds",
    f"{FOLDER}/{SESSION}/tool-results/pages/1.jpg": b"a page",
    f"../uploads/{SESSION}/seed list.pdf": b"seeds",
    f"../image-cache/{SESSION}/1.png": b"a bed",
}
NOT_SHARED = {
    f"../uploads/{SESSION}/seed bank.pdf": b"private",
    f"{FOLDER}/{SESSION}/tool-results/long.txt2": b"private",
    f"../image-cache/{SESSION}/2.png": b"private",
}
CLAUDE = "/home/ada/.claude"
NEEDING_THEM = [
    *tool("t", output=f"<persisted-output>\nFull output saved to: {CLAUDE}/projects/{OUTPUT}\n\nPreview"),
    user("pages", f"C:\\Users\\ada\\.claude\\projects\\{FOLDER}\\{SESSION}\\tool-results\\pages", slug=SLUG),
    user("files", f"Read {CLAUDE}/uploads/{SESSION}/seed list.pdf and {CLAUDE}/image-cache/{SESSION}/1.png."),
]
FORGETS = [["--older-than", 30], [SESSION, "--keep-copies"]]


@pytest.fixture(autouse=True)
def parent(world):
    for name, data in (SHARED | NOT_SHARED).items():
        world.write(name, data)
    world.load(user("u", slug=SLUG))


def later_session(session=OTHER):
    return jsonl(*replayed(*NEEDING_THEM, sessionId=session, timestamp=NOW))


def side_files(world, session):
    target = world.folder / "back"
    shutil.rmtree(target, ignore_errors=True)
    world.cli("restore", session, "--claude-dir", target, "--all-versions")
    restored = {f"../{name}".removeprefix("../projects/"): data for name, data in contents(target).items()}
    return {name: data for name, data in restored.items() if not name.endswith(".jsonl")}


def delete_the_parents_files(world):
    for name in MAIN, *SHARED, *NOT_SHARED:
        (world.root / name).unlink()


@pytest.mark.parametrize("is_read", [True, False])
@pytest.mark.parametrize("which", FORGETS)
def test_they_pass_to_the_session_that_needs_them(world, monkeypatch, which, is_read):
    delete_the_parents_files(world)
    world.write(FORK, later_session())
    if is_read:
        world.sync()
    said = world.cli("forget", *which, "--yes").stderr
    assert f"plans/{SLUG}.md stays, because session {OTHER} needs it" in said
    monkeypatch.setattr(parser_settings, "PARSER_VERSION", parser_settings.PARSER_VERSION + 1)
    for later in world.sync, world.rebuild:
        later()
        assert side_files(world, OTHER) == SHARED
        assert world.column("SELECT DISTINCT session_id FROM catalog") == [OTHER]
    assert "all the weeds" in world.cli("export", OTHER).stdout
    world.cli("verify")


def test_they_pass_on_again_and_go_with_the_last_session(world):
    world.write(FORK, later_session())
    world.write(f"-shed/{THIRD}.jsonl", later_session(THIRD))
    world.sync()
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    assert side_files(world, OTHER) == side_files(world, THIRD) == SHARED
    heir = world.value("SELECT session_id FROM catalog WHERE instr(path, 'long.txt')")
    (last,) = {OTHER, THIRD} - {heir}
    world.cli("forget", heir, "--keep-copies", "--yes")
    assert side_files(world, last) == SHARED
    world.cli("forget", last, "--yes")
    world.sync()
    assert world.rows("SELECT * FROM catalog") == []


def test_a_pruned_session_that_comes_back_gets_them_too(world):
    world.write(FORK, later_session())
    world.sync()
    world.cli("forget", "--older-than", 30, "--yes")
    world.append(MAIN, later_session(SESSION))
    world.sync()
    assert side_files(world, SESSION) == SHARED | NOT_SHARED


@pytest.mark.parametrize("has_forgotten_it_too", [False, True])
def test_an_import_keeps_their_new_owner(world, has_forgotten_it_too):
    world.write(FORK, later_session())
    world.sync()
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    laptop = World(world.folder / "laptop")
    if has_forgotten_it_too:
        laptop.load(user("u"))
        laptop.cli("forget", SESSION, "--yes")
    laptop.cli("import", world.db)
    assert (side_files(laptop, OTHER), laptop.column("SELECT DISTINCT session_id FROM catalog")) == (SHARED, [OTHER])


def test_a_file_does_not_take_its_new_owner_into_its_project(world):
    world.write(f"-shed/{OTHER}.jsonl", later_session().replace(b'"/home/ada/garden"', b'"/shed"'))
    world.sync()
    for status in 0, 1:
        world.cli("forget", f"--project={FOLDER}", "--keep-copies", "--yes", status=status)
    assert side_files(world, OTHER) == SHARED


@pytest.mark.parametrize("is_pruned", [False, True])
def test_forgetting_by_name_refuses_while_a_saved_output_would_stay(world, is_pruned):
    world.write(FORK, later_session())
    world.sync()
    if is_pruned:
        world.cli("forget", "--older-than", 30, "--yes")
    assert f"Session {OTHER} holds copies" in world.cli("forget", SESSION, "--yes", status=1).stderr


def test_a_plan_alone_passes_without_a_refusal(world):
    world.load(*replayed(user("v", slug=SLUG)), name=FORK)
    world.cli("forget", SESSION, "--yes")
    assert side_files(world, OTHER) == {PLAN: SHARED[PLAN]}


@pytest.mark.parametrize("is_one_by_one", [False, True])
@pytest.mark.parametrize(("name", "session"), [(MAIN, SESSION), (FORK, OTHER)])
def test_after_both_were_pruned_either_comes_back_with_them(world, name, session, is_one_by_one):
    world.write(FORK, later_session())
    world.sync()
    for days in [30, 0] if is_one_by_one else [0]:
        world.cli("forget", "--older-than", days, "--yes")
    assert (world.sync().bytes_read, world.rows("SELECT * FROM catalog")) == (0, [])
    world.append(name, jsonl(user("more", sessionId=session)))
    world.sync()
    assert side_files(world, session) == (SHARED | NOT_SHARED if session == SESSION else SHARED)


def test_a_new_fork_of_a_pruned_session_gets_them(world):
    world.cli("forget", "--older-than", 30, "--yes")
    world.write(FORK, later_session())
    world.sync()
    assert side_files(world, OTHER) == SHARED


def test_forgetting_their_new_owner_does_not_bring_the_pruned_one_back(world):
    world.write(FORK, later_session())
    world.sync()
    world.cli("forget", "--older-than", 30, "--yes")
    world.cli("forget", OTHER, "--yes")
    assert (world.sync().bytes_read, world.rows("SELECT * FROM catalog")) == (0, [])


def test_none_comes_back_under_a_forgotten_sessions_id(world):
    world.write(FORK, later_session())
    world.sync()
    world.cli("forget", SESSION, "--keep-copies", "--yes")
    world.cli("forget", "--older-than", 0, "--yes")
    world.append(FORK, jsonl(user("more", sessionId=OTHER)))
    world.sync()
    assert world.column("SELECT DISTINCT session_id FROM catalog") == [OTHER]


def test_an_imported_session_gets_the_plan_of_one_that_was_forgotten_here(world):
    world.load(*replayed(user("v", slug=SLUG, timestamp=NOW)), name=FORK)
    (laptop := World(world.folder / "laptop")).load(user("u"))
    laptop.cli("forget", SESSION, "--yes")
    laptop.cli("import", world.db)
    assert side_files(laptop, OTHER) == {PLAN: SHARED[PLAN]}


def test_an_imported_fork_of_a_pruned_session_gets_them_from_the_disk(world):
    world.cli("forget", "--older-than", 30, "--yes")
    laptop = World(world.folder / "laptop")
    laptop.load(*replayed(*NEEDING_THEM, forkedFrom={"sessionId": SESSION}), name=FORK)
    world.cli("import", laptop.db)
    world.sync()
    assert side_files(world, OTHER) == SHARED
