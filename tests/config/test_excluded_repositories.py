"""`exclude`, `forget --project` and MCP's scope take a repository as one project."""

import shutil
from contextlib import closing

import pytest

from tailer.config import Arguments
from tailer.mcp.access import Access
from tests.support.records import jsonl, queued
from tests.support.repositories import (
    HOUR,
    SHOP,
    projects,
    repository,
    session_in,
    set_remote,
    transcript_name,
    worktree,
)
from tests.support.world import World

ALL = {"main", "api", "tax", "tax_api", "lima", "clone", "clone_api", "blog"}


@pytest.fixture
def code(world):
    code = world.folder / "code"
    shop, clone = repository(code / "shop", SHOP), repository(code / "tmp/copy", SHOP)
    tax = worktree(shop, code / "elsewhere/tax")
    folders = {
        "main": shop,
        "tax": tax,
        "lima": worktree(shop, shop / ".claude/worktrees/lima"),
        "api": shop / "api",
        "tax_api": tax / "api",
        "clone_api": clone / "api",
        "blog": repository(code / "blog"),
        "clone": clone,
    }
    for number, (name, cwd) in enumerate(folders.items()):  # The clone is the latest, so it names the project.
        cwd.mkdir(exist_ok=True)
        session_in(world, cwd, name, t=number * HOUR)
    return code


EXCLUSIONS = [
    ("shop", ALL - {"blog"}),
    ("elsewhere/tax", ALL - {"blog"}),
    ("shop/api", {"api", "tax_api", "clone_api"}),
    ("shop/.claude/worktrees/lima", {"lima"}),
]


@pytest.mark.parametrize(("path", "covered"), EXCLUSIONS)
def test_what_is_excluded_stays_out_when_the_folders_are_gone(world, code, path, covered):
    for _ in "before", "after":
        world.sync(exclude=(str(code / path),))
        assert set(projects(world)) == ALL - covered
        shutil.rmtree(code, ignore_errors=True)


@pytest.mark.parametrize(("path", "covered"), EXCLUSIONS)
def test_the_same_is_left_out_of_an_import_and_of_mcp(world, code, path, covered):
    world.sync()
    (config := world.folder / "config.toml").write_text(f"exclude = ['{code / path}']")
    (other := World(world.folder / "other")).cli("import", world.db, "--config", config)
    assert set(projects(other)) == ALL - covered
    shutil.rmtree(code)
    with closing(world.connect()) as db:
        assert Access(Arguments(config=str(config)), folder=None).excluded(db) == covered


def test_a_bare_name_covers_the_clones_of_that_repository(world, code):
    world.sync(exclude=("shop",))
    assert set(projects(world)) == {"blog"}


def test_an_excluded_repository_stays_out_when_it_is_moved(world):
    old = repository(world.folder / "acme")
    world.sync(exclude=(str(old),))
    session_in(world, old.rename(world.folder / "client"), "s")
    world.sync(exclude=(str(old),))
    assert projects(world) == {}


def test_nothing_of_a_new_worktree_is_stored_before_its_cwd_is_known(world):
    tax = worktree(shop := repository(world.folder / "shop"), world.folder / "hush-hush")
    world.write(transcript_name(tax, "s"), jsonl(queued("the merger")))
    world.sync(exclude=(str(shop),))
    session_in(world, tax, "s")
    world.sync(exclude=(str(shop),))
    assert (b"the merger" in world.stored_bytes(), b"hush-hush" in world.stored_bytes()) == (False, False)


def test_a_workspace_that_is_gone_is_excluded_by_the_name_of_its_project(world):
    session_in(world, "/Users/bo/conductor/workspaces/shop/lima", "s")
    world.sync(exclude=("/Users/bo/code/shop",))
    assert projects(world) == {}


@pytest.mark.parametrize("folder", ["shop", "shop/api", "elsewhere/tax", "tmp/copy"])
def test_mcp_and_a_filter_have_the_whole_project_from_any_of_its_folders(world, code, folder):
    world.sync()
    with closing(world.connect()) as db:
        assert Access(Arguments(), str(code / folder)).sessions(db) == ALL - {"blog"}
    assert {row["session_id"] for row in world.json("sessions", "--project", code / folder)} == ALL - {"blog"}


def test_forget_takes_a_project_only_by_its_own_name_and_lists_its_folders_first(world, code):
    world.sync()
    for folder in code / "shop", "shop", code / "tmp/copy/api", code / "elsewhere/tax":
        refusal = world.cli("forget", "--project", folder, "--yes", status=1).stderr
        assert f"one folder of the project {code / 'tmp/copy'}" in refusal
    asked = world.cli("forget", "--project", code / "tmp/copy", input="y").stderr
    assert str(code / "elsewhere/tax") in asked and set(projects(world)) == {"blog"}


def test_forgetting_a_folder_above_a_clone_leaves_the_other_checkouts(world, code):
    world.sync()
    world.cli("forget", "--project", code / "tmp", "--yes")
    assert set(projects(world)) == ALL - {"clone", "clone_api"}


def excluded_in(world, *patterns):
    (config := world.folder / "config.toml").write_text(f"exclude = {list(map(str, patterns))}".replace("\\\\", "/"))
    with closing(world.connect()) as db:
        return Access(Arguments(config=str(config)), folder=None).excluded(db)


def scope_in(world, folder):
    with closing(world.connect()) as db:
        return Access(Arguments(), str(folder)).sessions(db)


def test_an_excluded_clone_never_gives_its_name_to_sessions_that_are_not(world, code):
    world.sync()
    assert excluded_in(world, code / "tmp") == ALL - {"blog"}  # Until a writer has renamed the project.
    world.sync(exclude=(str(code / "tmp"),))
    assert (excluded_in(world, code / "tmp"), projects(world)["tax"]) == ({"clone", "clone_api"}, str(code / "shop"))


def test_clones_stay_out_when_the_remote_is_renamed_or_has_another_host_name(world):
    shop, old = repository(world.folder / "shop", SHOP), repository(world.folder / "old", SHOP)
    session_in(world, repository(world.folder / "alias", "git@work:ada/shop"), "alias")
    session_in(world, gone := repository(world.folder / "gone", SHOP), "gone")
    world.sync(exclude=(str(shop),))
    shutil.rmtree(gone)
    set_remote(shop, "git@git.example.com:ada/store")
    session_in(world, old, "old")
    session_in(world, gone, "second_of_gone")
    world.sync(exclude=(str(shop),))
    assert projects(world) == {}
    world.sync(exclude=())
    assert len(projects(world)) == 4


def test_a_submodule_of_an_excluded_worktree_stays_out(world):
    tax = worktree(shop := repository(world.folder / "shop"), world.folder / "tax")
    session_in(world, repository(tax / "library"), "s")
    world.sync(exclude=(str(shop),))
    assert projects(world) == {}


def test_a_redaction_lifts_no_exclusion(world):
    for number, name in enumerate("ab"):
        session_in(world, repository(world.folder / name, "git@example.org:hushhush-corp/x"), name, t=number * HOUR)
    world.sync(exclude=())
    world.cli("redact", "--yes", input="hushhush-corp\n")
    assert excluded_in(world, world.folder / "a") == scope_in(world, world.folder / "a") == {"a", "b"}


@pytest.mark.parametrize(
    ("entry", "path", "covered"),
    [
        ("'{code}/shop/api' = []", "shop/api", {"api", "tax_api", "clone_api"}),
        ("'{code}/shop' = ['/w/shop-*']", "shop", ALL - {"blog"}),
        ("'{code}/tmp/copy' = []", "tmp/copy", {"clone", "clone_api"}),
        ("'{code}/tmp/copy' = []", "shop", ALL - {"blog", "clone", "clone_api"}),
    ],
)
def test_only_keeping_a_checkout_apart_narrows_an_exclusion(world, code, entry, path, covered):
    (config := world.folder / "config.toml").write_text(
        f"exclude = ['{code / path}']\n[projects]\n{entry.format(code=code)}"
    )
    world.cli("sync", "--config", config)
    assert set(projects(world)) == ALL - covered


def test_a_path_that_is_used_again_stands_for_one_repository(world):
    session_in(world, app := repository(world.folder / "app", SHOP), "first")
    world.sync()
    session_in(world, app.rename(world.folder / "shop"), "second", t=HOUR)
    session_in(world, repository(app, "git@example.org:bo/blog"), "blog")
    world.sync()
    assert scope_in(world, app) == {"blog"}
    world.cli("forget", "--project", app, "--yes")
    assert set(projects(world)) == {"first", "second"}


def test_a_subfolder_opens_its_own_repository_without_what_is_nested_or_kept_apart(world):
    work = repository(world.folder / "work")
    for name, cwd in {"notes": work / "notes", "acme": repository(work / "acme"), "apart": work / "apart"}.items():
        cwd.mkdir(exist_ok=True)
        session_in(world, cwd, name)
    (config := world.folder / "config.toml").write_text(f"[projects]\n'{work / 'apart'}' = []")
    world.cli("sync", "--config", config)
    assert (scope_in(world, work / "notes"), scope_in(world, work)) == ({"notes"}, {"notes", "acme"})
    assert scope_in(world, work / "apart") == {"apart"}


def test_two_repositories_that_only_had_one_path_are_two_projects(world):
    session_in(world, work := repository(world.folder / "work", SHOP), "shop")
    world.sync()
    work.rename(world.folder / "old")
    session_in(world, repository(work, "git@example.org:bo/blog"), "blog", t=HOUR)
    world.sync()
    assert projects(world) == {"shop": "git.example.com/ada/shop", "blog": str(work)}
    world.cli("forget", "--project", work, "--yes")
    assert projects(world) == {"shop": str(work)}


def test_an_import_learns_what_lay_at_an_excluded_path_and_remembers_what_it_left_out(world, code):
    world.sync()
    shutil.rmtree(code)
    (config := world.folder / "config.toml").write_text(f"exclude = ['{code / 'shop'}']")
    (other := World(world.folder / "other")).cli("import", world.db, "--config", config)
    assert set(projects(other)) == {"blog"}
    other.root = world.root
    other.sync(exclude=(str(code / "shop"),))
    assert set(projects(other)) == {"blog"}


def test_a_session_that_was_kept_out_stays_out_when_its_folder_is_used_again(world):
    shop = repository(world.folder / "shop", SHOP)
    session_in(world, tax := worktree(shop, world.folder / "tax"), "first")
    world.sync(exclude=(str(shop),))
    session_in(world, tax, "second")
    shutil.rmtree(tax)
    world.sync(exclude=(str(shop),))
    session_in(world, repository(tax), "mine")
    world.sync(exclude=(str(shop),))
    assert set(projects(world)) == {"mine"}


def test_an_excluded_clone_stays_out_without_its_remote(world):
    shop, clone = repository(world.folder / "shop", SHOP), repository(world.folder / "copy", SHOP)
    session_in(world, clone, "first")
    world.sync(exclude=(str(shop),))
    set_remote(clone, None)
    session_in(world, clone / "api", "second")
    world.sync(exclude=(str(shop),))
    assert not projects(world)


def test_an_excluded_project_is_named_after_the_checkout_that_exists(world, code):
    world.sync()
    shutil.rmtree(code / "tmp")
    world.sync(exclude=(str(code / "shop"),))
    assert projects(world)["clone"] == str(code / "shop")
