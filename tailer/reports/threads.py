"""What was said and done in one thread, in order."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

import orjson

from tailer.archive import chunks
from tailer.derive import reread
from tailer.derive.session_files import files_to_read
from tailer.errors import TailerError
from tailer.reports import ResultRow, thinned

IN_THREAD = "session_id = :session AND agent_id IS :agent"
BOOKKEEPING_KINDS = ("progress", "attachment", "other", "meta", "system")
_NODES = f"""
    SELECT id, uuid, kind, timestamp, text FROM conversation
    WHERE {IN_THREAD} AND kind NOT IN {(*BOOKKEEPING_KINDS, "tool_result")} ORDER BY position
"""
# Not `tool_calls`, which leaves out the history that a fork replays.
_CALLS = """
    SELECT node.id AS node_id, c.id AS call_id, c.tool_use_id, c.name, c.body AS input,
        r.id AS result_id, r.is_error, r.body AS result, r.outcome, answer.id AS result_node_id,
        (SELECT text FROM searchable WHERE id = answer.id) AS answer
    FROM json_each(?) AS wanted CROSS JOIN node_rows AS node ON node.id = wanted.value
    CROSS JOIN tool_blocks AS c USING (generation_id, byte_offset)
    JOIN call_links ON call_id = c.id
    LEFT JOIN tool_blocks AS r ON r.id = own_result_id
    LEFT JOIN node_rows AS answer ON answer.generation_id = r.generation_id AND answer.byte_offset = r.byte_offset
    ORDER BY c.id
"""
_SPAN_OF_NODE = """
    SELECT generation_id, byte_offset,
        (SELECT min(byte_offset) FROM node_rows WHERE generation_id = r.generation_id AND byte_offset > r.byte_offset)
    FROM node_rows AS r WHERE id = ?
"""
_DETAILS = {
    "api_error": """
        SELECT status, error_type, message, retry_attempt
        FROM node_rows JOIN api_error_rows USING (generation_id, byte_offset) WHERE id = ?""",
    "compaction": """
        SELECT b.kind, "trigger", pre_tokens, post_tokens, tokens_saved
        FROM node_rows JOIN compact_boundary_rows AS b USING (generation_id, byte_offset) WHERE id = ?""",
}


def nodes_of(db: sqlite3.Connection, session_id: str, agent_id: str | None) -> list[ResultRow]:
    return with_details(db, db.execute(_NODES, {"session": session_id, "agent": agent_id}).fetchall())


def with_details(db: sqlite3.Connection, nodes: Sequence[sqlite3.Row]) -> list[ResultRow]:
    """Each with its `tool_calls`, and the `details` of an error or a compaction. A result is part of its call."""
    node_ids = [node["id"] for node in nodes]
    rows = db.execute(_CALLS, [json.dumps(node_ids)]).fetchall()
    archived = thinned.fetch(db, [*node_ids, *(row["result_node_id"] for row in rows)])
    calls = defaultdict(list)
    for row in rows:
        calls[row["node_id"]].append(_call(row, archived))
    return [
        node
        | {
            "text": archived.of_node.get(node["id"], node["text"]),
            "tool_calls": calls[node["id"]],
            "details": _details(db, node),
        }
        for node in map(dict, nodes)
    ]


def original_bytes(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Iterator[bytes]:
    """The thread's transcript as archived: of several copies, the most complete."""
    versions: dict[str, int] = {}
    for file in files_to_read(db, session_id):
        if file.kind == "transcript" and file.agent_id == agent_id:
            versions.setdefault(file.name.rpartition("/")[2], file.generation_id)
    if not versions:
        raise TailerError(f"session {session_id} has no transcript of that thread")
    last = b"\n"
    for generation_id in sorted(versions.values()):
        if not last.endswith(b"\n"):
            yield b"\n"
        for last in chunks.content(db, generation_id):
            yield last


def original_line(db: sqlite3.Connection, node_id: int) -> bytes:
    """From the archive. Of a line that holds several records, only this one."""
    generation_id, start, end = db.execute(_SPAN_OF_NODE, [node_id]).fetchone()
    ((_, line),) = reread.lines_at(db, [(generation_id, start)])
    return line[: None if end is None else end - start]


def _call(row: sqlite3.Row, archived: thinned.ToolText) -> ResultRow:
    """A result has no body of its own if it is all of its node's text."""
    result = archived.of_block.get(row["result_id"], row["result"])
    return {
        "tool_use_id": row["tool_use_id"],
        "name": row["name"],
        "input": orjson.loads(archived.of_block.get(row["call_id"], row["input"]) or "null"),
        "is_error": row["is_error"],
        "result": archived.of_node.get(row["result_node_id"], row["answer"]) if result is None else result,
        "outcome": row["outcome"],
        "result_node_id": row["result_node_id"],
    }


def _details(db: sqlite3.Connection, node: ResultRow) -> ResultRow | None:
    row = node["kind"] in _DETAILS and db.execute(_DETAILS[node["kind"]], [node["id"]]).fetchone()
    return dict(row) if row else None
