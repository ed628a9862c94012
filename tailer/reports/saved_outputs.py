"""Tool output that was too long for the transcript, which has only its start and the name of a file."""

import re
import sqlite3
from contextlib import suppress

from tailer.archive import catalog, chunks
from tailer.archive.catalog import ArchivedFile

LONGEST_OUTPUT = 16 * 2**20  # Bytes. An export holds several copies of each text in memory.

_POINTER = re.compile(r"<persisted-output>\s.*[/\\](?P<session>[^/\\\n]+)[/\\]tool-results[/\\](?P<name>[\w.-]+)\r?\n")
_LONGEST_POINTER = 5000


def saved_output(db: sqlite3.Connection, result: str) -> str | None:
    """Read the file that the result points to, up to `LONGEST_OUTPUT`. None if the archive has no such file.

    A fork points into its parent's folder.
    """
    if pointer := _POINTER.match(result[:_LONGEST_POINTER]):
        for file in catalog.files_of_session(db, pointer["session"]):
            if file.name.endswith(f"/tool-results/{pointer['name']}"):
                with suppress(chunks.DamagedArchive):
                    return _start_of(db, file, pointer["session"])
    return None


def _start_of(db: sqlite3.Connection, file: ArchivedFile, session_id: str) -> str:
    data = bytearray()
    for piece in chunks.content(db, file.generation_id):
        data += piece
        if len(data) > LONGEST_OUTPUT:
            rest = f"{file.size - LONGEST_OUTPUT:,} more bytes: `tailer restore {session_id} --to DIR` writes the file"
            return f"{data[:LONGEST_OUTPUT].decode(errors='replace')}\n[{rest}]"
    return data.decode(errors="replace")
