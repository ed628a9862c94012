"""What was said and done in one thread, in order."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

import orjson

from tailer.archive import chunks
from tailer.derive.holders import files_to_read
from tailer.errors import TailerError
from tailer.reports import Record

_TELLING_ARGUMENTS = ("command", "pattern", "file_path", "notebook_path", "url", "query", "description")

IN_THREAD = "session_id = :session AND agent_id IS :agent"
_NODES = f"""
    SELECT id, uuid, kind, timestamp, text FROM conversation
    WHERE {IN_THREAD} AND kind NOT IN ('progress', 'attachment', 'other', 'meta', 'system', 'tool_result')
    ORDER BY position
"""
# Not `tool_calls`, which leaves out the history that a fork replays.
_CALLS = f"""
    SELECT node.id AS node_id, c.tool_use_id, c.name, c.body AS input,
        r.is_error, coalesce(r.body, answer.text) AS result, r.outcome
    FROM threads AS t CROSS JOIN tool_blocks AS c ON c.thread_id = t.id
    JOIN records AS node USING (version_id, byte_offset)
    JOIN call_links ON call_id = c.id
    LEFT JOIN tool_blocks AS r ON r.id = own_result_id
    LEFT JOIN records AS answer ON answer.version_id = r.version_id AND answer.byte_offset = r.byte_offset
    WHERE {IN_THREAD} ORDER BY c.id
"""
_DETAILS = {
    "api_error": """
        SELECT status, error_type, message, retry_attempt
        FROM records JOIN errors USING (version_id, byte_offset) WHERE id = ?""",
    "compaction": """
        SELECT b.kind, "trigger", pre_tokens, post_tokens, tokens_saved
        FROM records JOIN boundaries AS b USING (version_id, byte_offset) WHERE id = ?""",
}


def nodes_of(db: sqlite3.Connection, session_id: str, agent_id: str | None) -> list[Record]:
    """Each with its `tool_calls`, and the `details` of an error or a compaction. A result is part of its call."""
    thread = {"session": session_id, "agent": agent_id}
    calls = defaultdict(list)
    for call in map(dict, db.execute(_CALLS, thread)):
        calls[call.pop("node_id")].append(call | {"input": orjson.loads(call["input"] or "null")})
    nodes = [dict(node) for node in db.execute(_NODES, thread)]
    return [node | {"tool_calls": calls[node["id"]], "details": _details(db, node)} for node in nodes]


def subject_of(arguments: object) -> str:
    """The one argument that says most about a call."""
    if not isinstance(arguments, dict):
        return ""
    values = [*(arguments.get(key) for key in _TELLING_ARGUMENTS), *arguments.values()]
    return next((value for value in values if isinstance(value, str)), "")


def original_bytes(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Iterator[bytes]:
    """The thread's transcript as archived: of several copies, the most complete."""
    versions: dict[str, int] = {}
    for file in files_to_read(db, session_id):
        if file.kind == "transcript" and file.agent_id == agent_id:
            versions.setdefault(file.name.rpartition("/")[2], file.version_id)
    if not versions:
        raise TailerError(f"session {session_id} has no transcript of that thread")
    last = b"\n"
    for version_id in sorted(versions.values()):
        if not last.endswith(b"\n"):
            yield b"\n"
        for last in chunks.content(db, version_id):
            yield last


def _details(db: sqlite3.Connection, node: Record) -> Record | None:
    row = node["kind"] in _DETAILS and db.execute(_DETAILS[node["kind"]], [node["id"]]).fetchone()
    return dict(row) if row else None
