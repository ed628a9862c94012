"""The command line. Only the module of the command that runs is loaded, so that reports start fast.

A report ends its read before it prints, since a read that waits for a pager makes the WAL grow.
"""

from collections import ChainMap, UserDict
from importlib import import_module
from typing import Any

import click

from tailer import __version__

# As `--help` lists them: each command, and the module here that has it.
_SECTIONS = {
    "Fill the database": {"run": "ingest", "sync": "ingest", "status": "status", "service": "service"},
    "Read it": {
        "usage": "usage",
        "now": "now",
        "sessions": "sessions",
        "show": "show",
        "search": "search",
        "export": "show",
        "sql": "sql",
        "serve": "servers",
    },
    "Inside Claude Code": {"statusline": "statusline", "mcp": "servers"},
    "Keep it": {"backup": "upkeep", "restore": "upkeep", "verify": "upkeep", "rebuild": "upkeep"},
    "Take things out": {"forget": "forget", "redact": "redact", "secrets": "secrets"},
    "Share usage with a team": {"push": "team", "team": "team"},
}


class _Commands(UserDict[str, Any]):
    """It holds the name of each command's module, and gives the command."""

    def __getitem__(self, name: str) -> Any:
        return getattr(import_module(f"tailer.cli.{self.data[name]}"), name)


class _Group(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        room = formatter.width - name_width - 4  # Less the indent and the gap.
        for heading, names in _SECTIONS.items():
            rows = [(name.ljust(name_width), self.commands[name].get_short_help_str(room)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


@click.group(
    cls=_Group,
    commands=_Commands(ChainMap(*_SECTIONS.values())),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="tailer")
def main() -> None:
    """Follow Claude Code's transcripts into one SQLite file that outlives them."""
