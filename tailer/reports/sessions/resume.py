"""Build the shell command that reports print to resume a session.

The session's id comes from a transcript, so it must not act as shell syntax or as an option.
"""

from tailer import config
from tailer.config import Settings
from tailer.sources.layout import printable
from tailer.system.shell import users_shell


def resume_command(session_id: str, settings: Settings) -> str:
    shell = users_shell()
    options = []
    if settings.config_file not in (None, config.Arguments().config_path()):
        options += ["--config", str(settings.config_file)]
    if settings.db != config.default_db():
        options += ["--db", str(settings.db)]
    session_id = shell.sanitize_argument(session_id)
    arguments = [*options, "--", session_id] if session_id.startswith("-") else [session_id, *options]
    return printable(shell.command(["tailer", "resume", *arguments]))
