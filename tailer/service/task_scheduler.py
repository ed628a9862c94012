"""Install and control the scheduled tasks on Windows."""

import getpass
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import escape

from tailer.config import FOLDERS
from tailer.errors import TailerError
from tailer.service import STEMS, Job, JobName
from tailer.system.programs import failure_of

# A task that is still running is not started again. So the short interval restarts one that has ended.
_INTERVALS = {"run": "PT1M", "alerts": "PT1M", "push": "PT15M"}
_VARIABLE = "%(?=([^%]+)%)"  # Each %NAME%. The closing sign may also open the next one.
_FIRST_UV_WITHOUT_CONSOLE = (0, 12, 4)


def why_unavailable() -> str | None:
    """An older uv made a `pythonw.exe` that opens a console. Closing that window would end the daemon."""
    environment = Path(sys.prefix, "pyvenv.cfg")
    found = environment.exists() and re.search(rb"(?m)^uv *= *(\d+)\.(\d+)\.(\d+)", environment.read_bytes())
    if found and tuple(map(int, found.groups())) < _FIRST_UV_WITHOUT_CONSOLE:
        return (
            "the uv that installed tailer is older than 0.12.4, so each task would open a console window: "
            "update uv, run `uv tool uninstall transcript-tailer`, and install tailer again"
        )
    return None


def paths(name: JobName) -> list[Path]:
    return [_task_path(name)]


def files(job: Job) -> dict[Path, bytes]:
    if reason := why_unavailable():
        raise TailerError(reason)
    python, *arguments = job.command
    variables = {**job.environment, "TAILER_LOG": str(_log_path(job.name))}
    env_flags = [f"--env={name}={value}" for name, value in variables.items()]
    position = arguments.index(job.name)  # The flags go before the command's name.
    arguments = [*arguments[:position], *env_flags, *arguments[position:]]
    values = {
        "user": "\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()])),
        "interval": _INTERVALS[job.name],
        "program": str(Path(python).with_name("pythonw.exe")),  # It opens no window.
        "arguments": subprocess.list2cmdline(arguments),
    }
    for name in re.findall(_VARIABLE, values["program"] + values["arguments"]):
        if name in os.environ:
            raise TailerError(f"Task Scheduler would replace %{name}% with a variable: use a path without that text")
    template = Path(__file__).with_name("task.xml").read_text(encoding="utf-8")
    return {_task_path(job.name): template.format_map({key: escape(values[key]) for key in values}).encode("utf-16")}


def runs_on(db: Path) -> bool:
    """Return whether the installed daemon is for this database."""
    flag = re.escape(escape(subprocess.list2cmdline(["--db", str(db)])))
    return bool(re.search(f"{flag}[ <]", _task_path("run").read_text(encoding="utf-16", errors="replace")))


def start(name: JobName) -> str:
    """Register the task and start it. Return a message for the user."""
    _log_path(name).parent.mkdir(parents=True, exist_ok=True)
    stop(name)
    if failure := _schtasks("/Create", name, "/XML", str(_task_path(name)), "/F") or _schtasks("/Run", name):
        raise TailerError(f"Task Scheduler did not start it ({failure}). You can start `tailer {name}` yourself.")
    return f"Started the task {_task_name(name)}. It logs to {_log_path(name)}"


def stop(name: JobName) -> str | None:
    """Stop the task. Return None on success, or else what went wrong."""
    failure = _schtasks("/Change", name, "/DISABLE")
    _schtasks("/End", name)  # This may fail because it is not running.
    return failure


def remove(name: JobName) -> None:
    _schtasks("/Delete", name, "/F")
    _task_path(name).unlink(missing_ok=True)


def _task_name(name: JobName) -> str:
    return f"{STEMS[name]}-{getpass.getuser()}"  # All users of a machine share one list of tasks.


def _task_path(name: JobName) -> Path:
    return FOLDERS.user_config_path / "tasks" / f"{STEMS[name]}.xml"


def _log_path(name: JobName) -> Path:
    return FOLDERS.user_log_path / f"{STEMS[name]}.log"


def _schtasks(action: str, name: JobName, *options: str) -> str | None:
    return failure_of(["schtasks", action, "/TN", _task_name(name), *options])
