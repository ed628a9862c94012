"""Test what each command imports, since that decides how fast it starts."""

import re
import subprocess
import sys

import pytest

import tailer
from tests.support.live import client
from tests.support.records import assistant
from tests.support.world import cli

pytestmark = pytest.mark.slow

PARSER = {"orjson", "tailer.derive.parse.parser", "tailer.transcript.entries"}
WITH_PROC = {"psutil"} if sys.platform == "linux" else set()
UNWANTED = {
    "statusline": PARSER | {"click", "dataclasses", "logging", "tailer.derive.rows"} | WITH_PROC,
    "usage": PARSER | {"tailer.derive.rows"},
    "sessions": PARSER | {"tailer.derive.rows", "tailer.reports.search.results"},
    "search word": PARSER | {"tailer.derive.rows"},
    "now": PARSER | {"tailer.derive.rows"},
    "status": PARSER | {"tailer.derive.rows", "tailer.sources.reader"},
    "sync": {"asyncio", "psutil", "sqlite_utils", "watchfiles"},
}


def loaded_by(*arguments):
    command = [sys.executable, "-v", *arguments]
    ran = subprocess.run(command, input="{}", capture_output=True, encoding="utf-8", check=True)
    return set(re.findall(r"(?m)^import '([\w.]+)'", ran.stderr))


@pytest.mark.parametrize("command", UNWANTED)
def test_a_command_loads_nothing_heavy_that_it_does_not_use(world, command):
    world.load(assistant("a"))
    client(world, "waiting")
    (config := world.folder / "config.toml").write_text("sweep_seconds = 5")
    loaded = loaded_by("-m", "tailer", *world.arguments(*command.split(), "--config", config))
    assert "sqlite3" in loaded
    assert loaded & UNWANTED[command] == set()


def test_the_packages_names_load_on_first_use():
    assert {name for name in loaded_by("-c", "import tailer") if "tailer" in name} == {"tailer"}
    names = {}
    exec("from tailer import *", names)
    assert [names[name].__name__ for name in tailer.__all__] == tailer.__all__
    assert set(tailer.__all__) <= set(dir(tailer))
    assert not hasattr(tailer, "dataclass")


def test_help_groups_the_commands_and_cuts_none_short():
    shown = cli("--help").stdout
    assert re.search(r"Fill the database:\n  setup .*\n  run .*\n  sync .*Read it:\n  usage ", shown, re.DOTALL)
    assert "...\n" not in shown.partition("\n")[2]


def test_a_misspelled_command_is_wrong_usage():
    assert "No such command 'usag'" in cli("usag", status=2).stderr
