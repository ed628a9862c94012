import sys
from pathlib import Path

import pytest

from tailer import config
from tailer.config import file
from tests.support.records import CWD, MAIN, SESSION, assistant, jsonl, user
from tests.support.world import REPOSITORY, cli, contents, is_private


def test_nothing_needs_setting(scratch_home):
    (transcript := scratch_home / ".claude/projects" / MAIN).parent.mkdir(parents=True)
    transcript.write_bytes(jsonl(user("u")))
    assert "from 1 file" in cli("sync").stdout
    assert is_private(config.load().db)
    assert config.load().db.is_relative_to(scratch_home)


def test_claude_config_dir_names_the_default_roots(monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/a, /b,")
    assert [root.path for root in config.load().roots] == [Path(home, "projects").absolute() for home in ("/a", "/b")]


def test_claude_config_dir_is_one_path_if_that_folder_exists(monkeypatch, tmp_path):
    (home := tmp_path / "Lovelace, Ada").mkdir()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home))
    assert [root.path for root in config.load().roots] == [home / "projects"]


COWORK_HOMES = [".config/Claude", "Library/Application Support/Claude"]


@pytest.mark.parametrize("home", ["AppData/Roaming/Claude"] if sys.platform == "win32" else COWORK_HOMES)
def test_coworks_transcripts_are_found_and_its_other_files_are_not(scratch_home, home):
    task = scratch_home / home / "local-agent-mode-sessions/account/organisation/local_1"
    for name in f".claude/projects/{MAIN}", "outputs/data.jsonl", f"outputs/{MAIN}":
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_bytes(jsonl(user("u")))
    assert "from 1 file" in cli("sync").stdout
    cli("restore", SESSION, "--to", scratch_home / "out")
    assert list(contents(scratch_home / "out")) == [MAIN]


@pytest.mark.skipif(sys.platform != "linux", reason="the example shows Linux's paths")
def test_the_example_shows_every_key_with_its_default():
    example = REPOSITORY / "config.example.toml"
    assert config.load(str(example))._replace(config_file=None) == config.load()._replace(exclude=())
    for key in file._KEYS | file._ROOT_KEYS | file._PRICE_KEYS | file._TEAM_KEYS | file._ALERT_KEYS:
        assert f"{key} = " in example.read_text() or f"[{key}]" in example.read_text()


def test_flags_beat_variables_which_beat_the_file(world, monkeypatch):
    world.write(MAIN, jsonl(user("u")))
    (file := world.folder / "c.toml").write_bytes(b'\xef\xbb\xbfdb = "file.db"\r\n\r\nroots = ["."]\r\n')
    monkeypatch.setenv("TAILER_CONFIG", str(file))
    assert "from 1 file" in cli("sync").stdout
    monkeypatch.setenv("TAILER_DB", str(world.folder / "variable.db"))
    monkeypatch.setenv("TAILER_ROOT", str(Path.home()))
    assert "from 0 files" in cli("sync").stdout
    assert "from 1 file" in world.cli("sync").stdout
    assert sorted(path.name for path in world.folder.glob("*.db")) == ["file.db", "store.db", "variable.db"]


def test_labelled_roots_add_up_and_exclusions_hold(world):
    world.write(f"laptop/{MAIN}", jsonl(user("hidden")))
    world.write("laptop/-shed/a.jsonl", jsonl(assistant("a", sessionId="a", cwd="/shed")))
    world.write("desk/projects/-shed/b.jsonl", jsonl(assistant("b", sessionId="b", cwd="/shed")))
    world.write("desk/projects/-tmp-x/c.jsonl", jsonl(user("hidden")))
    for label in "desk", "office":
        (file := world.root / "c.toml").write_text(
            f'roots = [{{path = "laptop", label = "laptop"}}, {{path = "desk", label = "{label}"}}]\n'
            f'exclude = ["{CWD}", "-tmp-*"]'
        )
        cli("sync", "--config", file, "--db", world.db)
        for view in "files", "sessions", "token_usage":
            assert world.rows(f"SELECT session_id, source FROM {view} ORDER BY 1") == [("a", "laptop"), ("b", label)]


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (b"rots = []", "unknown key 'rots'"),
        (b"roots = [{path = 'a', lable = 'b'}]", "unknown key 'roots.lable'"),
        (b"roots = 'a'", "roots must be of type list"),
        (b"roots = [1]", "must be a table"),
        (b"exclude = [1]", "list of strings"),
        (b"line_limit_mib = 0", "from 1 to 256"),
        (b"sweep_seconds = nan", "out of range"),
        (b"[[prices]]\nmodel = 'm'", "prices.input is missing"),
        (b"db = ", "bad TOML"),
        ("db = 'x'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_config_gets_one_line(world, toml, cause):
    (file := world.folder / "c.toml").write_bytes(toml)
    (line,) = world.cli("sync", "--config", file, status=1).stderr.splitlines()
    assert cause in line
    assert not world.db.exists()


@pytest.mark.parametrize(
    ("flag", "cause"), [("--root", "no such folder"), ("--config", "cannot read"), ("--db", "cannot write to")]
)
def test_a_bad_path_gets_one_line(world, flag, cause):
    (line,) = world.cli("sync", flag, world.write("file", b"") / "below", status=1).stderr.splitlines()
    assert cause in line
