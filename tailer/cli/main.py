"""List the commands. Only the module of the one that runs is loaded, so that reports start fast."""

import os
from collections import ChainMap, UserDict
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from tailer import __version__

# These are the sections of `--help`. Each maps a command to the module that defines it.
_SECTIONS = {
    "Fill the database": {
        "setup": "setup",
        "run": "ingest",
        "sync": "ingest",
        "import": "ingest",
        "status": "status",
        "service": "service",
    },
    "Read it": {
        "usage": "usage",
        "profile": "profile",
        "log": "log",
        "sessions": "sessions",
        "show": "show",
        "search": "search",
        "edits": "edits",
        "blame": "blame",
        "export": "show",
        "sql": "sql",
        "serve": "servers",
    },
    "Follow it live": {"now": "now", "tail": "tail", "alerts": "alerts"},
    "Inside Claude Code": {"resume": "resume", "statusline": "statusline", "mcp": "servers"},
    "Back up and repair": {"backup": "upkeep", "restore": "restore", "verify": "upkeep", "rebuild": "upkeep"},
    "Remove data": {"forget": "forget", "redact": "redact", "secrets": "secrets"},
    "Share usage with a team": {"push": "team", "team": "team"},
}


class _Commands(UserDict[str, Any]):
    """A mapping that stores the name of each command's module, and imports the command when it is looked up."""

    def __getitem__(self, name: str) -> Any:
        return getattr(import_module(f"tailer.cli.commands.{self.data[name]}"), f"{name}_" if iskeyword(name) else name)


class _Group(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        room = formatter.width - name_width - 4  # The indent and the gap take four columns.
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
@click.option("--env", "variables", multiple=True, hidden=True)  # A scheduled task has no other way to set one.
def main(variables: tuple[str, ...]) -> None:
    """Follow Claude Code's transcripts into one SQLite file that keeps them after they are deleted."""
    for variable in variables:
        name, _, value = variable.partition("=")
        os.environ[name] = value
