"""`exclude` and `forget --project` go by a project's real path."""

import pytest

from tailer.sources.projects import encoded
from tests.support.records import OTHER, SESSION, jsonl, user
from tests.support.world import catch_up

DEEP = "/srv/" + "deep/" * 50
CUT = encoded(DEEP)[:200]
QUEUED = {"type": "queue-operation", "content": "a secret, before any cwd"}


def plant(world, folder, cwd, session=SESSION):
    world.write(f"{folder}/{session}.jsonl", jsonl(QUEUED, user(session, cwd=cwd, sessionId=session)))
    world.write(f"{folder}/{session}/tool-results/out.txt", b"output")
    world.write(f"{folder}/{session}/subagents/agent-a.jsonl", jsonl(user("x", cwd="/tmp", sessionId=session)))


def archived(world):
    return world.column("SELECT DISTINCT session_id FROM catalog")


def test_folder_names_are_the_clients():
    assert encoded("/srv/\U0001f34e") == "-srv---"
    assert encoded("C:\\cafe\u0301") == "C--caf-"


@pytest.mark.parametrize(
    ("pattern", "hidden", "kept"),
    [
        (f"{DEEP}shop", (f"{CUT}-a1", f"{DEEP}shop"), (f"{CUT}-b2", f"{DEEP}till")),
        ("*/shop", (f"{CUT}-a1", f"{DEEP}shop"), (f"{CUT}-b2", f"{DEEP}till")),
        ("/srv/\U0001f34e", ("-srv---", "/srv/\U0001f34e"), ("-srv---", "/srv/\U0001f350")),
        ("/srv/clients/*", ("-srv-clients-a-b", "/srv/clients/a/b"), ("-srv-clients-old", "/srv/clients-old")),
        ("/srv/[id]/", ("-srv--id-", "/srv/[id]"), ("-srv-i", "/srv/i")),
        ("/srv/cafe\u0301", ("-srv-caf-", "/srv/caf\u00e9"), ("-srv-cafe", "/srv/cafe")),
        ("C:/shop", ("c--shop", "c:\\shop"), ("D--shop", "D:\\shop")),
        ("/shop", ("-shop--claude-worktrees-a", "/shop/.claude/worktrees/a"), ("-shop-a", "/shop-a")),
        ("/shop", ("-shop-a", "/shop/a"), ("-shop-a", "/shop-a")),
        ("/a/.claude/worktrees/x", ("-a--claude-worktrees-x", "/a/.claude/worktrees/x"), ("-a", "/a")),
        ("shop", ("-srv-shop-api", "/srv/shop/api"), ("-srv-my-shop", "/srv/my-shop")),
        ("sh*/", ("-srv-shop-api", "/srv/shop/api"), ("-srv-fish", "/srv/fish")),
        ("clients/acme", ("-srv-clients-acme-a", "/srv/clients/acme/a"), ("-srv-acme", "/srv/acme")),
        pytest.param("/shop", ("-shop", "/till"), ("-till", "/till"), id="moved into it"),
        pytest.param("/shop", ("-till", "/shop"), ("-till", "/till"), id="moved out of it"),
        pytest.param("-sh*", ("-renamed", "/shop"), ("-till", "/till"), id="a folder's name"),
    ],
)
def test_a_session_goes_by_its_cwd_with_all_its_files(world, pattern, hidden, kept):
    plant(world, *hidden)
    plant(world, *kept, session=OTHER)
    world.sync(exclude=(pattern,))
    assert archived(world) == [OTHER]
    assert world.value("SELECT count(*) FROM catalog") == 3


@pytest.mark.parametrize(
    ("pattern", "cwd"),
    [
        ("links/shop", "real/shop"),
        ("real/shop", "links/shop"),
        ("links/*", "real/shop"),
        ("links/*", "real/shop/inner"),
        ("all/*", "real/shop"),
    ],
)
@pytest.mark.posix("symbolic links")
def test_links_are_resolved_on_both_sides(world, pattern, cwd):
    (world.folder / "real/shop").mkdir(parents=True)
    (world.folder / "links").mkdir()
    (world.folder / "links/shop").symlink_to("../real/shop")
    (world.folder / "all").symlink_to("real")
    plant(world, encoded(f"{world.folder}/{cwd}"), f"{world.folder}/{cwd}")
    plant(world, "-till", "/till", session=OTHER)
    world.sync(exclude=(f"{world.folder}/{pattern}",))
    assert archived(world) == [OTHER]


@pytest.mark.parametrize(("cwd", "in_the_end"), [("shop", []), ("till", [SESSION])])
@pytest.mark.posix("a path of over 260 characters")
def test_a_file_in_an_ambiguous_folder_waits_for_its_cwd(world, cwd, in_the_end):
    path = world.write(f"{CUT}-a1/{SESSION}.jsonl", jsonl(QUEUED))
    with world.ingesting(exclude=(f"{DEEP}shop",)) as ingester:
        catch_up(ingester)
        assert archived(world) == []
        path.write_bytes(jsonl(QUEUED, user("u", cwd=DEEP + cwd)))
        ingester.discovery.notice([str(path)])
        catch_up(ingester)
    assert archived(world) == in_the_end


def test_what_was_read_is_read_no_further_and_is_not_behind(world):
    plant(world, "-srv---", "/srv/\U0001f34e")
    world.sync()
    world.append(f"-srv---/{SESSION}.jsonl", jsonl(user("later")))
    (config := world.folder / "c.toml").write_text('exclude = ["/srv/\U0001f34e"]', encoding="utf-8")
    world.cli("sync", "--config", config)
    assert "later" not in world.uuids()
    assert world.json("status", "--config", config)["bytes_behind"] == 0


@pytest.mark.parametrize(
    ("path", "folder", "neighbour"),
    [(f"{DEEP}shop", f"{CUT}-a1", (f"{CUT}-b2", f"{DEEP}till")), ("/\U0001f34e", "---", ("--", "/_"))],
)
@pytest.mark.posix("a path of over 260 characters")
def test_forget_finds_the_sessions_that_name_no_project(world, path, folder, neighbour):
    plant(world, folder, path)
    world.write(f"{folder}/stub.jsonl", jsonl(QUEUED))
    plant(world, *neighbour, session=OTHER)
    world.write(f"{neighbour[0]}/neighbours-stub.jsonl", jsonl(QUEUED))
    world.sync()
    world.cli("forget", "--project", path, "--keep-copies", "--yes")
    assert sorted(archived(world)) == [OTHER, "neighbours-stub"]


@pytest.mark.parametrize("typed", ["link", "real/"])
@pytest.mark.posix("symbolic links")
def test_forget_takes_every_spelling_of_a_linked_project(world, typed):
    (world.folder / "real").mkdir()
    (world.folder / "link").symlink_to("real")
    plant(world, "-one", f"{world.folder}/real")
    plant(world, "-two", f"{world.folder}/link", session=OTHER)
    plant(world, "-till", "/till", session="kept")
    world.sync()
    world.cli("forget", "--project", f"{world.folder}/{typed}", "--keep-copies", "--yes")
    assert archived(world) == ["kept"]
