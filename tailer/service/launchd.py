"""Install and control the launchd agents on macOS."""

import html
import os
import plistlib
import time
from pathlib import Path

from tailer.errors import TailerError
from tailer.service import STEMS, Job, JobName
from tailer.system.programs import failure_of

START_TRIES = 60  # launchd gives the previous process up to 20 seconds to stop.
RETRY_SECONDS = 0.5

# Restart it after a failure, but not after a normal stop.
_ALWAYS: dict[str, object] = {"KeepAlive": {"SuccessfulExit": False}, "ThrottleInterval": 10}
_WHEN: dict[JobName, dict[str, object]] = {
    "run": _ALWAYS,
    "alerts": _ALWAYS,
    "push": {"StartInterval": 15 * 60},
}


def why_unavailable() -> str | None:
    return _launchctl("print", _domain())  # It has no such domain while the user is logged in only through ssh.


def paths(name: JobName) -> list[Path]:
    return [_agent_path(name)]


def files(job: Job) -> dict[Path, bytes]:
    agent = {
        "Label": _label(job.name),
        "ProgramArguments": list(job.command),
        "EnvironmentVariables": {**job.environment, "TAILER_LOG": str(_log_path(job.name))},
        "RunAtLoad": True,
        **_WHEN[job.name],
        "Nice": 10,
        "LowPriorityIO": True,
        "Umask": 0o077,
        "StandardErrorPath": str(_log_path(job.name)),  # For an error before the log has started.
    }
    try:
        return {_agent_path(job.name): plistlib.dumps(agent)}
    except ValueError:
        raise TailerError("launchd cannot take a path that has control characters or is not UTF-8") from None


def runs_on(db: Path) -> bool:
    """Return whether the installed daemon is for this database."""
    return os.fsencode(f"<string>{html.escape(str(db), quote=False)}</string>") in _agent_path("run").read_bytes()


def start(name: JobName) -> str:
    """Start the agent, and return a message for the user."""
    _log_path(name).parent.mkdir(parents=True, exist_ok=True)
    stop(name)  # launchd reads the file only when it loads an agent.
    if failure := _launchctl("enable", f"{_domain()}/{_label(name)}") or _load(name):
        raise TailerError(f"launchd did not start it ({failure}). Log in again, or start `tailer {name}` yourself.")
    return f"Started. It logs to {_log_path(name)}"


def stop(name: JobName) -> str | None:
    """Stop the agent. Return None on success, or else what went wrong."""
    return _launchctl("bootout", f"{_domain()}/{_label(name)}")


def remove(name: JobName) -> None:
    _agent_path(name).unlink(missing_ok=True)


def _load(name: JobName) -> str | None:
    for _ in range(START_TRIES):  # launchd refuses while the previous process is still stopping.
        if not (failure := _launchctl("bootstrap", _domain(), str(_agent_path(name)))):
            break
        time.sleep(RETRY_SECONDS)
    return failure


def _label(name: JobName) -> str:
    return f"local.{STEMS[name]}"


def _agent_path(name: JobName) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{_label(name)}.plist"


def _log_path(name: JobName) -> Path:
    return Path.home() / "Library/Logs" / f"{STEMS[name]}.log"


def _domain() -> str:
    return f"gui/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]


def _launchctl(*arguments: str) -> str | None:
    return failure_of(["launchctl", *arguments])
