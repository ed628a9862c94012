"""Build the shell command that resumes a session.

The session's id and folder come from a transcript, so they must not act as shell syntax or as an option.
"""

import os
import sqlite3
from pathlib import Path

from tailer import config
from tailer.config import Settings
from tailer.reports.sessions.rows import Session
from tailer.sources.layout import Root, is_imported, printable, with_slashes
from tailer.store.archive import catalog
from tailer.system.shell import users_shell

_VARIABLE = "CLAUDE_CONFIG_DIR"


def resume_command(db: sqlite3.Connection, session: Session, settings: Settings) -> str:
    """Return the command for a row of the view `sessions`. If the transcript is gone, the command restores it first."""
    shell = users_shell()
    session_id, cwd = shell.sanitize_argument(session["session_id"]), session["cwd"]
    looks_like_an_option = session_id.startswith("-")
    root = _root_of(db, session["session_id"], settings)
    claude_folder = _claude_folder_of(root)
    commands = []
    if session["missing_since"]:
        options = ["--claude-dir", str(claude_folder)] if claude_folder else ["--to", root.folder()]
        if settings.db != config.default_db():
            options += ["--db", str(settings.db)]
        arguments = [*options, "--", session_id] if looks_like_an_option else [session_id, *options]
        commands.append(shell.command(["tailer", "restore", *arguments]))
    if cwd:
        commands.append(shell.change_folder(cwd))
    resume = [f"--resume={session_id}"] if looks_like_an_option else ["--resume", session_id]
    commands.append(_in_claude_folder(shell.command(["claude", *resume]), claude_folder))
    return printable(shell.in_turn(commands))


def _root_of(db: sqlite3.Connection, session_id: str, settings: Settings) -> Root:
    """Return the root in which the session's transcript was last seen.

    An imported path, or one that was reached through a symbolic link, shows no root. The first root is used then.
    """
    known = {root.folder(): root for root in (*map(Root, catalog.last_roots(db)), *settings.roots)}
    for transcript in catalog.main_transcripts(db, session_id):
        ending = f"/{transcript.name}"
        if not is_imported(transcript.path) and with_slashes(transcript.path).endswith(ending):
            folder = transcript.path[: -len(ending)]
            return known.get(folder) or Root(Path(folder))
    return settings.roots[0]


def _claude_folder_of(root: Root) -> Path | None:
    """Return the folder above the root's `projects/`, also if both have been deleted."""
    return root.claude_folder() or (root.path.parent if root.path.name == "projects" else None)


def _in_claude_folder(command: str, claude_folder: Path | None) -> str:
    """Return the command, with what makes Claude Code use this folder."""
    if not claude_folder:
        return command
    if os.path.realpath(claude_folder) != os.path.realpath(config.absolute_path("~/.claude")):
        return users_shell().with_variable(_VARIABLE, str(claude_folder), command)
    chosen = os.environ.get(_VARIABLE)
    if chosen and os.path.realpath(chosen) != os.path.realpath(claude_folder):
        return users_shell().with_variable(_VARIABLE, None, command)  # Setting it would also move `.claude.json`.
    return command
