"""Decide which jobs the settings need, and install or remove them with this system's service manager."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from types import ModuleType

from tailer import system
from tailer.config import Settings
from tailer.extras import needing_extra
from tailer.service import Job, JobName

log = logging.getLogger(__name__)

TAILER = ("-P", "-m", "tailer")  # After `sys.executable`, this starts this installation, whatever the PATH is.

# A service does not get the shell's variables. None of these holds a password.
_INHERITED = ("CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME")
_FOR_ALERTS = (*_INHERITED, "PATH")  # An alert's command is then found as in the shell.
_LIBPQ_NAMES = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE", "PGSSLMODE", "PGCHANNELBINDING")
_LIBPQ_FILES = (
    *("PGPASSFILE", "PGSERVICEFILE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY", "PGSSLCRL", "PGSSLCRLDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),  # OpenSSL reads these for `sslrootcert=system`.
)


def manager() -> ModuleType:
    name = "task_scheduler" if system.is_windows() else "launchd" if system.is_macos() else "systemd"
    return import_module(f"tailer.service.{name}")


def needed_by(settings: Settings) -> list[JobName]:
    names: list[JobName] = ["run"]
    if settings.team and settings.team.dsn is not None:
        names.append("push")
    if settings.alerts:
        names.append("alerts")
    return names


def job(name: JobName, settings: Settings, *, has_root_flags: bool) -> Job:
    command = [sys.executable, *TAILER, name, "--db", str(settings.db)]
    if settings.config_file:
        command += ["--config", str(settings.config_file)]
    if name == "push":  # The DSN stays in the config file, since it may hold a password.
        return Job(name, command, _variables_for_push())
    if name == "alerts":
        return Job(name, command, _variables(_FOR_ALERTS))
    if has_root_flags:
        for root in settings.roots:
            command += ["--root", str(root.path)]
    return Job(name, command, _variables(_INHERITED))


def is_installed(name: JobName) -> bool:
    return any(path.exists() for path in manager().paths(name))


def install(jobs: Sequence[Job]) -> Iterator[str]:
    """Write the jobs' files, and start them. Yield a line for the user after each step."""
    for each in jobs:
        for path, contents in manager().files(each).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
            yield f"Wrote {path}"
    for each in jobs:
        yield manager().start(each.name)


def remove(name: JobName) -> list[str]:
    """Stop and remove a job, if it is installed. Return the lines for the user."""
    installed = [path for path in manager().paths(name) if path.exists()]
    if installed:
        if failure := manager().stop(name):
            log.warning("`tailer %s` could not be stopped (%s).", name, failure)
        manager().remove(name)
    return [f"Removed {path}" for path in installed]


def _variables_for_push() -> dict[str, str]:
    with needing_extra("team"):
        import psycopg  # noqa: F401 - Fail now, since nobody would see the timer fail.
    if "PGPASSWORD" in os.environ:
        log.warning("The timer does not get PGPASSWORD: put the password in ~/.pgpass.")
    environment = _variables(_LIBPQ_NAMES)
    for name, value in _variables(_LIBPQ_FILES).items():
        # The timer runs in another folder. Not every value is a path: PGSSLROOTCERT may be `system`.
        environment[name] = os.path.abspath(value) if os.path.exists(value) else value
    return environment


def _variables(names: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
