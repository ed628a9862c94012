"""The service on Windows. No test may change the machine's own tasks, so `schtasks` is a mock."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tailer import system
from tailer.service import task_scheduler
from tests.support.records import MAIN, jsonl, user
from tests.support.world import cli, until


@pytest.fixture
def schtasks(monkeypatch):
    calls = []
    monkeypatch.setattr(system, "is_windows", lambda: True)
    monkeypatch.setattr(task_scheduler, "failure_of", calls.append)
    monkeypatch.setenv("USERDOMAIN", "SHED")
    monkeypatch.setenv("LOGNAME", "o'brien")
    return calls


def in_task(name, path):
    return ElementTree.parse(task_scheduler.paths(name)[0]).findtext(".//{*}" + path.replace("/", "/{*}"))


def test_install_registers_a_task_at_logon_and_uninstall_deletes_it(world, schtasks):
    database = world.folder / "R&D é.db"
    assert "tailer.log" in cli("service", "install", "--db", database).stdout
    assert in_task("run", "LogonTrigger/UserId") == in_task("run", "Principal/UserId") == "SHED\\o'brien"
    assert in_task("run", "Command").endswith('pythonw.exe"')
    assert in_task("run", "Arguments").endswith(f' run --db "{database}"')
    assert (in_task("run", "ExecutionTimeLimit"), in_task("run", "StopIfGoingOnBatteries")) == ("PT0S", "false")
    cli("service", "uninstall")
    assert not task_scheduler.paths("run")[0].exists()
    assert [call[1] for call in schtasks] == ["/Change", "/End", "/Create", "/Run", "/Change", "/End", "/Delete"]
    assert {call[3] for call in schtasks} == {"tailer-o'brien"}


def test_alerts_and_the_push_have_tasks_of_their_own(tmp_path, schtasks):
    (config := tmp_path / "config.toml").write_text('[team]\ndsn = "password=hunter2"\n[[alerts]]\nwhen = "waiting"')
    cli("service", "install", "--config", config)
    assert (in_task("push", "Interval"), in_task("alerts", "Interval")) == ("PT15M", "PT1M")
    assert "hunter2" not in in_task("push", "Arguments")


def test_a_refusal_is_one_line(schtasks, monkeypatch):
    monkeypatch.setattr(task_scheduler, "failure_of", lambda _: "ERROR: Access is denied.")
    assert "did not start it (ERROR: Access is denied.)" in cli("service", "install", status=1).stderr


@pytest.mark.parametrize(("version", "status"), [("0.9.26", 1), ("0.12.3", 1), ("0.12.4", 0), ("1.0.0", 0)])
def test_no_task_is_made_that_would_open_a_console(tmp_path, schtasks, monkeypatch, version, status):
    (tmp_path / "pyvenv.cfg").write_text(f"home = x\nuv = {version}\n")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert ("update uv" in cli("service", "install", status=status).stderr) == bool(status) == (not schtasks)


def test_a_path_that_the_scheduler_would_change_is_refused(tmp_path, schtasks):
    cli("service", "install", "--db", tmp_path / "5% or 6%.db")
    assert "%PATH%" in cli("service", "install", "--db", tmp_path / "5% %PATH%.db", status=1).stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "win32", reason="needs pythonw.exe")
async def test_the_tasks_command_runs_the_daemon_with_its_variables(world, schtasks, monkeypatch):
    world.write(MAIN, jsonl(user("u")))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(world.folder))
    log = cli("service", "install", "--db", world.db).stdout.rpartition("logs to ")[2].strip()
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    with subprocess.Popen(f"{in_task('run', 'Command')} {in_task('run', 'Arguments')}") as daemon:
        try:
            await until(lambda: world.uuids() == ["u"])
            assert "following" in Path(log).read_text()
        finally:
            daemon.kill()
