"""Call the service manager's own program."""

import subprocess
from collections.abc import Sequence


def failure_of(command: Sequence[str]) -> str | None:
    """None on success, else what went wrong."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    if not done.returncode:
        return None
    return done.stderr.strip().partition("\n")[0] or f"{command[0]} failed"
