"""A missing config lifts no exclusion, and what is excluded but stored stays on the machine."""

import json
from pathlib import Path

import pytest

from tailer.sources.projects import encoded
from tests.support.beside import CHECKPOINT
from tests.support.records import MAIN, OTHER, SESSION, assistant, jsonl, tool, user
from tests.support.world import World, cli

SECRET = f"-srv-secret-api/{OTHER}.jsonl"
HIDDEN = jsonl(assistant("hidden", sessionId=OTHER, cwd="/srv/secret/api"))
MOVED = jsonl(
    assistant("m", sessionId="moved", cwd="/w/left"),
    {"type": "relocated", "sessionId": "moved", "relocatedCwd": "/w/yard"},
)
EXCLUDE = 'exclude = ["/srv/secret"]\n'


@pytest.fixture
def config(world):
    def with_text(text):
        (world.folder / "c.toml").write_text(text)
        return "--config", world.folder / "c.toml"

    return with_text


@pytest.mark.parametrize("text", [None, "", "sweep_seconds = 5"])
def test_only_a_config_with_the_key_changes_the_exclusions(world, config, text):
    world.write(SECRET, HIDDEN)
    assert "keeps" not in world.cli("sync", *config(EXCLUDE)).stderr
    laptop = World(world.folder / "laptop")
    laptop.write(SECRET, HIDDEN)
    laptop.sync()
    flags = () if text is None else config(text)
    for command in ["sync"], ["rebuild"], ["import", laptop.db], ["sync"]:
        (line,) = world.cli(*command, *flags).stderr.splitlines()
        assert "exclude" in line and world.uuids() == []
    status = world.json("status", *flags)
    assert (status["remembered_settings"], status["bytes_behind"]) == (line, 0)
    world.cli("sync", *config("exclude = []"))
    assert (world.uuids(), world.json("status")["remembered_settings"]) == (["hidden"], None)


def test_without_a_config_file_all_that_shapes_the_rows_stays(world, config):
    world.write(MAIN, jsonl(assistant("a", model="relay"), *tool("c")))
    world.write(CHECKPOINT, b"private")
    text = """
        files_beside_projects = false
        tool_text_days = 1
        projects = { yard = ["/home/ada/*"] }
        prices = [{ model = "relay", same_as = "claude-opus-4-7" }]"""
    world.cli("sync", *config(text))
    before = world.answers()
    for command in "sync", "rebuild":
        assert "prices, projects, tool_text_days, files_beside_projects" in world.cli(command).stderr
        assert world.answers() == before
    world.cli("sync", *config(""))
    assert world.rows("SELECT project, (SELECT count(*) FROM catalog) FROM sessions") == [("/home/ada/garden", 2)]


@pytest.mark.parametrize("text", [EXCLUDE, f"[team]\n{EXCLUDE}"])
def test_what_was_stored_before_is_not_pushed_even_without_the_config(world, config, text):
    world.write(SECRET, HIDDEN)
    world.load(assistant("a"))
    assert OTHER in world.cli("push", "--dry-run").stdout
    world.cli("sync", *config(text))
    sent = world.cli("push", "--dry-run").stdout
    assert SESSION in sent and OTHER not in sent
    assert world.json("status")["excluded_but_stored"] == ([] if "team" in text else ["/srv/secret/api"])


@pytest.mark.parametrize("pattern", ["/srv/shop", "shop", "/tmp/clone"])
def test_an_exclusion_covers_every_folder_of_its_project(world, config, pattern):
    for number, cwd in enumerate(["/srv/shop", "/tmp/clone", "/tmp/clone/api", "/tmp/clone2"]):
        world.write(f"{cwd.replace('/', '-')}/s{number}.jsonl", jsonl(user(cwd, cwd=cwd, sessionId=f"s{number}")))
    world.cli("sync", *config(f'exclude = ["{pattern}"]\n[projects]\n"/srv/shop" = ["/tmp/clone"]'))
    assert world.uuids() == ["/tmp/clone2"]


def test_the_home_folder_covers_only_its_own_sessions(world, scratch_home):
    for number, cwd in enumerate([scratch_home, scratch_home / "shop"]):
        world.write(f"-{number}/s{number}.jsonl", jsonl(user(f"u{number}", cwd=str(cwd), sessionId=f"s{number}")))
    world.sync()
    world.cli("forget", "--project", scratch_home, "--yes")
    assert world.uuids() == ["u1"]


TOP = Path.home().anchor.replace("\\", "/")  # On Windows, `/` may be another drive.


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((f'exclude = ["{pattern}"]', "home folder") for pattern in ("~", "~/", TOP, "*", "~/..", "home")),
        *((f'exclude = ["{pattern}"]', "names no folder") for pattern in ("", "./shop", "..")),
        *((f'exclude = ["{pattern}/a"]', "no variable") for pattern in ("$HOME", "${home}", "/a/$USER", "%HOMEPATH%")),
        ('[team]\nexclude = ["$HOME/a"]', "no variable"),
        ('db = "$HOME/a.db"', "no variable"),
        ('[projects]\nshop = ["/a"]\nexclude = ["/b"]', "exclude is below [projects]"),
        ('db = "a\\u0000"', "NUL"),
        ('roots = ["a\\u0000"]', "NUL"),
        pytest.param("exclude = " + "[" * 5000 + "]" * 5000, "TOML", id="brackets"),
    ],
)
def test_a_config_that_cannot_be_meant_is_refused_with_its_cause(world, config, text, cause):
    assert cause in world.cli("sync", *config(text), status=1).stderr
    assert not world.db.exists()


def test_status_counts_unread_checkpoints_and_the_roots_of_earlier_syncs(world, scratch_home):
    world.load(user("u"))
    world.write(CHECKPOINT, b"12345")
    world.write(CHECKPOINT.replace(SESSION, OTHER), b"of no known session")
    assert world.json("status")["bytes_behind"] == 5
    (elsewhere := world.folder / "elsewhere").mkdir()
    cli("sync", "--db", world.db, "--root", elsewhere)
    world.append(MAIN, b"123")
    (default := scratch_home / ".claude/projects/-a").mkdir(parents=True)
    (default / "never-read.jsonl").write_bytes(b"12")
    status = world.json("status")
    assert (status["bytes_behind"], len(status["roots_behind"])) == (10, 2)


def work_in(world, *folders):
    for number, cwd in enumerate(folders):
        session = {"cwd": cwd, "sessionId": f"s{number}"}
        world.write(f"{encoded(cwd)}/s{number}.jsonl", jsonl(assistant(cwd, **session)))


@pytest.mark.parametrize("pattern", ["shop", "/w/clients", "/w/clients/*", "acme"])
def test_the_folders_of_a_named_project_stay_out_after_the_config_is_emptied(world, config, pattern):
    work_in(world, "/w/clients/acme", "/wt/a-1", "/wt/b")
    for text in f'exclude = ["{pattern}"]\n[projects]\nshop = ["/w/clients/acme", "/wt/a-*"]', "", "":
        world.cli("sync", *config(text))
        assert world.uuids() == ["/wt/b"]


def test_a_folder_that_holds_only_a_clone_does_not_exclude_the_project(world, config):
    work_in(world, "/w/shop", "/scratch/clone")
    world.cli("sync", *config('exclude = ["/scratch"]\n[projects]\nshop = ["/w/shop", "/scratch/clone"]'))
    assert world.uuids() == ["/w/shop"]


@pytest.mark.parametrize(
    ("typed", "covered"),
    [
        ("/w/shop-typo", []),
        ("/w/shop/.claude/worktrees/typo", []),
        ("shop", ["s0", "s1"]),
        ("/scratch", ["s5"]),
        ("ada", ["s2"]),
        ("D:\\", ["s4"]),
        ("/w/left", ["moved"]),
    ],
)
def test_a_report_lists_the_sessions_that_forget_would_erase(world, config, typed, covered):
    work_in(world, "/w/shop", "/w/shop-2", "/Users/ada", "/Users/ada/blog", "D:\\a\\b", "/scratch/c")
    world.write("-w-yard/moved.jsonl", MOVED)
    flags = config('[projects]\n"/w/shop" = ["/w/shop-*"]\n"/w/yard" = ["/scratch/c"]')
    world.cli("sync", *flags)
    listing = world.cli("sessions", "--project", typed, "--json", status=not covered).stdout
    assert sorted(row["session_id"] for row in json.loads(listing or "[]")) == covered
    before = set(world.column("SELECT session_id FROM sessions"))
    world.cli("forget", "--project", typed, "--yes", *flags, status=not covered)
    assert sorted(before - set(world.column("SELECT session_id FROM sessions"))) == covered


def test_a_session_that_left_an_excluded_folder_is_named_itself_and_stays_unsent_when_pruned(world, config):
    work_in(world, "/w/yard")
    world.write("-w-yard/moved.jsonl", MOVED)
    world.cli("sync")
    world.cli("sync", *config('exclude = ["/w/left"]'))
    assert world.json("status")["excluded_but_stored"] == ["moved"]
    world.tamper("INSERT INTO push_tokens VALUES ('token', 'client')")
    world.cli("forget", "--older-than", 1, "--yes")
    sent = world.cli("push", "--dry-run").stdout
    assert (world.uuids(), '"s0"' in sent, "moved" in sent) == ([], True, False)
