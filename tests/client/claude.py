"""Run Claude Code so that it can reach nothing but the mock."""

import json
import socket
import subprocess
from pathlib import Path

import tailer

PATIENCE = 120
API_KEY = "made-up"


class Claude:
    def __init__(self, program, home, project, api):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "run this where loopback is the only network: see docs/contributing/testing.md"
        self.program, self.home, self.project = program, home, project
        self.root = home / ".claude/projects"
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(Path(tailer.__file__).parent.parent),  # The tailer that it starts is the one under test.
            "CLAUDE_CODE_TMPDIR": str(home),
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        project.mkdir(parents=True, exist_ok=True)

    def log_in_as_subscriber(self):
        self.environment["CLAUDE_CODE_OAUTH_TOKEN"] = self.environment.pop("ANTHROPIC_API_KEY")

    def ask(self, prompt, *flags):
        """One whole run. Returns its session's id."""
        done = subprocess.run(
            [self.program, "-p", prompt, "--output-format", "json", *flags],
            env=self.environment,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["session_id"]

    def git(self, *arguments):
        options = {"env": self.environment, "cwd": self.project, "text": True}
        return subprocess.check_output(["git", *arguments], **options).strip()

    def make_repository(self):
        self.git("init", "--initial-branch", "trunk")
        self.git("config", "user.name", "Ada")
        self.git("config", "user.email", "ada@example.org")
