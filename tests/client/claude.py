"""Run Claude Code so that it can reach nothing but the mock."""

import json
import socket
import subprocess

PATIENCE = 120


class Claude:
    def __init__(self, program, home, project, api):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "run this where loopback is the only network: see docs/guarantees.md"
        self._program, self.project = program, project
        self.root = home / ".claude/projects"
        self._environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(home),
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        project.mkdir(parents=True, exist_ok=True)

    def ask(self, prompt, *flags):
        """One whole run. Returns its session's id."""
        done = subprocess.run(
            [self._program, "-p", prompt, "--output-format", "json", *flags],
            env=self._environment,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["session_id"]
