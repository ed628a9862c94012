"""The command line. Commands import what they need when they run, so that reports start fast."""

import click

from tailer.cli import ingest, live, redact, reports, secrets, service, team, upkeep


@click.group(
    commands=[
        *ingest.COMMANDS,
        *reports.COMMANDS,
        *live.COMMANDS,
        *upkeep.COMMANDS,
        secrets.secrets,
        redact.redact,
        *team.COMMANDS,
        service.service,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="transcript-tailer", prog_name="tailer")
def main() -> None:
    """Follow Claude Code's transcripts into one SQLite file that outlives them."""
