import os
import re
import subprocess
import sys

import pytest

from tailer.cli import log
from tests.support.records import MAIN
from tests.support.world import PATIENCE, is_private


def as_journal(path):
    path.touch()
    return os.environ | {"JOURNAL_STREAM": f"{path.stat().st_dev}:{path.stat().st_ino}"}


@pytest.mark.parametrize(("stream", "priorities"), [("log", ["<4>", "<3>"]), ("another", ["", ""])])
def test_lines_have_a_priority_only_if_stderr_is_the_journal(world, spawn, stream, priorities):
    environment = as_journal(world.folder / stream)
    world.write(MAIN, b"oops\n")
    spawn("sync", env=environment).wait(PATIENCE)
    spawn("sql", "SELEC", env=environment).wait(PATIENCE)
    warning, error = world.log.read_text().splitlines()
    assert warning.startswith(f"{priorities[0]}{world.root}") and error.startswith(f"{priorities[1]}Error: SQL")


@pytest.mark.slow
def test_each_line_of_a_traceback_has_a_priority(world):
    program = "from tailer.cli import log; log.start(); 1 / 0"
    with world.log.open("ab") as log:
        subprocess.run([sys.executable, "-c", program], env=as_journal(world.log), stderr=log)
    lines = world.log.read_text().splitlines()
    assert {line[:3] for line in lines} == {"<2>"} and "ZeroDivisionError" in lines[-1]


def test_a_log_file_is_rotated_and_gets_the_error_that_ends_a_command(world, monkeypatch):
    monkeypatch.setenv("TAILER_LOG", str(world.log))
    monkeypatch.setattr(log, "LONGEST_FILE", 1000)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    world.log.touch(0o644)
    for _ in range(30):
        assert world.cli("usage", status=1).stderr == ""
    files = sorted(world.folder.glob("log*"))
    assert [(file.name, file.stat().st_size < 1100) for file in files] == [("log", True), ("log.1", True)]
    assert all(map(is_private, files))
    assert re.match(r"20\d\d-.* Error: no database at", world.log.read_text())
