"""Read the nodes of one thread in order, with their tool calls."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence

import orjson

from tailer.reports import ResultRow, archived

IN_THREAD = "session_id = :session AND agent_id IS :agent"
BOOKKEEPING_KINDS = ("progress", "attachment", "other", "meta", "system")
_NODES = f"""
    SELECT id, uuid, kind, timestamp, text FROM conversation
    WHERE {IN_THREAD} AND kind NOT IN {(*BOOKKEEPING_KINDS, "tool_result")} ORDER BY position
"""
# The view `tool_calls` does not serve here, because it leaves out the history that a fork replays.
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
_DETAILS = {
    "api_error": """
        SELECT status, error_type, message, retry_attempt
        FROM node_rows JOIN api_error_rows USING (generation_id, byte_offset) WHERE id = ?""",
    "compaction": """
        SELECT b.kind, "trigger", pre_tokens, post_tokens, tokens_saved
        FROM node_rows JOIN compact_boundary_rows AS b USING (generation_id, byte_offset) WHERE id = ?""",
}


def nodes_of(db: sqlite3.Connection, session_id: str, agent_id: str | None) -> list[ResultRow]:
    """Return all nodes of the thread that are neither rewound nor bookkeeping."""
    return with_details(db, db.execute(_NODES, {"session": session_id, "agent": agent_id}).fetchall())


def with_details(db: sqlite3.Connection, nodes: Sequence[sqlite3.Row]) -> list[ResultRow]:
    """Return the nodes with their `tool_calls`, and with the `details` of an error or a compaction."""
    node_ids = [node["id"] for node in nodes]
    rows = db.execute(_CALLS, [json.dumps(node_ids)]).fetchall()
    thinned = archived.thinned_text(db, [*node_ids, *(row["result_node_id"] for row in rows)])
    calls = defaultdict(list)
    for row in rows:
        calls[row["node_id"]].append(_call(row, thinned))
    return [
        node
        | {
            "text": thinned.of_node.get(node["id"], node["text"]),
            "tool_calls": calls[node["id"]],
            "details": _details(db, node),
        }
        for node in map(dict, nodes)
    ]


def _call(row: sqlite3.Row, thinned: archived.ToolText) -> ResultRow:
    """Return a tool call with its result. A result that is the whole text of its node has no body of its own."""
    result = thinned.of_block.get(row["result_id"], row["result"])
    return {
        "tool_use_id": row["tool_use_id"],
        "name": row["name"],
        "input": orjson.loads(thinned.of_block.get(row["call_id"], row["input"]) or "null"),
        "is_error": row["is_error"],
        "result": thinned.of_node.get(row["result_node_id"], row["answer"]) if result is None else result,
        "outcome": row["outcome"],
        "result_node_id": row["result_node_id"],
    }


def _details(db: sqlite3.Connection, node: ResultRow) -> ResultRow | None:
    row = node["kind"] in _DETAILS and db.execute(_DETAILS[node["kind"]], [node["id"]]).fetchone()
    return dict(row) if row else None
