"""How to start each program, and where its rows appear."""

import sys
from pathlib import Path

from tests.benchmark.measure import started

# The peers can try the network, so they get a namespace with only a loopback.
OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


class Tailer:
    name = "tailer"
    visible = "SELECT 1 FROM nodes WHERE session_id = ? AND uuid = ?"

    def __init__(self, home, projects):
        self.home, self.projects, self.db = home, projects, home / "tailer.db"
        self.program = Path(sys.executable).with_name("tailer")
        home.mkdir()

    def start(self, *arguments, **options):
        command = [self.program, *arguments]
        return started(command, self.home, TAILER_DB=str(self.db), TAILER_ROOT=str(self.projects), **options)

    def configure(self, text):
        (folder := self.home / ".config/tailer").mkdir(parents=True, exist_ok=True)
        (folder / "config.toml").write_text(text)

    def sync(self):
        return self.start("sync")

    def daemon(self):
        return self.start("run")

    def usage(self):
        return self.start("usage")


class Agentsview:
    name = "agentsview"
    visible = "SELECT 1 FROM messages WHERE session_id = ? AND source_uuid = ?"

    def __init__(self, home, projects, program):
        self.home, self.projects, self.program, self.db = home, projects, program, home / "data" / "sessions.db"
        home.mkdir()

    def start(self, *arguments, **variables):
        return started(
            [*OFFLINE, self.program, *arguments],
            self.home,
            CLAUDE_PROJECTS_DIR=str(self.projects),
            AGENTSVIEW_DATA_DIR=str(self.db.parent),
            AGENTSVIEW_TELEMETRY_ENABLED="0",
            AGENTSVIEW_DISABLE_UPDATE_CHECK="1",
            **variables,
        )

    def sync(self):
        return self.start("sync", AGENTSVIEW_NO_DAEMON="1")

    def daemon(self):
        return self.start("serve", "--no-browser")

    def usage(self):
        return self.start("usage", "daily", "--all", "--offline", "--no-sync", AGENTSVIEW_NO_DAEMON="1")


class Ccusage:
    name = "ccusage"

    def __init__(self, home, projects, program):
        self.home, self.projects, self.program = home, projects, program
        home.mkdir()

    def usage(self):
        command = [*OFFLINE, self.program, "claude", "daily", "--json", "--offline"]
        return started(command, self.home, CLAUDE_CONFIG_DIR=str(self.projects.parent))
