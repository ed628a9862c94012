"""`service install` and `service uninstall`."""

import os
import sys

import click

from tailer.cli.options import root_option, with_settings
from tailer.config import Settings
from tailer.errors import TailerError

_INHERITED = ("CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME")  # A unit does not get the shell's variables.


@click.group()
def service() -> None:
    """Run the daemon as a systemd user service."""


@service.command()
@root_option
@with_settings
def install(settings: Settings, roots: tuple[str, ...]) -> None:
    """Write a unit for this installation and its settings, and start it."""
    from tailer import systemd

    command = [sys.executable, "-P", "-m", "tailer", "run", "--db", str(settings.db)]
    if settings.config_file:
        command += ["--config", str(settings.config_file)]
    for root in settings.roots if roots else ():
        command += ["--root", str(root.path)]
    unit = systemd.unit_path()
    unit.parent.mkdir(parents=True, exist_ok=True)
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    unit.write_text(systemd.unit_text(command, environment), encoding="utf-8")
    click.echo(f"Wrote {unit}")
    for action in ["daemon-reload"], ["enable", systemd.UNIT], ["restart", systemd.UNIT]:
        if failure := systemd.systemctl(*action):
            raise TailerError(
                f"systemd did not start it ({failure}). Where systemd runs, use `systemctl --user enable --now "
                "tailer`; without it, start `tailer run` at login, or `tailer sync` from cron."
            )
    click.echo("Started. To keep it running while you are logged out: loginctl enable-linger")


@service.command()
@with_settings
def uninstall(settings: Settings) -> None:
    """Stop the service and remove its unit. The database stays."""
    from tailer import systemd

    unit = systemd.unit_path()
    if not unit.exists():
        click.echo(f"There is no {unit}")
        return
    if failure := systemd.systemctl("disable", "--now", systemd.UNIT):
        click.echo(f"systemd did not stop it ({failure}).", err=True)
    unit.unlink(missing_ok=True)
    systemd.systemctl("daemon-reload")
    click.echo(f"Removed {unit}; {settings.db} stays.")
