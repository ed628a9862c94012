"""What stays current: `now` and `serve`, and the two that Claude Code itself runs, `statusline` and `mcp`."""

from datetime import UTC, datetime

import click

from tailer import database
from tailer.cli import output
from tailer.cli.options import json_option, needing_extra, noting_the_age, settings_options, with_settings
from tailer.config import Settings
from tailer.display import age
from tailer.reports import Record


@click.command()
@click.option("--watch", is_flag=True, help="Keep it on screen until Ctrl-C.")
@json_option
@with_settings
@noting_the_age
def now(settings: Settings, watch: bool, as_json: bool) -> None:
    """Show the open window, today's cost and the active sessions."""
    from tailer.cli import now as page
    from tailer.reports.now import overview

    def read() -> Record:
        with database.reading(settings.db) as db:
            return overview(db, datetime.now(UTC))

    if watch and as_json:
        raise click.UsageError("choose one of --watch and --json")
    if watch:
        output.keep_on_screen(lambda: [*page.lines(read()), "", age.note(settings) or ""])
    elif as_json:
        output.print_json(read())
    else:
        click.echo("\n".join(page.lines(read())))


@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@settings_options
def statusline(db: str | None, config_file: str | None) -> None:
    """Print Claude Code's status line, from the JSON on stdin. It always succeeds."""
    from tailer.cli.statusline import read_input, status_line

    click.echo(status_line(read_input(), config_file, db).encode())  # Claude Code reads UTF-8, whatever the locale.


@click.command()
@with_settings
def mcp(settings: Settings) -> None:
    """Let Claude look up its own history: a read-only MCP server on stdio."""
    with needing_extra("mcp"):
        from tailer.mcp.server import server_for
    server_for(settings).run()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="8417 by default, or any if that is taken.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@with_settings
def serve(settings: Settings, port: int | None, no_browser: bool) -> None:
    """Show it all in the browser, with the SQL behind each figure."""
    with needing_extra("web"):
        from tailer.web.server import serve_until_stopped
    serve_until_stopped(settings, port, open_browser=not no_browser)


COMMANDS = [now, serve, statusline, mcp]
