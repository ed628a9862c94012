import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tailer.derive import reparse
from tailer.ingest import backlog
from tailer.store.archive import chunks
from tailer.system import native
from tests.support.world import TAILER, World, scratch_environment, set_time_zone

SLOW_FOLDERS = ("client", "systemd", "team", "web")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--claude", metavar="PATH", help="a real Claude Code, for tests/client")
    parser.addoption("--debian", metavar="FILE", help="a Debian root as a tar file, for tests/systemd")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in SLOW_FOLDERS or "spawn" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        if sys.platform == "win32" and (needs := item.get_closest_marker("posix")):
            item.add_marker(pytest.mark.skip(f"needs POSIX: {needs.args[0]}"))
        if sys.platform != "linux" and (needs := item.get_closest_marker("linux")):
            item.add_marker(pytest.mark.skip(f"needs Linux: {needs.args[0]}"))


@pytest.fixture(autouse=True)
def only_slow_tests_start_processes(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("mark this test as slow"))


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, tmp_path_factory, monkeypatch):
    """No test may see this machine's own transcripts, config, systemd or PostgreSQL."""
    for name in list(os.environ):
        if name.startswith(("CLAUDE_", "XDG_", "TAILER_", "DBUS_", "NOTIFY_SOCKET", "NO_COLOR", "PG", "PYTHONSAFE")):
            monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    for name, value in scratch_environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "rules"))  # Compiling takes seconds.
    monkeypatch.setenv("COLUMNS", "80")
    set_time_zone(monkeypatch, "UTC0")
    return home


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    """So that a few kilobytes take many transactions, to read or to derive again."""
    monkeypatch.setattr(backlog, "SMALL_BATCH", 3000)
    monkeypatch.setattr(backlog, "BATCH", 6000)
    monkeypatch.setattr(chunks, "SMALL", 0)
    monkeypatch.setattr(reparse, "BATCH_BYTES", 1500)


@pytest.fixture
def spawn(world):
    """Start a real `tailer` process on the world. Any that outlive the test are killed."""
    processes = []

    def start(command="run", *arguments, **options):
        with world.log.open("ab") as log:
            processes.append(subprocess.Popen([*TAILER, *world.arguments(command, *arguments)], stderr=log, **options))
        return processes[-1]

    yield start
    for process in processes:
        if sys.platform == "win32" and process.poll() is None:
            native.kill_with_children(process.pid)  # A command that has restarted runs as a child there.
        process.kill()
        process.wait()
