"""`service install` and `service uninstall`."""

import os
import sys
from types import ModuleType

import click

from tailer.cli.options import root_option, with_settings
from tailer.config import Settings

_INHERITED = ("CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME")  # A service does not get the shell's variables.


@click.group()
def service() -> None:
    """Run the daemon as a service of yours: under systemd, or launchd on macOS."""


@service.command()
@root_option
@with_settings
def install(settings: Settings, roots: tuple[str, ...]) -> None:
    """Write a service for this installation and its settings, and start it."""
    manager = _manager()
    command = [sys.executable, "-P", "-m", "tailer", "run", "--db", str(settings.db)]
    if settings.config_file:
        command += ["--config", str(settings.config_file)]
    for root in settings.roots if roots else ():
        command += ["--root", str(root.path)]
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    file = manager.file_path()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(manager.contents(command, environment))
    click.echo(f"Wrote {file}")
    click.echo(manager.start())


@service.command()
@with_settings
def uninstall(settings: Settings) -> None:
    """Stop the service and remove it. The database stays."""
    manager = _manager()
    file = manager.file_path()
    if not file.exists():
        click.echo(f"There is no {file}")
        return
    if failure := manager.stop():
        click.echo(f"It could not be stopped ({failure}).", err=True)
    manager.remove()
    click.echo(f"Removed {file}; {settings.db} stays.")


def _manager() -> ModuleType:
    from tailer.service import launchd, systemd

    return launchd if sys.platform == "darwin" else systemd
