"""Read from the archive what the rows do not hold: thinned tool text, patches, saved output and the original lines."""

import json
import logging
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from tailer.derive import reread, versions
from tailer.derive.rows import Location, NodeRow, ToolBlock
from tailer.derive.session_files import files_to_read
from tailer.derive.versions import Version
from tailer.errors import TailerError
from tailer.sources import kinds
from tailer.store.archive import catalog, chunks, partial_imports
from tailer.transcript.edits import ChangedFile, changed_by_command
from tailer.transcript.fields import mapping

log = logging.getLogger(__name__)

LONGEST_OUTPUT = 16 * 2**20  # Bytes. An export holds several copies of each text in memory.

_THINNED = """
    SELECT r.generation_id, r.byte_offset, r.id, b.id
    FROM node_rows AS r CROSS JOIN tool_blocks AS b USING (generation_id, byte_offset)
    WHERE r.id IN (SELECT value FROM json_each(?)) AND b.is_thinned ORDER BY b.id
"""
_WITH_SHELL_EDITS = """
    SELECT DISTINCT generation_id, byte_offset, r.id FROM json_each(?) CROSS JOIN node_rows AS r ON r.id = value
    CROSS JOIN shell_edits USING (generation_id, byte_offset)
"""
_BYTE_RANGE_OF_NODE = """
    SELECT generation_id, byte_offset,
        (SELECT min(byte_offset) FROM node_rows WHERE generation_id = r.generation_id AND byte_offset > r.byte_offset)
    FROM node_rows AS r WHERE id = ?
"""
_POINTER = re.compile(r"<persisted-output>\s.*[/\\](?P<session>[^/\\\n]+)[/\\]tool-results[/\\](?P<name>[\w.-]+)\r?\n")
_LONGEST_POINTER = 5000


class ToolText(NamedTuple):
    """The text that thinned rows would hold, by the id of the node and of the tool block."""

    of_node: dict[int, str | None]
    of_block: dict[int, str | None]


class _Ids(NamedTuple):
    node: int
    blocks: list[int]


def thinned_text(db: sqlite3.Connection, node_ids: Iterable[int | None]) -> ToolText:
    """Return the tool inputs and outputs of these nodes that `tool_text_days` removed from the rows."""
    by_generation: defaultdict[int, dict[Location, _Ids]] = defaultdict(dict)
    for generation_id, offset, node_id, block_id in db.execute(_THINNED, [json.dumps(list(node_ids))]):
        by_generation[generation_id].setdefault((generation_id, offset), _Ids(node_id, [])).blocks.append(block_id)
    found = ToolText({}, {})
    for ids in by_generation.values():
        try:
            _read_into(found, db, ids)
        except chunks.DamagedArchive as damage:
            log.warning("some tool text is missing: %s", damage)
    return found


def _read_into(found: ToolText, db: sqlite3.Connection, ids: Mapping[Location, _Ids]) -> None:
    for location, line in reread.lines_at(db, ids):
        rows = reread.whole_rows(db, location, line)
        bodies = [row.body for row in rows if isinstance(row, ToolBlock)]
        found.of_block.update(zip(ids[location].blocks, bodies, strict=False))  # An older parser may have made others.
        found.of_node.update((ids[location].node, row.whole_text) for row in rows if isinstance(row, NodeRow))


def changed_files(db: sqlite3.Connection, result_node_ids: Iterable[int | None]) -> dict[int, list[ChangedFile]]:
    """Return what shell commands changed, by the id of the node with the command's result."""
    rows = db.execute(_WITH_SHELL_EDITS, [json.dumps(list(result_node_ids))])
    node_at = {(generation_id, offset): node_id for generation_id, offset, node_id in rows}
    try:
        records = reread.records_at(db, node_at)
    except chunks.DamagedArchive as damage:
        log.warning("some changes to files are missing: %s", damage)
        return {}
    return {node_at[at]: changed_by_command(mapping(record.get("toolUseResult"))) for at, record in records.items()}


def saved_output(db: sqlite3.Connection, result: str) -> str | None:
    """Return the output that a tool's result points to, up to `LONGEST_OUTPUT`, or None if it is not archived.

    Claude Code saves a long output in a file. The transcript then has only its start and the file's path. A fork points
    into its parent's folder.
    """
    if pointer := _POINTER.match(result[:_LONGEST_POINTER]):
        attachments = catalog.attachments_named_after(db, pointer["session"])
        named = (file for file in attachments if file.name.endswith(f"/tool-results/{pointer['name']}"))
        for copies in versions.copies_by_name(named).values():
            with suppress(chunks.DamagedArchive):
                return _read_saved_output(db, versions.choose(db, copies).best)
    return None


def _read_saved_output(db: sqlite3.Connection, version: Version) -> str:
    data = bytearray()
    for piece in chunks.content(db, version.generation_id):
        data += piece
        if len(data) > LONGEST_OUTPUT:
            restore = f"tailer restore {version.file.session_id} --to DIR"
            rest = f"{version.size - LONGEST_OUTPUT:,} more bytes: `{restore}` writes the file"
            return f"{data[:LONGEST_OUTPUT].decode(errors='replace')}\n[{rest}]"
    return data.decode(errors="replace")


def original_bytes(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Iterator[bytes]:
    """Yield the thread's transcript, in the version that `restore` would write."""
    if session_id in partial_imports.sessions(db):
        raise TailerError(
            f"session {session_id} is only partly imported: import the rest, or use `tailer restore --incomplete`"
        )
    files = [
        file for file in files_to_read(db, session_id) if file.kind == kinds.TRANSCRIPT and file.agent_id == agent_id
    ]
    best = [versions.choose(db, copies).best for copies in versions.copies_by_name(files).values()]
    if not best:
        raise TailerError(f"session {session_id} has no transcript of that thread")
    last = b"\n"
    for version in best:
        if not last.endswith(b"\n"):
            yield b"\n"
        for last in chunks.content(db, version.generation_id):
            yield last


def original_line(db: sqlite3.Connection, node_id: int) -> bytes:
    """Return the node's line from the archive. If the line holds several records, return only this node's."""
    generation_id, start, end = db.execute(_BYTE_RANGE_OF_NODE, [node_id]).fetchone()
    ((_, line),) = reread.lines_at(db, [(generation_id, start)])
    return line[: None if end is None else end - start]
