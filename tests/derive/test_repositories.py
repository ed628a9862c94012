"""A project is a repository, wherever its folders lie."""

import random
import shutil

import pytest

from tailer.sources.projects import ProjectFolder
from tests.support.beside import wrote
from tests.support.records import jsonl, user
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
from tests.support.world import World, refreshed_from_nothing

GROUPING = "SELECT session_id, project, repository FROM sessions ORDER BY 1"


@pytest.fixture
def shop(world):
    return repository(world.folder / "code/shop", SHOP)


def test_subfolders_worktrees_and_clones_stay_one_project_when_they_are_gone(world, shop):
    clone = repository(world.folder / "code/clone", "https://ada:hunter2hunter2@git.example.com/Ada/shop")
    for number, cwd in enumerate([clone, shop / "api", worktree(shop, world.folder / "code/tax"), shop]):
        session_in(world, cwd, f"s{number}", t=number * HOUR)
    world.sync()
    shutil.rmtree(world.folder / "code")
    world.rebuild()
    (other := World(world.folder / "other")).cli("import", world.db)
    for each in world, other:
        assert each.rows("SELECT DISTINCT project, lower(repository) FROM sessions") == [
            (str(shop), "git.example.com/ada/shop")
        ]
        assert each.column("SELECT DISTINCT project FROM usage_sums") == [str(shop)]
        assert b"hunter2" not in each.stored_bytes()
        each.cli("verify")


def test_the_name_is_that_of_the_clone_last_used_on_this_machine(world, shop):
    first = session_in(world, shop, "first")
    session_in(world, clone := repository(world.folder / "clone", SHOP), "second", t=HOUR)
    world.sync()
    assert set(projects(world).values()) == {str(clone)}
    world.append(first, jsonl(user("later", t=2 * HOUR, sessionId="first", cwd=str(shop))))
    world.sync()
    assert set(projects(world).values()) == {str(shop)}
    assert len(world.json("sessions", "--project", "clone")) == 2

    laptop = World(world.folder / "laptop")
    session_in(laptop, repository(laptop.folder / "store", SHOP), "third", t=9 * HOUR)
    laptop.sync()
    shutil.rmtree(laptop.folder / "store")
    world.cli("import", laptop.db)
    assert projects(world) == dict.fromkeys(["first", "second", "third"], str(shop))


@pytest.mark.parametrize(("before", "after"), [(None, None), (None, SHOP), (SHOP, "git@example.org:bo/store")])
def test_a_moved_repository_is_followed_whatever_happens_to_its_remote(world, before, after):
    session_in(world, old := repository(world.folder / "old", before), "first")
    world.sync()
    set_remote(new := old.rename(world.folder / "new"), after)
    session_in(world, new, "second", t=60)
    world.sync()
    assert set(projects(world).values()) == {str(new)}
    assert world.json("sessions", "--orphaned") == []


def test_a_path_that_is_used_again_does_not_join_two_repositories(world, shop):
    session_in(world, shop, "own")
    session_in(world, scratch := repository(world.folder / "scratch", SHOP), "borrowed", t=HOUR)
    world.sync()
    shutil.rmtree(scratch)
    session_in(world, repository(scratch, "git@example.org:bo/blog"), "blog", t=2 * HOUR)
    world.sync()
    assert projects(world) == {"own": str(shop), "borrowed": str(shop), "blog": str(scratch)}


def test_a_folder_that_becomes_a_repository_is_regrouped_at_the_next_start(world):
    session_in(world, (shop := world.folder / "shop") / "api", "s")
    world.sync()
    repository(shop, SHOP)
    world.sync()
    assert world.rows(GROUPING) == [("s", str(shop), "git.example.com/ada/shop")]


def entered(path, origin):
    return {"type": "worktree-state", "worktreeSession": {"worktreePath": path, "originalCwd": origin}}


@pytest.mark.parametrize(
    ("cwd", "project"),
    [
        ("/w/shop/.claude/worktrees/a/.claude/worktrees/b/src", "/w/shop"),
        ("/w/shop/.worktrees/tax", "/w/shop"),
        ("/w/shop.worktrees/tax/api", "/w/shop"),
        ("/w/shop-worktrees/shop-tax", "/w/shop"),
        ("/w/all-worktrees/shop", "/w/all-worktrees/shop"),
        ("/w/shop/.conductor/lima", "/w/shop"),
        ("/Users/bo/conductor/workspaces/shop/lima", "/Users/bo/conductor/workspaces/shop"),
        ("c:\\Users\\bo\\.claude-worktrees\\shop\\lima", "C:\\Users\\bo\\.claude-worktrees\\shop"),
        ("/Users/bo/.worktrees/shop", "/Users/bo/.worktrees/shop"),
        ("/named/tree/src", "/w/shop"),
    ],
)
def test_a_worktree_that_was_never_seen_is_known_by_its_transcript(world, cwd, project):
    session_in(world, cwd, "s", entered("/named/tree", "/w/shop"), {"type": "worktree-state", "worktreeSession": None})
    world.sync()
    assert projects(world) == {"s": project}


def test_a_worktree_whose_main_one_was_moved_stays_with_it(world, shop):
    session_in(world, shop, "main", t=HOUR)
    tax = worktree(shop, world.folder / "tax")
    world.sync()
    shop.rename(world.folder / "store")
    session_in(world, tax, "tax")
    world.sync()
    assert world.rows("SELECT DISTINCT project, repository FROM sessions") == [(str(shop), "git.example.com/ada/shop")]


@pytest.mark.parametrize("seed", range(6))
def test_sessions_learn_from_each_other_in_any_order_and_keep_a_repository_when_others_are_forgotten(world, shop, seed):
    workspaces = world.folder / "conductor/workspaces/shop"
    folders = {
        "live": (worktree(shop, workspaces / "lima"), shop),
        "gone": (workspaces / "oslo/api", shop),
        "tree": ("/w/blog/.worktrees/a", "/w/blog"),
        "below": ("/w/blog/posts", "/w/blog"),
        "beside": ("/w/blog-2", "/w/blog-2"),
        "at_home": ("/home/bo/.claude/worktrees/a", "/home/bo"),
        "in_home": ("/home/bo/notes", "/home/bo/notes"),
    }
    names = random.Random(seed).sample(list(folders), len(folders))
    for name in names:
        session_in(world, folders[name][0], name)
        world.sync()
        assert world.rows(GROUPING) == refreshed_from_nothing(world, GROUPING)
    assert projects(world) == {name: str(project) for name, (_, project) in folders.items()}
    for name in names:
        world.cli("forget", name, "--yes")
        assert world.rows(GROUPING) == refreshed_from_nothing(world, GROUPING)
        assert projects(world).get("gone") in (None, str(shop))
    assert b"git.example.com" not in world.stored_bytes()


def test_an_entry_in_the_config_keeps_a_clone_or_a_subfolder_apart(world, shop):
    clone, tax = repository(world.folder / "clone", SHOP), worktree(shop, world.folder / "tax")
    for name, cwd in {"main": shop, "clone": clone / "src", "api": shop / "api/v1", "tax_api": tax / "api"}.items():
        session_in(world, cwd, name)
    world.sync(project_folders=tuple(ProjectFolder(str(each), str(each)) for each in (clone, shop / "api")))
    api = str(shop / "api")
    assert projects(world) == {"main": str(shop), "clone": str(clone), "api": api, "tax_api": api}
    assert [row["session_id"] for row in world.json("sessions", "--project", clone)] == ["clone"]
    assert "clone" not in [row["session_id"] for row in world.json("sessions", "--project", shop)]


def test_a_redacted_string_leaves_the_remotes_too(world):
    session_in(world, first := repository(world.folder / "a", "git@example.org:hushhush-corp/shop"), "first")
    world.sync()
    world.cli("redact", "--yes", input="hushhush-corp\n")
    session_in(world, repository(world.folder / "b", "git@example.org:hushhush-corp/shop"), "second", t=-HOUR)
    world.sync()
    assert b"hushhush" not in world.stored_bytes()
    assert set(projects(world).values()) == {str(first)}


@pytest.mark.parametrize("sync_between", [False, True])
def test_a_project_that_was_moved_with_its_transcripts_is_followed(world, sync_between):
    old, new = world.folder / "a-long-name/shop", world.folder / "shop"
    new.mkdir()
    path = session_in(world, old, "s", *wrote("w", 10, "one\n", path=f"{old}/till.py"))
    world.sync()
    path = path.parent.rename((world.root / transcript_name(new, "s")).parent) / path.name
    if sync_between:
        world.sync()
    path.write_bytes(path.read_bytes().replace(b"a-long-name/", b"").replace(b"a-long-name\\\\", b""))
    session_in(world, new, "later", *wrote("x", 20, "two\n", path=f"{new}/till.py"))
    world.sync()
    assert world.rows("SELECT DISTINCT cwd, project FROM sessions") == [(str(new), str(new))]
    assert world.json("sessions", "--orphaned") == []
    assert world.restored("s") == {transcript_name(new, "s"): path.read_bytes()}
    assert [edit["session_id"] for edit in world.json("edits", "till.py")] == ["s", "later"]
    world.cli("verify")


def test_a_file_has_one_history_and_each_worktree_its_own_content(world, shop):
    tax, blog = worktree(shop, world.folder / "tax"), repository(world.folder / "blog")
    for number, (name, top) in enumerate({"tax": tax, "lima": shop / ".claude/worktrees/lima"}.items()):
        session_in(world, top / "src", name, *wrote(name, 10 + number, f"{name}\n", path=f"{top}/src/till.py"))
    session_in(world, blog, "blog", *wrote("blog", 30, "blog\n", path=f"{blog}/till.py"))
    world.sync()
    for name in "src/till.py", shop / "src/till.py", tax / "src/till.py":
        assert [edit["session_id"] for edit in world.json("edits", name)] == ["tax", "lima"]
    assert [world.cli("edits", shop / "src/till.py", "--print", n).stdout for n in (1, 2)] == ["tax\n", "lima\n"]
    assert len(world.json("sessions", "--file", shop / "src/till.py")) == 2
    assert "matches 2 files" in world.cli("edits", "till.py", status=1).stderr
    assert [
        line.split()[-4] for line in world.cli("edits", "src/till.py").stdout.splitlines() if "work on" in line
    ] == [
        "tax",
        "lima",
    ]


@pytest.mark.parametrize("command", ["usage", "sessions", "tail", "search work", "forget --yes", "restore --to out"])
def test_an_ambiguous_name_lists_the_choices(world, command):
    for name in "acme", "birch":
        session_in(world, f"/srv/{name}/cli", name)
    world.sync()
    assert "/srv/acme/cli, /srv/birch/cli" in world.cli(*command.split(), "--project", "cli", status=1).stderr


@pytest.mark.parametrize("command", ["usage --by project", "sessions"])
def test_a_table_has_the_shortest_name_that_is_clear(world, command):
    for name, cwd in {"a": "/srv/acme/cli", "b": "/srv/birch/cli", "c": "/srv/shop"}.items():
        session_in(world, cwd, name)
    world.sync()
    words = world.cli(*command.split()).stdout.split()
    assert {"acme/cli", "birch/cli", "shop"} <= set(words)
    assert {row["project"] for row in world.json(*command.split())} == set(projects(world).values())


def test_a_clone_that_is_gone_gives_up_the_name(world, shop):
    session_in(world, shop, "own")
    session_in(world, scratch := repository(world.folder / "scratch", SHOP), "borrowed", t=HOUR)
    world.sync()
    shutil.rmtree(scratch)
    world.sync()
    assert set(projects(world).values()) == {str(shop)}


def test_a_path_that_has_held_two_repositories_has_two_histories(world, shop):
    blog, review = repository(world.folder / "blog"), world.folder / "review"
    for number, main in enumerate([shop, blog]):
        shutil.rmtree(review, ignore_errors=True)
        session_in(world, worktree(main, review), main.name, *wrote(main.name, number, "x", path=f"{review}/README"))
        world.sync()
    for folder, session in (shop, "shop"), (blog, "blog"), (review, "blog"):
        assert [edit["session_id"] for edit in world.json("edits", folder / "README")] == [session]
    assert world.cli("edits", shop / "README").stdout.splitlines()[0].endswith("shop/README")
