"""The launchd agent, which is to macOS what the unit is to systemd."""

import os
import plistlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tailer.errors import TailerError
from tailer.service.programs import failure_of

LABEL = "local.tailer"
START_TRIES = 15
RETRY_SECONDS = 0.2


def file_path() -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist"


def contents(command: Sequence[str], environment: Mapping[str, str]) -> bytes:
    agent = {
        "Label": LABEL,
        "ProgramArguments": list(command),
        "EnvironmentVariables": dict(environment),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},  # Started again after a failure, but not after a plain stop.
        "ThrottleInterval": 10,
        "Nice": 10,
        "LowPriorityIO": True,
        "Umask": 0o077,
        "StandardErrorPath": str(_log_path()),
    }
    try:
        return plistlib.dumps(agent)
    except ValueError:
        raise TailerError("launchd cannot take a path that has control characters or is not UTF-8") from None


def start() -> str:
    """Returns what to tell the user."""
    _log_path().parent.mkdir(parents=True, exist_ok=True)
    stop()  # launchd reads the file only when it loads an agent.
    _launchctl("enable", f"{_domain()}/{LABEL}")
    for _ in range(START_TRIES):  # It refuses while the one before is still on its way out.
        if not (failure := _launchctl("bootstrap", _domain(), str(file_path()))):
            return f"Started. It logs to {_log_path()}"
        time.sleep(RETRY_SECONDS)
    raise TailerError(f"launchd did not start it ({failure}). It starts at your next login, or with `tailer run`.")


def stop() -> str | None:
    """None on success, else what went wrong."""
    return _launchctl("bootout", f"{_domain()}/{LABEL}")


def remove() -> None:
    file_path().unlink(missing_ok=True)


def _log_path() -> Path:
    return Path.home() / "Library/Logs/tailer.log"


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _launchctl(*arguments: str) -> str | None:
    return failure_of(["launchctl", *arguments])
