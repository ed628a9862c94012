import io
import sys
import threading

import pytest

from tailer.cli import progress_bar
from tailer.system import progress
from tests.support.records import MAIN, jsonl, user
from tests.support.world import PATIENCE


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.is_written = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.is_written.set()


def test_a_bar_appears_during_a_long_step_and_is_erased_after_an_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress_bar, "DELAY", 0.01)
    with pytest.raises(ZeroDivisionError), progress_bar.showing_progress():
        progress.report("Weeding", 0.25)
        assert terminal.is_written.wait(PATIENCE)
        raise ZeroDivisionError
    line = "Weeding  [#####---------------]  25%"
    assert terminal.getvalue() == f"{line}\r{' ' * len(line)}\r"


def test_quick_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress_bar, "DELAY", 3600)
    with progress_bar.showing_progress():
        assert list(progress.each("Weeding", "abc")) == ["a", "b", "c"]
    assert terminal.getvalue() == ""


@pytest.mark.parametrize(
    "command", ["sync --recheck", "verify", "rebuild", "search --archive fern", "redact --yes", "secrets", "profile"]
)
def test_a_long_command_reports_its_progress_up_to_the_end(world, command):
    world.write(MAIN, jsonl(user("u", "made-up-key-number-0")))
    world.sync()
    shares = []
    with progress.shown_by(lambda label, share: shares.append(share)):
        world.cli(*command.split(), input="made-up-key-number-0")
    assert shares[-1] == 1
    assert all(0 <= share <= 1 for share in shares)
