"""Install and control the systemd user units, and send the daemon's readiness and watchdog messages."""

import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

from tailer.errors import TailerError
from tailer.service import Job, JobName
from tailer.system.programs import failure_of

UNIT = "tailer.service"
PUSH_UNIT = "tailer-push.service"
PUSH_TIMER = "tailer-push.timer"
ALERTS_UNIT = "tailer-alerts.service"

_NOT_IN_A_PROGRAMS_PATH = r"""['"\\*?[\x00-\x1f\x7f]"""  # systemd takes these characters only in arguments.
_THROUGH_A_SHELL = ("/bin/sh", "-c", 'exec "$0" "$@"')
_STARTED_BY = {"run": UNIT, "push": PUSH_TIMER, "alerts": ALERTS_UNIT}
_UNITS = {"run": [UNIT], "push": [PUSH_UNIT, PUSH_TIMER], "alerts": [ALERTS_UNIT]}


def notify(state: str) -> None:
    if sys.platform != "win32" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


def seconds_between_signs_of_life() -> float:
    """Return how often the watchdog wants to be notified. That is never if there is none."""
    return float(os.environ.get("WATCHDOG_USEC", "inf")) / 1e6 / 2


def why_unavailable() -> str | None:
    return _systemctl("show", "--property=Version")


def paths(name: JobName) -> list[Path]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    return [folder / unit for unit in _UNITS[name]]


def files(job: Job) -> dict[Path, bytes]:
    needs_a_shell = re.search(_NOT_IN_A_PROGRAMS_PATH, job.command[0])
    program, *arguments = map(_quote, [*_THROUGH_A_SHELL, *job.command] if needs_a_shell else job.command)
    lines = [f"Environment={_quote(f'{name}={value}')}" for name, value in job.environment.items()]
    lines.append(f"ExecStart={program} {' '.join(arguments).replace('$', '$$')}")

    def filled_in(unit: str) -> bytes:
        template = Path(__file__).with_name(unit).read_text(encoding="utf-8")  # In a clone, it is a link to systemd/.
        return re.sub(r"(?m)^ExecStart=.*", lambda _: "\n".join(lines), template).encode()

    return {path: filled_in(path.name) for path in paths(job.name)}


def runs_on(db: Path) -> bool:
    """Return whether the installed daemon is for this database."""
    flag = re.escape(f" --db {_quote(str(db)).replace('$', '$$')}")
    return bool(re.search(rf"{flag}\s", paths("run")[0].read_text(encoding="utf-8", errors="replace")))


def start(name: JobName) -> str:
    """Start the unit, and return a message for the user."""
    unit = _STARTED_BY[name]
    for action in ["daemon-reload"], ["enable", unit], ["restart", unit]:
        if failure := _systemctl(*action):
            raise TailerError(
                f"systemd did not start it ({failure}). Where systemd runs, use `systemctl --user enable --now "
                f"{unit}`; without it, start `tailer run` and any `tailer alerts` at login, "
                "or `tailer sync` and any `tailer push` from cron."
            )
    if name == "push":
        return "The timer is set. Each push logs to `journalctl --user -u tailer-push`."
    if name == "alerts":
        return "The alerts are running. They log to `journalctl --user -u tailer-alerts`."
    return "Started. To keep it running while you are logged out: loginctl enable-linger"


def stop(name: JobName) -> str | None:
    """Stop the unit. Return None on success, or else what went wrong."""
    return _systemctl("disable", "--now", _STARTED_BY[name])


def remove(name: JobName) -> None:
    for path in paths(name):
        path.unlink(missing_ok=True)
    _systemctl("daemon-reload")


def _systemctl(*arguments: str) -> str | None:
    return failure_of(["systemctl", "--user", *arguments])


def _quote(word: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(word))
    text = escaped.decode().replace("%", "%%")
    return text if re.fullmatch(r"[\w/.,:=+@%-]+", text) else f'"{text}"'
