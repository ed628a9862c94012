"""Find and run other programs."""

import os
import shutil
from collections.abc import Sequence


def on_path(name: str) -> str | None:
    """Return where the program is. Windows looks in the current folder first, which may be anyone's, so skip that."""
    program = shutil.which(name)
    return program if program and os.path.isabs(program) else None


def failure_of(command: Sequence[str]) -> str | None:
    """Run the command. Return None on success, or else what went wrong."""
    import subprocess  # `status` starts faster without this.

    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    if not done.returncode:
        return None
    return done.stderr.strip().partition("\n")[0] or f"{command[0]} failed"
