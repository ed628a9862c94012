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
NOT_SHARED = {f"{FOLDER}/{SESSION}/tool-results/long.txt2": b"private", f"../image-cache/{SESSION}/2.png": b"private"}
CLAUDE = "/home/ada/.claude"
NEEDING_THEM = [
    *tool("t", output=f"<persisted-output>\nFull output saved to: {CLAUDE}/projects/{OUTPUT}\n\nPreview"),
    user("pages", f"C:\\Users\\ada\\.claude\\projects\\{FOLDER}\\{SESSION}\\tool-results\\pages", slug=SLUG),
    user("files", f"Read {CLAUDE}/uploads/{SESSION}/seed list.pdf and {CLAUDE}/image-cache/{SESSION}/1.png."),
]
FORGETS = [["--older-than", 30], [SESSION]]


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
    world.cli("forget", SESSION, "--yes")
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
    world.cli("forget", SESSION, "--yes")
    laptop = World(world.folder / "laptop")
    if has_forgotten_it_too:
        laptop.load(user("u"))
        laptop.cli("forget", SESSION, "--yes")
    laptop.cli("import", world.db)
    assert (side_files(laptop, OTHER), laptop.column("SELECT DISTINCT session_id FROM catalog")) == (SHARED, [OTHER])


def test_a_file_does_not_take_its_new_owner_into_its_project(world):
    world.write(f"-shed/{OTHER}.jsonl", later_session().replace(b'"/home/ada/garden"', b'"/shed"'))
    world.sync()
    for _ in range(2):
        world.cli("forget", f"--project={FOLDER}", "--yes")
    assert side_files(world, OTHER) == SHARED
