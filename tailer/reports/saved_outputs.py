"""Tool output that was too long for the transcript, which has only its start and the name of a file."""

import re
import sqlite3
from contextlib import suppress

from tailer.archive import catalog, chunks

_POINTER = re.compile(r"<persisted-output>\s.*[/\\](?P<session>[^/\\\n]+)[/\\]tool-results[/\\](?P<name>[\w.-]+)\r?\n")
_LONGEST_POINTER = 5000


def saved_output(db: sqlite3.Connection, result: str) -> str | None:
    """None unless the result points to such a file, and the archive has it. A fork points into its parent's folder."""
    if pointer := _POINTER.match(result[:_LONGEST_POINTER]):
        for file in catalog.files_of_session(db, pointer["session"]):
            if file.name.endswith(f"/tool-results/{pointer['name']}"):
                with suppress(chunks.DamagedArchive):
                    return b"".join(chunks.content(db, file.version_id)).decode(errors="replace")
    return None
