import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tailer import systemd
from tests.support.world import cli

REPOSITORY = Path(__file__).parents[2]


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
