"""Look up the subagents of a session."""

import json
import sqlite3
from collections.abc import Sequence

from tailer.reports.sessions.rows import Node, Subagent
from tailer.reports.statement import select

_STARTED_BY = """
    SELECT * FROM subagents
    WHERE session_id = :session AND tool_use_id IN (SELECT value FROM json_each(:calls)) AND agent_id IS NOT :agent
"""
_WITHOUT_CALL = """
    SELECT * FROM subagents AS s WHERE session_id = ? AND NOT EXISTS (
        SELECT 1 FROM tool_blocks AS c CROSS JOIN threads AS t ON t.id = c.thread_id
        WHERE c.tool_use_id = s.tool_use_id AND c.caller IS NOT NULL
            AND t.session_id = s.session_id AND t.agent_id IS NOT s.agent_id)
"""
_NODE_OF_CALL = """
    SELECT r.id FROM threads AS t CROSS JOIN subagent_links AS link ON link.thread_id = t.id
    CROSS JOIN tool_blocks AS c ON c.id = link.call_id CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE t.session_id = :session AND t.agent_id = :agent
"""


def title_of(agent: Subagent) -> str:
    return ": ".join(filter(None, [agent["agent_type"], agent["description"]])) or f"Subagent {agent['agent_id']}"


def find(db: sqlite3.Connection, session_id: str, agent_id: str) -> Subagent | None:
    """Return the subagent's row, with the id of the node that started it as `call_node_id`."""
    query = (
        f"SELECT *, ({_NODE_OF_CALL}) AS call_node_id FROM subagents WHERE session_id = :session AND agent_id = :agent"
    )
    return next(iter(select(db, query, {"session": session_id, "agent": agent_id})), None)


def started_by(db: sqlite3.Connection, session_id: str, agent_id: str | None, nodes: Sequence[Node]) -> list[Subagent]:
    """Return the subagents that the tool calls of these nodes started. The nodes belong to the given thread."""
    call_ids = [call["tool_use_id"] for node in nodes for call in node["tool_calls"]]
    parameters = {"session": session_id, "agent": agent_id, "calls": json.dumps(call_ids)}
    return select(db, _STARTED_BY, parameters)


def without_call(db: sqlite3.Connection, session_id: str) -> list[Subagent]:
    """Return the subagents whose starting call is not in the session."""
    return select(db, _WITHOUT_CALL, [session_id])
