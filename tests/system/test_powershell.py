"""The commands for Windows. Those that run need PowerShell, as `pwsh`."""

import json
import shutil
import subprocess

import pytest

from tailer import system
from tailer.system.desktop import desktop_command
from tailer.system.shell import PowerShell
from tests.support.records import MAIN, SESSION, user

needs_pwsh = pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
QUOTE = "'"
ODD = "it's \u2019; $(exit 3) [a] `n & é"


@pytest.fixture(autouse=True)
def on_windows(monkeypatch):
    monkeypatch.setattr(system, "is_windows", lambda: True)


def pwsh(script):
    done = subprocess.run(["pwsh", "-NoProfile", "-Command", script], capture_output=True, encoding="utf-8")
    return done.stdout.splitlines()


def resume_of(world, name=MAIN, **fields):
    world.load(user("u", "compost", **fields), name=name)
    return world.json("search", "compost")[0]["resume"]


def test_the_printed_command_stops_at_a_failure(world):
    (folder := world.folder / "o'brien").mkdir()
    assert resume_of(world, cwd=str(folder)) == f"tailer resume '{SESSION}' --db '{world.db}'"
    assert world.cli("resume", SESSION, "--print").stdout == (
        f"cd -LiteralPath '{str(folder).replace(QUOTE, 2 * QUOTE)}'; "
        f"if ($?) {{ $env:CLAUDE_CONFIG_DIR = '{world.folder}'; claude --resume '{SESSION}' }}\n"
    )


def test_a_session_id_cannot_get_out_of_a_cmd_file(world):
    assert "tailer resume 'a_ _calc'" in resume_of(world, sessionId='a" &calc')


@needs_pwsh
@pytest.mark.slow
@pytest.mark.parametrize("exists", [True, False])
def test_powershell_takes_a_transcripts_text_as_text(world, exists):
    (folder := world.folder / ODD).mkdir()
    resume = resume_of(world, "-p/1e3.jsonl", cwd=str(folder), sessionId="1e3")
    assert pwsh(f"function tailer {{ $args }}; {resume}") == ["resume", "1e3", "--db", str(world.db)]
    start = world.cli("resume", "1e3", "--print").stdout
    if not exists:
        folder.rmdir()
    said = pwsh(f"function claude {{ $PWD.Path; $env:CLAUDE_CONFIG_DIR; $args }}; {start}")
    assert said == ([str(folder), str(world.folder), "--resume", "1e3"] if exists else [])


@needs_pwsh
@pytest.mark.slow
def test_the_notifications_script_has_no_syntax_error():
    parse = "[System.Management.Automation.Language.Parser]::ParseInput($args[0], [ref]$null, [ref]$errors)"
    count_errors = f"function errors {{ $errors = $null; $null = {parse}; $errors.Count }}"
    calls = (PowerShell().command(["errors", script]) for script in (desktop_command("")[-1], "1 +"))
    assert pwsh("; ".join([count_errors, *calls])) == ["0", "1"]


def test_a_notifications_text_is_no_part_of_its_script():
    assert "compost" not in json.dumps(desktop_command("compost"))
