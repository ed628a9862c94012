"""The command line. Only the module of the command that runs is loaded, so that reports start fast.

A report ends its read before it prints, since a read that waits for a pager makes the WAL grow.
"""

from importlib import import_module

import click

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
_MODULE_OF = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULE_OF:
            return _load(cmd_name)
        for name in _MODULE_OF:  # From these, click suggests the nearest.
            self.add_command(_load(name))
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, _MODULE_OF))
        room = formatter.width - name_width - 4  # Less the indent and the gap.
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(name_width), _load(name).get_short_help_str(room)) for name in names])


def _load(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"tailer.cli.{_MODULE_OF[name]}"), name)
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="transcript-tailer", prog_name="tailer")
def main() -> None:
    """Follow Claude Code's transcripts into one SQLite file that outlives them."""
