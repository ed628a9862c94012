"""Define `statusline` for click. That serves `--help`, and the unusual arguments that `__main__.py` does not handle."""

import click

from tailer.cli.options import settings_options
from tailer.cli.statusline import print_status_line


@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@settings_options
def statusline(db: str | None, config_file: str | None) -> None:
    """Print Claude Code's status line, from the JSON on stdin. It always succeeds."""
    print_status_line(config_file, db)
