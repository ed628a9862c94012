"""The user unit, and the readiness and watchdog messages that it expects."""

import os
import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tailer.errors import TailerError
from tailer.service.programs import failure_of

UNIT = "tailer.service"


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


def file_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", UNIT)


def contents(command: Sequence[str], environment: Mapping[str, str]) -> bytes:
    program, *arguments = map(_quote, command)
    lines = [f"Environment={_quote(f'{name}={value}')}" for name, value in environment.items()]
    lines.append(f"ExecStart={program} {' '.join(arguments).replace('$', '$$')}")
    template = Path(__file__).with_name(UNIT).read_text(encoding="utf-8")
    return re.sub(r"(?m)^ExecStart=.*", lambda _: "\n".join(lines), template).encode()


def start() -> str:
    """Returns what to tell the user."""
    for action in ["daemon-reload"], ["enable", UNIT], ["restart", UNIT]:
        if failure := _systemctl(*action):
            raise TailerError(
                f"systemd did not start it ({failure}). Where systemd runs, use `systemctl --user enable --now "
                "tailer`; without it, start `tailer run` at login, or `tailer sync` from cron."
            )
    return "Started. To keep it running while you are logged out: loginctl enable-linger"


def stop() -> str | None:
    """None on success, else what went wrong."""
    return _systemctl("disable", "--now", UNIT)


def remove() -> None:
    file_path().unlink(missing_ok=True)
    _systemctl("daemon-reload")


def _systemctl(*arguments: str) -> str | None:
    return failure_of(["systemctl", "--user", *arguments])


def _quote(word: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(word))
    text = escaped.decode().replace("%", "%%")
    return text if re.fullmatch(r"[\w/.,:=+@%-]+", text) else f'"{text}"'
