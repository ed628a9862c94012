import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tailer import system
from tailer.service import STEMS, Job, launchd, systemd, task_scheduler
from tailer.service.launchd import RETRY_SECONDS
from tests.support.world import REPOSITORY, cli

pytestmark = pytest.mark.posix("the mocks of systemctl and launchctl are shell scripts")


@pytest.fixture(autouse=True)
def on_linux(monkeypatch):
    """Keep the tests away from the real launchd on a Mac."""
    monkeypatch.setattr(system, "is_macos", lambda: False)


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    """Install a fake `systemctl` that only records its calls."""
    (program := tmp_path / "bin" / "systemctl").parent.mkdir()
    program.write_text('#!/bin/sh\necho "$@" >> "$0.calls"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program.with_suffix(".calls")


@pytest.mark.slow
def test_install_fills_in_this_installation_and_uninstall_undoes_it(world, systemctl, monkeypatch):
    monkeypatch.chdir(world.folder)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/srv/claude")
    cli("service", "install", "--db", "100% $mine.db", "--root", "projects")
    unit = systemd.paths("run")[0].read_text().splitlines()
    (command,) = (line.removeprefix("ExecStart=") for line in unit if line.startswith("ExecStart="))
    arguments = ["run", "--db", f"{world.folder}/100%% $$mine.db", "--root", str(world.root)]
    assert shlex.split(command) == [sys.executable, "-P", "-m", "tailer", *arguments]
    assert "Environment=CLAUDE_CONFIG_DIR=/srv/claude" in unit
    cli("service", "uninstall")
    assert not systemd.paths("run")[0].exists()
    calls = [line.split()[1] for line in systemctl.read_text().splitlines()]
    assert calls == ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]


@pytest.fixture
def team_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "passwords").touch()
    monkeypatch.setenv("PGPASSFILE", "passwords")
    monkeypatch.setenv("SSL_CERT_FILE", "/etc/team.crt")
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    (file := tmp_path / "team.toml").write_text('[team]\ndsn = "postgresql://ada:hunter2@127.0.0.1/usage"\n')
    return file


@pytest.mark.slow
def test_a_team_gets_a_timer_of_its_own_with_no_password(world, systemctl, team_config):
    result = cli("service", "install", "--db", world.db, "--config", team_config, "--root", world.root)
    assert "does not get PGPASSWORD" in result.stderr
    daemon, push, timer = (path.read_text() for path in [*systemd.paths("run"), *systemd.paths("push")])
    assert f"-m tailer push --db {world.db} --config {team_config}\n" in push
    assert f"Environment=PGPASSFILE={team_config.parent}/passwords\n" in push
    assert "Environment=SSL_CERT_FILE=/etc/team.crt\n" in push
    assert "RestrictAddressFamilies=AF_UNIX\n" in daemon and "RestrictAddressFamilies" not in push
    assert "hunter2" not in daemon + push + timer + result.output and "PG" not in daemon
    assert "--user enable tailer-push.timer" in systemctl.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_the_timer_goes_with_the_dsn_or_the_service(systemctl, team_config, command):
    cli("service", "install", "--config", team_config)
    team_config.write_text("[team]")
    cli("service", command, "--config", team_config)
    assert [path for path in systemd.paths("push") if path.exists()] == []
    assert "--user disable --now tailer-push.timer" in systemctl.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("manager", "mock"), [(systemd, "systemctl"), (launchd, "launchctl")])
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_the_alerts_have_a_service_while_the_config_has_any(request, tmp_path, manager, mock, command):
    calls = request.getfixturevalue(mock)
    (config := tmp_path / "config.toml").write_text('[[alerts]]\nwhen = "waiting"\ncommand = ["tell", "hunter2"]')
    cli("service", "install", "--config", config)
    (file,) = manager.paths("alerts")
    assert "alerts" in file.read_text() and str(calls.parent) in file.read_text()  # That is in PATH.
    assert "hunter2" not in file.read_text() and "RestrictAddressFamilies" not in file.read_text()
    assert re.search("enable .*tailer-alerts", calls.read_text())
    calls.unlink()
    config.write_text("")
    cli("service", command, "--config", config)
    assert not file.exists() and re.search("(disable|bootout) .*tailer-alerts", calls.read_text())


@pytest.mark.slow
def test_install_says_what_to_do_without_systemd(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "start `tailer run` and any `tailer alerts` at login" in cli("service", "install", status=1).stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("home", ["plain", "o'brien", 'a "b" \\ [c]* $d 5%', "with space"])
def test_systemd_accepts_the_units(systemctl, tmp_path, team_config, monkeypatch, home):
    (python := tmp_path / home).symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    team_config.write_text(team_config.read_text() + '[[alerts]]\nwhen = "waiting"')
    cli("service", "install", "--db", tmp_path / 'odd "\\ \n é.db', "--config", team_config)
    for unit in (
        *systemd.paths("run"),
        *systemd.paths("push"),
        *systemd.paths("alerts"),
        REPOSITORY / "systemd/tailer.service",
    ):
        command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", unit]
        done = subprocess.run(command, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def launchctl(tmp_path, monkeypatch):
    """Install a fake `launchctl`. It refuses the first `bootstrap`, as the real one does while an agent is stopping."""
    (program := tmp_path / "bin" / "launchctl").parent.mkdir()
    refuse_once = '[ "$1" != bootstrap ] || [ -e "$0.refused" ] || { : > "$0.refused"; echo busy >&2; exit 5; }'
    program.write_text(f'#!/bin/sh\necho "$@" >> "$0.calls"\n{refuse_once}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setattr(system, "is_macos", lambda: True)
    monkeypatch.setattr(launchd, "RETRY_SECONDS", 0)
    return program.with_suffix(".calls")


@pytest.mark.slow
def test_on_macos_it_is_a_launchd_agent(world, launchctl, scratch_home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/srv/claude")
    database = world.folder / "<R&D> é.db"
    assert "Library/Logs/tailer.log" in cli("service", "install", "--db", database).stdout
    file = scratch_home / "Library/LaunchAgents/local.tailer.plist"
    agent = plistlib.loads(file.read_bytes())
    assert agent["ProgramArguments"] == [sys.executable, "-P", "-m", "tailer", "run", "--db", str(database)]
    assert agent["EnvironmentVariables"] == {
        "CLAUDE_CONFIG_DIR": "/srv/claude",
        "TAILER_LOG": agent["StandardErrorPath"],
    }
    assert (agent["Label"], agent["RunAtLoad"], agent["KeepAlive"]) == (file.stem, True, {"SuccessfulExit": False})
    assert Path(agent["StandardErrorPath"]).parent.is_dir()
    cli("service", "uninstall")
    assert not file.exists() and not systemd.paths("run")[0].exists()
    domain = f"gui/{os.getuid()}"
    stop, start = f"bootout {domain}/local.tailer", f"bootstrap {domain} {file}"
    assert launchctl.read_text().splitlines() == [stop, f"enable {domain}/local.tailer", start, start, stop]


def test_a_second_install_waits_while_launchd_stops_the_first(launchctl, monkeypatch):
    slept = []
    monkeypatch.setattr(launchd, "RETRY_SECONDS", RETRY_SECONDS)
    monkeypatch.setattr(launchd.time, "sleep", slept.append)
    monkeypatch.setattr(launchd, "failure_of", lambda words: "bootstrap" in words and sum(slept) < 20 and "busy")
    assert "Started" in cli("service", "install").stdout


@pytest.mark.slow
def test_on_macos_the_timer_is_a_second_agent(launchctl, scratch_home, team_config):
    cli("service", "install", "--config", team_config)
    file = scratch_home / "Library/LaunchAgents/local.tailer-push.plist"
    agent = plistlib.loads(file.read_bytes())
    assert (agent["Label"], agent["StartInterval"], agent["ProgramArguments"][4]) == (file.stem, 900, "push")
    assert "KeepAlive" not in agent and b"hunter2" not in file.read_bytes()
    cli("service", "uninstall")
    assert list(file.parent.iterdir()) == []


@pytest.mark.slow
def test_what_launchd_cannot_do_is_one_line(launchctl, tmp_path):
    assert "control characters" in cli("service", "install", "--db", tmp_path / "\x01.db", status=1).stderr
    launchctl.with_suffix("").unlink()
    assert "launchctl is not installed" in cli("service", "install", status=1).stderr


@pytest.mark.posix("symbolic links in a clone")
def test_each_unit_has_its_one_source_in_the_systemd_folder():
    units = [path.name for job in STEMS for path in systemd.paths(job)]
    packaged = {(REPOSITORY / "tailer/service" / unit).resolve() for unit in units}
    assert packaged == set((REPOSITORY / "systemd").resolve().iterdir())


@pytest.mark.parametrize("manager", [systemd, launchd, task_scheduler])
@pytest.mark.parametrize("name", ["a.db", "<R&D> $5 é.db"])
def test_each_manager_knows_the_database_of_its_daemon(tmp_path, manager, name):
    for path, data in manager.files(Job("run", ["python", "run", "--db", str(tmp_path / name)], {})).items():
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
    assert (manager.runs_on(tmp_path / name), manager.runs_on(tmp_path / name[:-1])) == (True, False)
