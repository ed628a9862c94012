"""Build the shell command that resumes a session.

The session's id and folder come from a transcript, so they must not act as shell syntax or as an option.
"""

import os
import shlex
import sqlite3

from tailer import config
from tailer.config import Settings
from tailer.reports import ResultRow
from tailer.sources.layout import printable

_LAST_SEEN = """
    SELECT path, name FROM catalog WHERE session_id = ? AND kind = 'transcript' AND agent_id IS NULL
    ORDER BY missing_since DESC, id DESC LIMIT 1
"""


def resume_command(db: sqlite3.Connection, session: ResultRow, settings: Settings) -> str:
    """Return the command for a row of the view `sessions`. If the transcript is gone, the command restores it first."""
    session_id, cwd = session["session_id"], session["cwd"]
    looks_like_an_option = session_id.startswith("-")
    commands = []
    if session["missing_since"]:
        options = ["--to", _root_of(db, session_id, settings)]
        if settings.db != config.default_db():
            options += ["--db", printable(str(settings.db))]
        arguments = [*options, "--", session_id] if looks_like_an_option else [session_id, *options]
        commands.append(["tailer", "restore", *arguments])
    if cwd:
        commands.append(["cd", f"./{cwd}" if cwd.startswith("-") else cwd])
    commands.append(
        ["claude", f"--resume={session_id}"] if looks_like_an_option else ["claude", "--resume", session_id]
    )
    return " && ".join(map(shlex.join, commands))


def _root_of(db: sqlite3.Connection, session_id: str, settings: Settings) -> str:
    """Return the root in which the session's transcript was last seen.

    A path that was reached through a symbolic link does not show its root. The first root is used then.
    """
    path, raw_name = db.execute(_LAST_SEEN, [session_id]).fetchone()
    below_root = "/" + printable(os.fsdecode(raw_name))
    return str(path.removesuffix(below_root) if path.endswith(below_root) else settings.roots[0].folder())
