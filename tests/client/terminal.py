"""A program in a tmux of its own, and a person who types into Claude Code there."""

import json
import os
import re
import select
import signal
import subprocess
import time
from contextlib import suppress

from tests.client.claude import API_KEY
from tests.support.world import PATIENCE

POLL_SECONDS = 0.05
REPEAT_SECONDS = 2


def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


class Terminal:
    def __init__(self, command, socket, environment, folder):
        self._socket, self._environment = socket, environment
        size = ["-x", "160", "-y", "60"]
        self.pid = int(self._tmux("new-session", "-d", "-P", "-F", "#{pane_pid}", "-c", folder, *size, *command))
        self._process = os.pidfd_open(self.pid)
        self._tmux("set-option", "remain-on-exit", "on")  # A failure can then show the last screen.

    def _tmux(self, *arguments):
        command = ["tmux", "-S", self._socket, "-f", os.devnull, *arguments]
        return subprocess.check_output(command, env=self._environment, encoding="utf-8", timeout=PATIENCE)

    def screen(self):
        return self._tmux("capture-pane", "-p").replace("\N{NO-BREAK SPACE}", " ")

    def write(self, text):
        self._tmux("send-keys", "-l", text)

    def press(self, key):
        self._tmux("send-keys", key)

    def press_until(self, key, condition, what):
        """A dialog ignores keys in its first moments, and nothing shows when those are over."""

        def press_works():
            self.press(key)
            return comes_true(condition, REPEAT_SECONDS)

        self.wait_until(lambda: condition() or press_works(), what)

    def wait_until(self, condition, what):
        assert comes_true(condition, PATIENCE), f"waited in vain for {what}:\n{self.screen()}"

    def wait_for(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE), pattern)

    def has_ended(self, seconds=0):
        return bool(select.select([self._process], [], [], seconds)[0])

    def close(self):
        self._tmux("kill-server")
        if not self.has_ended(seconds=5):
            signal.pidfd_send_signal(self._process, signal.SIGKILL)
            assert self.has_ended(PATIENCE)
        os.close(self._process)


class Person(Terminal):
    """All that depends on how Claude Code draws its input line and its menus."""

    POINTER = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}"

    def __init__(self, claude, settings, *flags):
        first_run_answers = {
            "hasCompletedOnboarding": True,
            "projects": {str(claude.project): {"hasTrustDialogAccepted": True}},
            "customApiKeyResponses": {"approved": [API_KEY]},
        }
        clients_file = claude.home / ".claude.json"
        known = json.loads(clients_file.read_text()) if clients_file.exists() else {}
        clients_file.write_text(json.dumps(known | first_run_answers))
        (claude.home / ".claude").mkdir(exist_ok=True)
        if settings is not None:
            (claude.home / ".claude/settings.json").write_text(json.dumps(settings))
        command = [claude.program, "--permission-mode", "manual", *flags]
        super().__init__(command, claude.home / "tmux", claude.environment, claude.project)
        self._state_file = claude.home / f".claude/sessions/{self.pid}.json"

    def state(self):
        """What Claude Code says about its own process."""
        with suppress(FileNotFoundError, ValueError):  # It is being written.
            return json.loads(self._state_file.read_text())
        return {}

    def wait_until_idle(self):
        self.wait_until(lambda: self.state().get("status") == "idle", "the end of the turn")

    def input_line(self):
        lines = re.findall(r"─\n(.*)\n─", self.screen())
        return lines[-1].removeprefix(self.POINTER).strip() if lines else None

    def type(self, text):
        """Enter must come apart from the text, or it counts as part of a paste."""
        self.wait_until(lambda: self.input_line() is not None, "the input line")
        self.write(text)
        self.wait_until(lambda: (self.input_line() or "").endswith(text.removeprefix("!")), f"the echo of {text}")
        self.press("Enter")

    def read_reply(self, cue):
        self.wait_for(rf"Done with {cue}\.")
        self.wait_until_idle()

    def play(self, cue):
        self.type(f"PLAY:{cue}")
        self.read_reply(cue)

    def choose(self, option, key="Down"):
        """Move through a menu with this key, and take the option that matches."""
        self.wait_for(rf"^ +({self.POINTER} )?(\d\. )?{option}")
        while not re.fullmatch(rf"(\d\. )?{option}", current := self._selected()):
            self.press_until(key, lambda: self._selected() != current, f"the option after {current}")
        self.press_until("Enter", lambda: self._selected() != current, f"the choice of {current}")

    def _selected(self):
        lines = re.findall(rf"(?m)^ +{self.POINTER} (.*)", self.screen())
        return lines[-1].strip() if lines else ""

    def rewind_to_before(self, prompt, option="Restore conversation"):
        self.type("/rewind")
        self.wait_for(r"\(current\)")
        self.choose(prompt, key="Up")
        self.choose(option)
        self.wait_until(lambda: self.input_line() == prompt, "the rewound prompt")
        self.press("C-u")
        self.wait_until(lambda: self.input_line() != prompt, "an empty input line")

    def status_line(self):
        lines = re.findall(r"(?m)^ +(.* today\b.*)", self.screen())
        return lines[-1] if lines else ""

    def leave(self):
        self.type("/exit")
        self.wait_until(self.has_ended, "the exit")
