"""Define the command `alerts`."""

import signal
from contextlib import suppress

import click

from tailer.cli.options import explaining_sqlite_errors, printing_age_notes, with_arguments
from tailer.config import Arguments, Settings
from tailer.config.follower import ConfigFollower
from tailer.display.text import one_line
from tailer.errors import TailerError
from tailer.live.alerts import check_once, run, send_tests


@click.command()
@click.option("--once", is_flag=True, help="Check once, and exit.")
@click.option("--test", is_flag=True, help="Send a test message through each alert, and exit.")
@with_arguments
def alerts(arguments: Arguments, once: bool, test: bool) -> None:
    """Notify you of waits, budgets and limits until stopped."""
    if once and test:
        raise click.UsageError("choose one of --once and --test")
    config = ConfigFollower(arguments)
    if not config.settings.alerts:
        example = 'a line [[alerts]], and below it when = "waiting"'
        raise TailerError(f"{arguments.config_path()} has no alerts: run `tailer setup`, or add {example}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A command that still runs is then stopped too.
    with suppress(KeyboardInterrupt), explaining_sqlite_errors(config.settings):
        if test:
            _test(config.settings)
        elif once:
            with printing_age_notes(config.settings):
                check_once(config.settings)
        else:
            run(config)


def _test(settings: Settings) -> None:
    failures = 0
    for alert, failure in zip(settings.alerts, send_tests(settings.alerts), strict=True):
        click.echo(one_line(f"Alert {alert.number} ({alert.when}): {failure or 'sent'}"))
        failures += bool(failure)
    if failures:
        raise TailerError(f"{failures} of {len(settings.alerts)} could not be sent")
