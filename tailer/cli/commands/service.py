"""Define the commands `service install` and `service uninstall`."""

import os
import sys
from collections.abc import Sequence
from types import ModuleType

import click

from tailer import system
from tailer.cli.extras import needing_extra
from tailer.cli.options import root_option, with_settings
from tailer.config import Settings
from tailer.service import Job, JobName

# A service does not get the shell's variables. None of these holds a password.
_INHERITED = ("CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME")
_FOR_ALERTS = (*_INHERITED, "PATH")  # An alert's command is then found as in the shell.
_LIBPQ_NAMES = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE", "PGSSLMODE", "PGCHANNELBINDING")
_LIBPQ_FILES = (
    *("PGPASSFILE", "PGSERVICEFILE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY", "PGSSLCRL", "PGSSLCRLDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),  # OpenSSL reads these for `sslrootcert=system`.
)


@click.group()
def service() -> None:
    """Run the daemon as your own background service."""


@service.command()
@root_option
@with_settings
def install(settings: Settings, roots: tuple[str, ...]) -> None:
    """Write a service for this installation and its settings, and start it. Alerts and `[team]` add their own."""
    manager = _manager()
    jobs = [_daemon_job(settings, has_root_flags=bool(roots))]
    if settings.team and settings.team.dsn is not None:
        jobs.append(_push_job(settings))
    else:
        _remove(manager, "push")
        if settings.team:
            click.echo("[team] has no dsn, so there is no timer to push.", err=True)
    if settings.alerts:
        jobs.append(Job("alerts", _command("alerts", settings), _variables(_FOR_ALERTS)))
    else:
        _remove(manager, "alerts")
    for job in jobs:
        for path, contents in manager.files(job).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
            click.echo(f"Wrote {path}")
    for job in jobs:
        click.echo(manager.start(job.name))


@service.command()
@with_settings
def uninstall(settings: Settings) -> None:
    """Stop the services and any timer, and remove them. The database stays."""
    manager = _manager()
    _remove(manager, "alerts")
    _remove(manager, "push")
    if _remove(manager, "run"):
        click.echo(f"{settings.db} stays.")
    else:
        click.echo(f"There is no {manager.paths('run')[0]}")


def _daemon_job(settings: Settings, *, has_root_flags: bool) -> Job:
    command = _command("run", settings)
    if has_root_flags:
        for root in settings.roots:
            command += ["--root", str(root.path)]
    return Job("run", command, _variables(_INHERITED))


def _push_job(settings: Settings) -> Job:
    """Return the job that pushes. The DSN stays in the config file, since it may hold a password."""
    with needing_extra("team"):
        import psycopg  # noqa: F401 - Fail now, since nobody would see the timer fail.
    if "PGPASSWORD" in os.environ:
        click.echo("The timer does not get PGPASSWORD: put the password in ~/.pgpass.", err=True)
    environment = _variables(_LIBPQ_NAMES)
    for name, value in _variables(_LIBPQ_FILES).items():
        # The timer runs in another folder. Not every value is a path: PGSSLROOTCERT may be `system`.
        environment[name] = os.path.abspath(value) if os.path.exists(value) else value
    return Job("push", _command("push", settings), environment)


def _command(name: JobName, settings: Settings) -> list[str]:
    config_flags = ["--config", str(settings.config_file)] if settings.config_file else []
    return [sys.executable, "-P", "-m", "tailer", name, "--db", str(settings.db), *config_flags]


def _variables(names: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _remove(manager: ModuleType, name: JobName) -> bool:
    """Stop and remove a job. Return False if it was not installed."""
    installed = [path for path in manager.paths(name) if path.exists()]
    if installed:
        if failure := manager.stop(name):
            click.echo(f"`tailer {name}` could not be stopped ({failure}).", err=True)
        manager.remove(name)
    for path in installed:
        click.echo(f"Removed {path}")
    return bool(installed)


def _manager() -> ModuleType:
    from tailer.service import launchd, systemd, task_scheduler

    if system.is_windows():
        return task_scheduler
    return launchd if system.is_macos() else systemd
