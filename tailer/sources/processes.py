"""Check whether a client's process is running.

The start times are compared too, because the system gives the pid of a dead process to a later one. psutil is imported
only where it is used, because that import would make the status line a quarter slower.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from tailer import system
from tailer.sources.clients import Client, files_in
from tailer.sources.scan import signature_of

CLOCK_TOLERANCE = 2.0  # Seconds.

_STATE_FIELD, _START_FIELD = 0, 19  # In /proc/<pid>/stat, counted from the end of the program's name.


def is_running(client: Client) -> bool | None:
    """Return whether the process that wrote the file still runs, or None if that cannot be seen from here."""
    if _is_elsewhere(client):
        return None
    if system.is_linux() and client.start_ticks is not None:
        return _start_ticks(client.pid) == client.start_ticks
    import psutil

    try:
        process = psutil.Process(client.pid)
        existed_by = (client.started_at or client.status_since) / 1000 + CLOCK_TOLERANCE
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() - _drift() <= existed_by
    except psutil.NoSuchProcess:
        return False
    except psutil.Error:
        return None


def signature_of_clients(folders: Iterable[str]) -> tuple[object, ...]:
    """Return a value that changes when a client writes its file or ends. It opens no file, so it is cheap to poll."""
    import psutil

    _first_own_start()  # Before the clock can be corrected.
    files = [file for folder in folders for file in files_in(folder).items()]
    return tuple((pid, signature_of(path), psutil.pid_exists(pid)) for pid, path in files)


def _drift() -> float:
    """Return how far psutil has moved every start time. On macOS, it does so with each correction of the clock."""
    import psutil

    first = _first_own_start()
    return 0 if system.is_linux() else psutil.Process().create_time() - first


@cache
def _first_own_start() -> float:
    import psutil

    return psutil.Process().create_time()


def _start_ticks(pid: int) -> int | None:
    """Return the field of /proc that a client copies on Linux, or None if the process is dead.

    psutil has it only as a time of day, which moves when the clock is set.
    """
    try:
        after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    is_zombie = after_name[_STATE_FIELD] == b"Z"
    return None if is_zombie else int(after_name[_START_FIELD])


def _is_elsewhere(client: Client) -> bool:
    """Return whether the client runs on another machine or in a container."""
    if client.pid_domain is None:
        return False
    if system.is_windows():
        import platform

        return client.pid_domain.lower() != f"win32:{platform.node()}".lower()
    if not system.is_linux():
        return client.pid_domain != "darwin"
    machine_id = namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
        machine_id = Path("/etc/machine-id").read_text(encoding="ascii").strip()
    return client.pid_domain != f"linux:{machine_id}:{namespace}"
