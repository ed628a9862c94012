"""The config, the database file, and the service unit."""

import os
import shlex
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tailer import config, systemd
from tailer.store import database
from tests.records import CWD, MAIN, SESSION, assistant, jsonl, user
from tests.world import cli, contents

REPOSITORY = Path(__file__).parent.parent


def test_nothing_needs_setting(scratch_home):
    (transcript := scratch_home / ".claude/projects" / MAIN).parent.mkdir(parents=True)
    transcript.write_bytes(jsonl(user("u")))
    assert "from 1 file" in cli("sync").stdout
    assert stat.S_IMODE(config.load().db.stat().st_mode) == 0o600
    assert config.load().db.is_relative_to(scratch_home)


def test_claude_config_dir_names_the_default_roots(monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/a, /b,")
    assert [root.path for root in config.load().roots] == [Path("/a/projects"), Path("/b/projects")]


@pytest.mark.skipif(sys.platform != "linux", reason="the example shows Linux's paths")
def test_the_example_shows_every_key_with_its_default():
    example = REPOSITORY / "config.example.toml"
    assert replace(config.load(str(example)), config_file=None) == config.load()
    for key in config._KEYS | config._ROOT_KEYS | config._PRICE_KEYS:
        assert f"{key} = " in example.read_text()


def test_flags_beat_variables_which_beat_the_file(world, monkeypatch):
    world.write(MAIN, jsonl(user("u")))
    (file := world.folder / "c.toml").write_bytes(b'\xef\xbb\xbfdb = "file.db"\r\n\r\nroots = ["."]\r\n')
    monkeypatch.setenv("TAILER_CONFIG", str(file))
    assert "from 1 file" in cli("sync").stdout
    monkeypatch.setenv("TAILER_DB", str(world.folder / "variable.db"))
    monkeypatch.setenv("TAILER_ROOT", os.environ["HOME"])
    assert "from 0 files" in cli("sync").stdout
    assert "from 1 file" in world.cli("sync").stdout
    assert sorted(path.name for path in world.folder.glob("*.db")) == ["file.db", "store.db", "variable.db"]


def test_labelled_roots_add_up_and_exclusions_hold(world):
    world.write(f"laptop/{MAIN}", jsonl(user("hidden")))
    world.write("laptop/-shed/a.jsonl", jsonl(assistant("a", sessionId="a")))
    world.write("desk/projects/-shed/b.jsonl", jsonl(assistant("b", sessionId="b")))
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


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_a_file_that_is_not_ours_to_write_is_refused_untouched(world, kind):
    if kind == "text":
        world.db.write_text("a shopping list, long enough to be taken for a header" * 9)
    elif kind == "foreign":
        world.tamper("CREATE TABLE files (x)")
    else:
        world.load(user("u"))
        world.tamper("PRAGMA user_version = 999")
    before = contents(world.folder)
    for command in "sync", "rebuild", "usage":
        assert ("newer" if kind == "newer" else "not a tailer database") in world.cli(command, status=1).stderr
    after = contents(world.folder)
    assert after == before or (kind == "newer" and after["store.db"] == before["store.db"])


def test_a_later_migration_applies_to_a_filled_store_or_not_at_all(world, monkeypatch):
    world.load(user("u"))
    (later := world.folder / "9999_later").mkdir()
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, later])
    (later / "1.sql").write_text("CREATE TABLE later (x); NONSENSE;")
    world.cli("sync", status=1)
    assert "older format" in world.cli("usage", status=1).stderr
    (later / "1.sql").write_text("CREATE TABLE later (x);")
    world.cli("sync")
    assert (world.rows("SELECT * FROM later"), world.uuids()) == ([], ["u"])


def test_the_schema_reads_for_a_cautious_client(world):
    world.load(user("u"))
    with closing(sqlite3.connect(world.db)) as db:
        db.execute("PRAGMA trusted_schema = OFF")
        for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')").fetchall():
            db.execute(f"SELECT * FROM {name}").fetchall()
        assert db.execute("SELECT session_id FROM conversation").fetchall() == [(SESSION,)]


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    """A stand-in that only notes its calls."""
    (program := tmp_path / "bin" / "systemctl").parent.mkdir()
    program.write_text('#!/bin/sh\necho "$@" >> "$0.calls"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program.with_suffix(".calls")


def test_install_fills_in_this_installation_and_uninstall_undoes_it(world, systemctl, monkeypatch):
    monkeypatch.chdir(world.folder)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/srv/claude")
    cli("service", "install", "--db", "100% $mine.db", "--root", "projects")
    unit = systemd.unit_path().read_text().splitlines()
    (command,) = (line.removeprefix("ExecStart=") for line in unit if line.startswith("ExecStart="))
    arguments = ["run", "--db", f"{world.folder}/100%% $$mine.db", "--root", str(world.root)]
    assert shlex.split(command) == [sys.executable, "-P", "-m", "tailer", *arguments]
    assert "Environment=CLAUDE_CONFIG_DIR=/srv/claude" in unit
    cli("service", "uninstall")
    assert not systemd.unit_path().exists()
    calls = [line.split()[1] for line in systemctl.read_text().splitlines()]
    assert calls == ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]


def test_install_says_what_to_do_without_systemd(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "start `tailer run` at login" in cli("service", "install", status=1).stderr


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units(systemctl, tmp_path):
    cli("service", "install", "--db", tmp_path / 'odd "\\ \n é.db')
    for unit in systemd.unit_path(), REPOSITORY / "systemd/tailer.service":
        command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", unit]
        done = subprocess.run(command, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
