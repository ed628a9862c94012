"""Check whether a client's process is running. psutil is slow to import, so import this module only when needed."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from tailer.sources.clients import Client, files_in
from tailer.sources.scan import signature_of

CLOCK_TOLERANCE = 2.0  # Seconds.


def is_running(client: Client) -> bool | None:
    """Return whether the process that wrote the file still runs, or None if that cannot be seen from here."""
    if _is_elsewhere(client):
        return None
    try:
        process = psutil.Process(client.pid)
        return process.status() != psutil.STATUS_ZOMBIE and _is_the_same_process(client, process.create_time())
    except psutil.NoSuchProcess:
        return False
    except psutil.Error:
        return None


def signature_of_clients(folders: Iterable[str]) -> tuple[object, ...]:
    """Return a value that changes when a client writes its file or ends. It opens no file, so it is cheap to poll."""
    files = [file for folder in folders for file in files_in(folder).items()]
    return tuple((pid, signature_of(path), psutil.pid_exists(pid)) for pid, path in files)


def _is_the_same_process(client: Client, created: float) -> bool:
    """Compare the start times, because the system gives the pid of a dead process to a later one."""
    if sys.platform == "linux" and client.start_ticks is not None:
        return round((created - psutil.boot_time()) * os.sysconf("SC_CLK_TCK")) == client.start_ticks
    last_alive = client.started_at or client.status_since
    return created <= last_alive / 1000 + CLOCK_TOLERANCE


def _is_elsewhere(client: Client) -> bool:
    """Return whether the client runs on another machine or in a container. Only Linux's domains are known."""
    if client.pid_domain is None:
        return False
    if sys.platform != "linux":
        return client.pid_domain.startswith("linux:")
    machine_id = namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
        machine_id = Path("/etc/machine-id").read_text(encoding="ascii").strip()
    return client.pid_domain != f"linux:{machine_id}:{namespace}"
