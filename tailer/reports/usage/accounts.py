"""Tell who pays for usage: an API key, or which account. An account is a config folder of Claude Code."""

import sqlite3
from collections.abc import Collection, Sequence

from tailer.reports.sessions.context import MAIN_THREAD
from tailer.sources.layout import COWORK, claude_folder_of, is_imported
from tailer.transcript.quota import KEY

_LAST_ROUTE = f"""
    SELECT credential FROM routes WHERE thread_id = {MAIN_THREAD} ORDER BY generation_id DESC, byte_offset DESC LIMIT 1
"""
_LATEST_REQUEST = "SELECT credential FROM requests ORDER BY bucket DESC LIMIT 1"


def uses_a_key(db: sqlite3.Connection, session_id: str) -> bool:
    """Return whether the session pays with an API key. A new one is taken to be like the last that was used."""
    last = db.execute(_LAST_ROUTE, {"session": session_id}).fetchone() or db.execute(_LATEST_REQUEST).fetchone()
    return bool(last) and last["credential"] == KEY


def own_files(
    files: Sequence[sqlite3.Row], own: Collection[str | None], others: Collection[str | None]
) -> list[sqlite3.Row]:
    """Return the rows, each with a file's `path` and `source`, that do not belong to another account.

    `others` are the other accounts that have a reading. Any other config folder of this machine is an account too,
    unless none of the files lies in our own folder: then we share that `projects/`.
    """
    has_own_folder = any(claude_folder_of(file["path"]) in own for file in files if _is_in_a_config_folder(file))

    def is_foreign(file: sqlite3.Row) -> bool:
        folder = claude_folder_of(file["path"])
        return folder not in own and (folder in others or (has_own_folder and _is_in_a_config_folder(file)))

    return [file for file in files if not is_foreign(file)]


def _is_in_a_config_folder(file: sqlite3.Row) -> bool:
    """Return False for a mirror's, an imported or Cowork's file. Those may come from any account."""
    path = file["path"]
    return file["source"] is None and not is_imported(path) and COWORK not in path and bool(claude_folder_of(path))
