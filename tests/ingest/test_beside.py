"""The files beside `projects/`: which are kept, whose they are, and how they come back."""

import os
import shutil
import stat
import sys

import pytest

from tailer.derive import parser_settings
from tailer.sources import reader
from tailer.sources.layout import with_slashes
from tests.support.beside import CHECKPOINT, LAST_TASK_ID, PLAN, SLUG, TASK
from tests.support.machines import without_folder
from tests.support.records import CWD, FOLDER, FORK, MAIN, OTHER, SESSION, assistant, copied, jsonl, user
from tests.support.world import World, catch_up, contents

U = user("u", slug=SLUG)
ODD_NAME = "caf\udce9" if sys.platform == "linux" else "café"  # Only Linux allows a name that is not Unicode.
KEPT = {
    CHECKPOINT: b"plums\r\n\xff",
    TASK: b'{"subject": "plums"}',
    LAST_TASK_ID: b"2",
    f"../tasks/session-{SESSION[:8]}/1.json": b'{"subject": "the team picks plums"}',
    PLAN: b"# plums",
    f"../plans/{SLUG}-agent-a1b2.md": b"# more plums",
    f"../image-cache/{SESSION}/1.png": b"\x89PNG plums",
    f"../uploads/{SESSION}/photos/{ODD_NAME}.jpg": b"plums",
}
NOT_KEPT = [
    *("../.credentials.json", "../settings.json", "../history.jsonl", "../sessions/7.key", "../paste-cache/a.txt"),
    *(f"../session-env/{SESSION}/hook.sh", f"../tasks/{SESSION}/.lock", "../tasks/shared-list/1.json"),
    *(f"../file-history/{OTHER}/0a1b@v1", f"../uploads/{SESSION}.txt", "../plans/of-no-session.md"),
    f"../tasks/session-{OTHER[:8]}/1.json",
    *(f"../plans/{SLUG}.txt", f"../plans/{SLUG}/notes.md"),
]


@pytest.fixture
def world(tmp_path):
    """Its Claude Code folder holds nothing else, so that it can be wiped."""
    world = World(tmp_path)
    world.root = world.folder / "claude/projects"
    world.root.mkdir(parents=True)
    return world


def names(world):
    return {os.fsdecode(name) for name in world.column("SELECT name FROM catalog")}


def write_all(world):
    for name, data in KEPT.items():
        world.write(name, data)


def restored(world, *arguments):
    target = world.folder / "back"
    shutil.rmtree(target, ignore_errors=True)
    world.cli("restore", *arguments, "--claude-dir", target)
    return {name if name.startswith("projects/") else f"../{name}": data for name, data in contents(target).items()}


def test_a_wiped_session_comes_back_whole_after_one_sync(world):
    write_all(world)
    world.load(U)
    before = contents(world.root.parent)
    shutil.rmtree(world.root.parent)
    world.cli("restore", SESSION, "--claude-dir", world.root.parent)
    assert contents(world.root.parent) == before
    world.cli("verify")
    assert world.json("status")["unknown_files"] == []


def test_nothing_else_is_opened(world, monkeypatch):
    write_all(world)
    for name in NOT_KEPT:
        world.write(name, b"damsons")
    opened = set()
    open_file = reader.open_file
    monkeypatch.setattr(reader, "open_file", lambda path, **how: opened.add(path) or open_file(path, **how))
    world.load(U)
    assert names(world) == {MAIN, *KEPT} == {with_slashes(os.path.relpath(path, world.root)) for path in opened}


@pytest.mark.parametrize("link", [CHECKPOINT, f"../file-history/{SESSION}", "../file-history"])
@pytest.mark.parametrize("was_read_before", [False, True])
@pytest.mark.posix("symbolic links")
def test_no_link_is_followed(world, link, was_read_before):
    world.write(CHECKPOINT, b"plums")
    if was_read_before:
        world.load(U)
    world.write(CHECKPOINT, b"made-up damsons")
    (world.root / link).rename(world.folder / "private")
    (world.root / link).symlink_to(world.folder / "private")
    world.load(U)
    world.cli("sync", "--recheck")
    with world.ingesting() as ingester:
        ingester.discovery.notice([os.path.normpath(world.root / name) for name in (link, CHECKPOINT)])
        catch_up(ingester)
    assert world.json("search", "--archive", "damsons") == []
    assert "Still on disk" not in world.cli("redact", "--yes", input="made-up damsons").stdout


def test_the_config_key_or_a_root_of_another_name_turns_it_off(world):
    write_all(world)
    world.write(MAIN, jsonl(U))
    (config := world.folder / "config.toml").write_text("files_beside_projects = false")
    world.cli("sync", "--config", config)
    world.root = world.root.rename(world.root.with_name("mirror"))
    world.sync()
    assert names(world) == {MAIN}


@pytest.mark.parametrize("folder", [FOLDER, "renamed"])
@pytest.mark.parametrize(("pattern", "is_kept"), [(CWD, False), ("/elsewhere", True)])
def test_a_file_waits_until_its_session_is_known_not_to_be_excluded(world, folder, pattern, is_kept):
    write_all(world)
    main = f"{folder}/{SESSION}.jsonl"
    with world.ingesting(exclude=(pattern,)) as ingester:
        for line in {"type": "file-history-snapshot"}, U:
            assert names(world) <= {main}
            ingester.discovery.notice([str(world.write(main, jsonl(line)))])
            catch_up(ingester)
    assert names(world) - {main} == (KEPT.keys() if is_kept else set())


@pytest.mark.parametrize("was_moved", [False, True])
def test_nothing_more_is_read_once_a_session_is_excluded_or_moved_into_an_excluded_project(world, was_moved):
    world.write(TASK, b"plums")
    world.load(U)
    if was_moved:
        world.write(f"-private/{SESSION}.jsonl", jsonl(U))
        (world.root / MAIN).unlink()
    for name in TASK, CHECKPOINT, PLAN:
        world.write(name, b"damsons")
    world.sync(exclude=("/private" if was_moved else CWD,))
    assert world.json("search", "--archive", "damsons") == []


def test_forget_and_redact_reach_them(world):
    write_all(world)
    world.write(CHECKPOINT, b"key = made-up-key-of-plums")
    world.load(U)
    found = world.json("search", "--archive", "plums", "--project", "garden")
    assert [hit["session_id"] for hit in found] == [SESSION] * (len(KEPT) - 1)
    world.cli("redact", "--yes", input="made-up-key-of-plums")
    assert CHECKPOINT not in restored(world, SESSION)
    assert restored(world, SESSION, "--all-versions")[f"{CHECKPOINT}.v1"] == b"key = " + b"*" * 20
    for which in SESSION, "--all":
        assert "may have the mask" in world.cli("restore", which, "--claude-dir", world.folder / "back").stderr
        assert "mask" not in world.cli("restore", which, "--to", world.folder / "to").stderr
    assert "no project matches" in world.cli("forget", "--project", "..", "--yes", status=1).stderr
    world.cli("forget", "--project", CWD, "--yes")
    world.load(user("v", sessionId=OTHER), name=FORK)
    assert names(world) == {FORK}


def test_a_shared_plan_belongs_to_the_first_session_and_comes_back_with_each(world):
    world.write(PLAN, b"# plums")
    world.write(FORK, jsonl(*copied(U, assistant("a")), user("v", sessionId=OTHER, slug="of-the-fork")))
    world.load(U, assistant("a"))
    assert [hit["session_id"] for hit in world.json("search", "--archive", "plums")] == [SESSION]
    assert restored(world, OTHER).keys() == {PLAN, f"projects/{FORK}"}
    world.cli("forget", OTHER, "--keep-copies", "--yes")
    assert restored(world, SESSION).keys() == {PLAN, f"projects/{MAIN}"}


def test_a_transcript_that_has_only_another_sessions_lines_gets_the_plan(world):
    world.write(PLAN, b"# plums")
    world.load(U, name=FORK)
    assert restored(world, OTHER).keys() == {PLAN, f"projects/{FORK}"}


def test_the_sync_that_upgrades_the_parser_finds_the_plans(world, monkeypatch):
    world.load(U)
    world.tamper("DELETE FROM slug_rows")
    monkeypatch.setattr(parser_settings, "PARSER_VERSION", parser_settings.PARSER_VERSION + 1)
    world.write(PLAN, b"# plums")
    world.sync()
    assert PLAN in names(world)


def test_a_tick_in_the_middle_of_a_long_plan_is_noticed(world):
    plan = b"step\n" * 2000 + b"- [%s] sow\n" + b"step\n" * 2000
    for tick in b" ", b"x":
        os.utime(world.write(PLAN, plan % tick), (0, ord(tick)))
        world.load(U)
    assert restored(world, SESSION)[PLAN] == plan % b"x"


def test_a_task_that_claude_deleted_stays_deleted_and_one_that_was_cleaned_up_comes_back(world):
    second = TASK.replace("1.json", "2.json")
    world.write(TASK, b"sow")
    world.write(second, b"weed")
    world.load(U)
    (world.root / second).unlink()
    world.write(LAST_TASK_ID, b"2")
    world.sync()
    shutil.rmtree(world.root / "../tasks")
    world.sync()
    assert restored(world, SESSION).keys() == {TASK, LAST_TASK_ID, f"projects/{MAIN}"}
    assert restored(world, SESSION, "--all-versions")[f"{second}.v1"] == b"weed"


@pytest.mark.posix("file modes")
def test_only_a_checkpoint_keeps_its_permissions_and_its_time(world):
    for name in CHECKPOINT, TASK:
        world.write(name, b"plums").chmod(0o4755)
        os.utime(world.root / name, (1000, 1000))
    world.load(U)
    restored(world, SESSION)
    paths = [CHECKPOINT, TASK, "../file-history", ".."]
    modes = [stat.S_IMODE((world.folder / "back/projects" / path).stat().st_mode) for path in paths]
    assert modes == [0o755, 0o600, 0o700, 0o700]
    assert [(world.folder / "back/projects" / path).stat().st_mtime == 1000 for path in paths[:2]] == [True, False]


def test_a_damaged_checkpoint_does_not_keep_the_rest_from_coming_back(world):
    write_all(world)
    world.load(U)
    without_folder(world)
    (world.root / CHECKPOINT).unlink()
    world.tamper(
        "DELETE FROM chunks WHERE generation_id = (SELECT generation_id FROM catalog WHERE kind = 'file_history')"
    )
    failure = world.cli("restore", SESSION, "--claude-dir", world.folder / "back", status=1).stderr
    assert "1 of 9 files could not be restored" in failure and "0a1b@v1 is damaged" in failure
    assert len(contents(world.folder / "back")) == 8


def test_to_leaves_them_out_and_says_so(world):
    write_all(world)
    world.load(U)
    assert "Use --claude-dir" in world.cli("restore", SESSION, "--to", world.folder / "back/projects").stderr
    assert contents(world.folder / "back").keys() == {f"projects/{MAIN}"}


def test_claude_dir_refuses_the_projects_folder(world):
    assert "the folder above" in world.cli("restore", "--all", "--claude-dir", world.root, status=2).stderr


def test_the_root_label_is_theirs_too(world):
    write_all(world)
    world.write(MAIN, jsonl(U))
    (config := world.folder / "config.toml").write_text(
        f'roots = [{{ path = "{world.root.as_posix()}", label = "work" }}]'
    )
    world.cli("sync", "--config", config)
    assert world.column("SELECT source FROM catalog") == ["work"] * (len(KEPT) + 1)
