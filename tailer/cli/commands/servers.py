"""Define the commands `serve` and `mcp`."""

import os

import click

from tailer.cli.options import with_arguments, with_settings
from tailer.config import Arguments, Settings
from tailer.extras import needing_extra
from tailer.sources.layout import printable


@click.command()
@click.option("--all-projects", is_flag=True, help="Answer for every project, and offer SQL.")
@with_arguments
def mcp(arguments: Arguments, all_projects: bool) -> None:
    """Let Claude look up this project's history. This is a read-only MCP server on stdio."""
    with needing_extra("mcp"):
        from tailer.mcp.server import server_for
    server_for(arguments, None if all_projects else printable(os.getcwd())).run()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="The port; 8417, or any if that is taken.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@with_settings
def serve(settings: Settings, port: int | None, no_browser: bool) -> None:
    """Show the reports in a browser, with the SQL of each figure."""
    with needing_extra("web"):
        from tailer.web.server import serve_until_stopped
    serve_until_stopped(settings, port, open_browser=not no_browser)
