"""One session, with all that is needed to read it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

import orjson

from tailer.archive import chunks
from tailer.derive.holders import files_to_read
from tailer.errors import TailerError
from tailer.reports.sessions import Record

_SAID = "kind NOT IN ('progress', 'attachment', 'other', 'meta', 'system', 'tool_result')"


def conversation(db: sqlite3.Connection, session_id: str, agent_id: str | None = None) -> Record:
    """The session's totals, and one thread's `turns` and `context` sizes."""

    def rows(query: str) -> list[Record]:
        return [dict(row) for row in db.execute(query, {"session": session_id, "agent": agent_id})]

    totals = rows("SELECT * FROM session_usage WHERE session_id = :session")
    subagents = rows("SELECT * FROM subagents WHERE session_id = :session")
    if not totals:
        raise TailerError(f"session {session_id} has no records")
    if agent_id and all(agent["agent_id"] != agent_id for agent in subagents):
        raise TailerError(f"session {session_id} has no subagent {agent_id!r}")

    thread = "session_id = :session AND agent_id IS :agent"
    with_record = "JOIN records AS node USING (version_id, byte_offset)"
    calls = defaultdict(list)
    # Not `tool_calls`, which leaves out the history that a fork replays.
    for call in rows(f"""
        SELECT node.id AS node_id, c.tool_use_id, c.name, c.body AS input,
            r.is_error, coalesce(r.body, answer.text) AS result
        FROM threads AS t CROSS JOIN tool_blocks AS c ON c.thread_id = t.id {with_record}
        JOIN call_links ON call_id = c.id
        LEFT JOIN tool_blocks AS r ON r.id = own_result_id
        LEFT JOIN records AS answer ON answer.version_id = r.version_id AND answer.byte_offset = r.byte_offset
        WHERE {thread} ORDER BY c.id
    """):
        calls[call.pop("node_id")].append(call | {"input": orjson.loads(call["input"] or "null")})
    errors = rows(f"""
        SELECT node.id AS node_id, status, error_type, message, retry_attempt
        FROM errors AS e {with_record} JOIN threads ON threads.id = e.thread_id WHERE {thread}
    """)
    compactions = rows(f"""
        SELECT node.id AS node_id, b.kind, "trigger", pre_tokens, post_tokens, tokens_saved
        FROM boundaries AS b {with_record} JOIN threads ON threads.id = b.thread_id WHERE {thread}
    """)
    details = {detail.pop("node_id"): detail for detail in errors + compactions}
    turns = rows(
        f"SELECT id, uuid, kind, timestamp, text FROM conversation WHERE {thread} AND {_SAID} ORDER BY position"
    )
    return totals[0] | {
        "agent_id": agent_id,
        "is_only_in_progress": bool(agent_id) and not rows(f"SELECT 1 FROM nodes WHERE {thread} LIMIT 1"),
        "subagents": subagents,
        "context": rows(f"""
            SELECT timestamp, context_tokens FROM requests JOIN threads ON threads.id = thread_id
            WHERE {thread} AND purpose = 'turn' ORDER BY timestamp
        """),
        "turns": [turn | {"tool_calls": calls[turn["id"]], "details": details.get(turn["id"])} for turn in turns],
    }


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
