"""Define the commands `service install` and `service uninstall`."""

import click

from tailer.cli.options import root_option, with_settings
from tailer.cli.output import print_lines
from tailer.config import Settings
from tailer.service import STEMS, jobs


@click.group()
def service() -> None:
    """Run the daemon as your own background service."""


@service.command()
@root_option
@with_settings
def install(settings: Settings, roots: tuple[str, ...]) -> None:
    """Write a service for this installation and its settings, and start it. Alerts and `[team]` add their own."""
    needed = {name: jobs.job(name, settings, has_root_flags=bool(roots)) for name in jobs.needed_by(settings)}
    if settings.team and "push" not in needed:
        click.echo("[team] has no dsn, so there is no timer to push.", err=True)
    for name in STEMS:
        if name not in needed:
            print_lines(jobs.remove(name))
    print_lines(jobs.install(list(needed.values())))


@service.command()
@with_settings
def uninstall(settings: Settings) -> None:
    """Stop the services and any timer, and remove them. The database stays."""
    had_daemon = jobs.is_installed("run")
    for name in reversed(STEMS):
        print_lines(jobs.remove(name))
    click.echo(f"{settings.db} stays." if had_daemon else f"There is no {jobs.manager().paths('run')[0]}")
