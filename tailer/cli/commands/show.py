"""Define the commands `show` and `export`."""

import sys

import click

from tailer import database
from tailer.cli.options import json_option, text_argument, with_age_notes, with_settings
from tailer.cli.output import print_json
from tailer.config import Settings
from tailer.display import formatting, text
from tailer.reports.names import find_session_id


@click.command()
@click.argument("session", type=text_argument)
@click.option("--agent", metavar="ID", type=text_argument, help="Show this subagent's thread instead.")
@click.option("--raw", is_flag=True, help="Print the original lines from the archive.")
@json_option
@with_settings
@with_age_notes
def show(settings: Settings, session: str, agent: str | None, raw: bool, as_json: bool) -> None:
    """Print a conversation and what it cost. SESSION is an id, the start of one, or a title."""
    from tailer.cli.conversation import print_conversation
    from tailer.reports.sessions.archived import original_bytes
    from tailer.reports.sessions.conversation import conversation

    with database.reading(settings.db) as db:
        session_id = find_session_id(db, session)
        if raw:
            for data in original_bytes(db, session_id, agent):
                click.echo(text.sanitize(data.decode(errors="replace")) if sys.stdout.isatty() else data, nl=False)
            return
        report = conversation(db, session_id, agent)
    if as_json:
        print_json(report)
    else:
        print_conversation(report)


@click.command()
@click.argument("session", type=text_argument)
@click.option("--format", "file_format", type=click.Choice(["md", "html"]), default="md", help="Markdown by default.")
@click.option("--unmasked", is_flag=True, help="Leave likely secrets as they are.")
@with_settings
@with_age_notes
def export(settings: Settings, session: str, file_format: str, unmasked: bool) -> None:
    """Print a whole session as one document. It includes the subagents and the tool output."""
    from tailer.display.export import document
    from tailer.extras import needing_extra
    from tailer.reports.sessions.conversation import whole_session

    with database.reading(settings.db) as db:
        report = whole_session(db, find_session_id(db, session))
    count = 0
    if not unmasked:
        with needing_extra("secrets", instead="add --unmasked to export any keys in plain text"):
            from tailer.upkeep.secrets.sharing import masked
        report, count = masked(report)
        if count:
            click.echo(f"Masked {formatting.counted(count, 'likely secret')}; --unmasked keeps them.", err=True)
    for piece in document(report, count, file_format):
        click.echo(piece.encode(), nl=False)  # A document is UTF-8, whatever the locale.
