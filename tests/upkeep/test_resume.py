"""`tailer resume`. tests/client has the same with the real Claude Code."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tailer.sources.projects import transcript_folder_of
from tests.support.live import client
from tests.support.records import SESSION, jsonl, user
from tests.support.repositories import HOUR, SHOP, repository, session_in, transcript_name, worktree
from tests.support.world import World, contents

pytestmark = pytest.mark.posix("its shell; tests/system has PowerShell's commands")


@pytest.fixture
def world(world, scratch_home):
    world.root = scratch_home / ".claude/projects"
    world.root.mkdir(parents=True)
    return world


@pytest.fixture
def shop(world):
    return repository(world.folder / "shop", SHOP)


def starts_in(world, *flags, session=SESSION):
    cd, folder, _, *start = shlex.split(world.cli("resume", session, "--print", *flags).stdout)
    assert (cd, start) == ("cd", ["claude", "--resume", SESSION])
    return Path(folder)


def refusal(world, *flags):
    return world.cli("resume", SESSION, "--print", *flags, status=1).stderr


def test_a_session_that_is_in_place_is_left_alone_and_found_by_its_title(world, shop):
    session_in(world, shop, SESSION)
    world.sync()
    before = contents(world.root)
    assert starts_in(world, session=f"work on {SESSION}") == shop
    assert contents(world.root) == before


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_session_of_a_removed_worktree_goes_on_in_the_same_folder_of_the_main_one(world, shop, is_deleted):
    tax = worktree(shop, world.folder / "tax")
    path = session_in(world, tax / "api", SESSION)
    world.write(f"{path.parent.name}/{SESSION}/tool-results/out.txt", b"long")
    wanted = {f"{transcript_folder_of(str(shop / 'api'))}/{name}": data for name, data in contents(path.parent).items()}
    world.sync()
    shutil.rmtree(tax)
    (shop / "api").mkdir()
    if is_deleted:
        shutil.rmtree(path.parent)
    for _ in "first", "again":
        assert starts_in(world) == shop / "api"
        assert contents(world.root) == wanted
        world.sync()
    assert world.rows("SELECT count(*), min(project) FROM token_usage") == [(1, str(shop))]


def test_a_moved_project_is_found_by_a_later_session_or_by_standing_in_it(world, shop, monkeypatch):
    session_in(world, shop, SESSION)
    world.sync()
    store = shop.rename(world.folder / "store")
    assert "--in DIR" in refusal(world)
    with monkeypatch.context() as patch:
        patch.chdir(store)
        assert starts_in(world) == store
    session_in(world, store, "later", t=HOUR)
    repository(shop, "git@example.org:bo/blog")  # Another repository takes the old path.
    world.sync()
    assert starts_in(world) == store


def test_the_folder_that_was_given_is_kept_once_the_session_has_gone_on_there(world, shop):
    session_in(world, "/Users/bo/shop", SESSION)
    world.sync()
    assert "is not a folder" in refusal(world, "--in", world.folder / "typo")
    assert starts_in(world, "--in", shop) == shop
    world.append(transcript_name(shop, SESSION), jsonl(user("on", t=HOUR, cwd=str(shop))))
    world.sync()
    assert (starts_in(world), world.value("SELECT project FROM sessions")) == (shop, str(shop))


def test_a_start_is_completed_and_any_other_transcript_stays(world, shop):
    path = session_in(world, shop, SESSION)
    whole = path.read_bytes()
    world.sync()
    other = whole.replace(b"work", b"play")
    for local, after, note in (whole[:70], whole, "Completed"), (whole + b"{}\n", None, ""), (other[:-9], None, "Kept"):
        path.write_bytes(local)
        said = world.cli("resume", SESSION, "--print").stderr
        assert (path.read_bytes(), said.split(" ")[0]) == (after or local, note)


def test_a_session_that_is_open_elsewhere_is_not_moved(world, shop):
    path = session_in(world, "/w/gone", SESSION)
    world.sync()
    client(world, "idle")
    assert "is open in another folder" in refusal(world, "--in", shop) and path.exists()


def test_a_part_of_a_session_is_not_restored(world, shop):
    path = session_in(world, shop, SESSION)
    world.sync()
    path.unlink()
    world.tamper("UPDATE catalog SET importing_from = CAST('other.db' AS BLOB)")
    assert "not fully read" in refusal(world) and not path.exists()


@pytest.mark.parametrize("origin", ["mirror", "old_home", "import"])
def test_another_machines_session_comes_into_this_home(world, shop, origin):
    far = World(world.folder / {"old_home": "old/.claude"}.get(origin, "far"))
    path = session_in(far, "/Users/bo/shop", SESSION)
    (config := world.folder / "config.toml").write_text(f"roots = [{{ path = '{far.root}', label = 'laptop' }}]")
    flags = ["--config", config] if origin == "mirror" else []
    far.cli("sync", *flags)
    if origin == "import":
        world.cli("import", far.db)
    else:
        world.db = far.db
    assert starts_in(world, "--in", shop, *flags) == shop
    assert contents(world.root) == {transcript_name(shop, SESSION): path.read_bytes()}


@pytest.mark.parametrize(
    ("folder", "chosen", "prefix"),
    [
        (".claude", None, ""),
        (".claude", "work", "env -u CLAUDE_CONFIG_DIR "),
        (".claude", ".claude", "CLAUDE_CONFIG_DIR={home}/.claude "),
        ("my work", None, "CLAUDE_CONFIG_DIR='{home}/my work' "),
    ],
)
def test_a_session_is_resumed_in_its_own_config_folder(world, shop, scratch_home, monkeypatch, folder, chosen, prefix):
    world.root = scratch_home / folder / "projects"
    path = session_in(world, shop, SESSION)
    world.sync()
    path.unlink()
    if chosen:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(scratch_home / chosen))
    printed = world.cli("resume", SESSION, "--print").stdout
    assert printed == f"cd {shop} && {prefix.format(home=scratch_home)}claude --resume {SESSION}\n"
    assert path.exists()


def test_an_id_that_could_be_an_option_is_refused(world, shop):
    session_in(world, shop, "--dangerous")
    world.sync()
    assert "not an id" in world.cli("resume", "--print", "--", "--dangerous", status=1).stderr


def test_nothing_is_moved_if_there_is_no_claude(world, shop, monkeypatch):
    path = session_in(world, "/w/gone", SESSION)
    world.sync()
    monkeypatch.setenv("PATH", str(world.folder))
    assert "no `claude`" in world.cli("resume", SESSION, "--in", shop, status=1).stderr and path.exists()


@pytest.mark.slow
def test_the_command_that_a_search_prints_starts_claude_and_ends_as_it_does(world):
    (folder := world.folder / "it's $(here)").mkdir()
    session_in(world, folder, SESSION)
    world.sync()
    (claude := world.folder / "claude").write_text('#!/bin/sh\necho "$PWD $*"; exit 7\n')
    claude.chmod(0o755)
    search_path = f"{world.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    script = world.json("search", "work")[0]["resume"]
    done = subprocess.run(["sh", "-c", script], env=os.environ | {"PATH": search_path}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, f"{folder} --resume {SESSION}\n")


def test_a_later_copy_in_another_folder_takes_the_place_of_its_own_start(world, shop):
    path = session_in(world, shop, SESSION)
    world.sync()
    later = path.read_bytes() + jsonl(user("unread", t=HOUR))
    world.write(f"-elsewhere/{path.name}", later)
    other = world.write(f"-apart/{path.name}", jsonl(user("apart")))
    assert f"Left {other}" in world.cli("resume", SESSION, "--print").stderr
    assert contents(world.root) == {transcript_name(shop, SESSION): later, f"-apart/{path.name}": other.read_bytes()}


def test_a_pruned_session_is_resumed_while_its_transcript_is_on_disk(world, shop):
    os.utime(path := session_in(world, shop, SESSION), (0, 0))
    world.sync()
    world.cli("forget", "--older-than", 1, "--yes")
    assert starts_in(world, session=SESSION[:8]) == shop
    path.unlink()
    assert "it was pruned" in refusal(world)


def test_a_session_that_has_gone_on_here_stays_here_when_its_mirror_goes_on_too(world, shop):
    far = World(world.folder / "far")
    path = session_in(far, "/Users/bo/shop", SESSION)
    world.write(transcript_name(shop, SESSION), path.read_bytes() + jsonl(user("here", t=HOUR, cwd=str(shop))))
    far.append(path, jsonl(user("there", t=2 * HOUR, cwd="/Users/bo/shop")))
    far.sync()
    world.sync()
    world.cli("import", far.db)
    assert starts_in(world) == shop


def test_another_repository_at_the_same_path_is_named(world, shop):
    session_in(world, shop, SESSION)
    world.sync()
    shutil.rmtree(shop)
    repository(shop, "git@example.org:bo/blog")
    assert "holds another repository now" in refusal(world)


def test_a_second_resume_finds_the_folder_that_the_first_moved_it_to(world, shop):
    session_in(world, shop, SESSION)
    world.sync()
    store = shop.rename(world.folder / "store")
    assert starts_in(world, "--in", store) == starts_in(world) == store


def test_a_bare_repository_is_resumed_in_another_of_its_worktrees(world, shop):
    tax, till = worktree(shop, world.folder / "tax"), worktree(shop, world.folder / "till")
    (shop / ".git").rename(shop / ".bare")
    for folder, session in (tax, SESSION), (till, "other"):
        (folder / ".git").write_text(f"gitdir: {shop / '.bare/worktrees' / folder.name}")
        session_in(world, folder, session)
    world.sync()
    shutil.rmtree(tax)
    assert starts_in(world) == till
