"""The user unit, and the readiness and watchdog messages that it expects."""

import os
import re
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

UNIT = "tailer.service"


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


def unit_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", UNIT)


def unit_text(command: Sequence[str], environment: Mapping[str, str]) -> str:
    program, *arguments = map(_quote, command)
    lines = [f"Environment={_quote(f'{name}={value}')}" for name, value in environment.items()]
    lines.append(f"ExecStart={program} {' '.join(arguments).replace('$', '$$')}")
    template = Path(__file__).with_name(UNIT).read_text(encoding="utf-8")
    return re.sub(r"(?m)^ExecStart=.*", lambda _: "\n".join(lines), template)


def systemctl(*arguments: str) -> str | None:
    """None on success, else what went wrong."""
    try:
        done = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return "systemctl is not installed"
    return done.stderr.strip().partition("\n")[0] or "systemctl failed" if done.returncode else None


def _quote(word: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(word))
    text = escaped.decode().replace("%", "%%")
    return text if re.fullmatch(r"[\w/.,:=+@%-]+", text) else f'"{text}"'
