"""`[projects]` in the config, and whether a session is still on disk."""

import pytest

from tests.support.records import AGENT, FOLDER, MAIN, SESSION, assistant, jsonl, user


@pytest.fixture
def configure(world, monkeypatch):
    monkeypatch.setenv("TAILER_CONFIG", str(file := world.folder / "config.toml"))
    file.touch()
    return file.write_text


def work_in(world, *folders):
    for number, cwd in enumerate(folders):
        world.write(f"-p/s{number}.jsonl", jsonl(assistant(f"a{number}", sessionId=f"s{number}", cwd=cwd)))
    world.cli("sync")


def projects(world):
    return world.column("SELECT project FROM token_usage ORDER BY session_id")


def test_a_change_applies_to_history_and_can_be_undone(world, configure):
    folders = ["/srv/shop", "/srv/shop.trees/a/b", "/clone/.claude/worktrees/x", "/srv/shop-old", "c:\\code\\shop"]
    work_in(world, *folders)
    before = projects(world)
    configure("""[projects]\n"/srv/shop/" = ["/srv/shop.trees/*", "/clone/", 'C:\\code\\*']\nother = ["/srv/*/b"]""")
    world.cli("sync")
    folded = ["/srv/shop", "/srv/shop", "/srv/shop", "/srv/shop-old", "/srv/shop"]
    assert projects(world) == folded
    assert world.json("usage", "--project", "shop")[0]["requests"] == 4
    assert world.column("SELECT cwd FROM sessions ORDER BY session_id") == folders
    world.cli("verify")
    world.cli("rebuild")
    assert projects(world) == folded
    configure("")
    world.cli("sync")
    assert projects(world) == before


@pytest.mark.posix("symbolic links")
def test_a_pattern_may_begin_at_home_and_go_through_a_link(world, configure, scratch_home):
    (scratch_home / "code").symlink_to(world.root)
    configure('[projects]\nshop = ["~/code/shop-*"]')
    work_in(world, f"{world.root}/shop-1")
    assert projects(world) == ["shop"]


def test_a_folded_folder_is_still_orphaned_and_is_forgotten_only_with_its_project(world, configure):
    configure(f"[projects]\nshop = ['/gone', '{world.root}']")
    work_in(world, "/gone", str(world.root))
    assert [row["session_id"] for row in world.json("sessions", "--orphaned")] == ["s0"]
    assert "one folder of the project shop" in world.cli("forget", "--project", "/gone", "--yes", status=1).stderr
    assert f"worked in:\n  /gone\n  {world.root}\n" in world.cli("forget", "--project", "shop", input="y").stderr
    assert world.column("SELECT session_id FROM sessions") == []


@pytest.mark.parametrize("entry", ['shop = "/a"', "shop = [1]", 'shop.old = ["/a"]', '"" = ["/a"]'])
def test_a_wrong_entry_is_one_line(world, configure, entry):
    configure(f"[projects]\n{entry}")
    (line,) = world.cli("sync", status=1).stderr.splitlines()
    assert "project" in line.partition("config.toml")[2]


def test_a_session_is_missing_once_its_main_transcript_is_nowhere(world):
    copies = [world.write(name, jsonl(user("u"))) for name in (MAIN, f"-mirror/{SESSION}.jsonl")]
    world.write(f"{FOLDER}/{SESSION}.orphaned-1.jsonl", jsonl(user("o")))
    world.load(assistant("x", agentId="scout"), name=AGENT)
    for copy in copies:
        assert world.value("SELECT missing_since FROM sessions") is None
        copy.unlink()
        world.sync()
    assert world.value("SELECT missing_since FROM sessions") == world.value("SELECT max(missing_since) FROM files")
    world.load(user("u"))
    assert world.value("SELECT missing_since FROM sessions") is None
