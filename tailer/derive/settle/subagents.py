"""`subagent_links`: the call that started each subagent, and the main thread's call that led to it."""

import sqlite3

_AFFECTED_SESSIONS = """
    SELECT DISTINCT session_id FROM threads WHERE id IN (
        SELECT thread_id FROM changed_offers WHERE name = 'tool_use_id'
        UNION
        SELECT thread_id FROM changed_tool_blocks WHERE name IN ('Agent', 'Task'))
"""
_CLEAR = "DELETE FROM subagent_links WHERE thread_id IN (SELECT id FROM threads WHERE session_id = :session)"
_LINK = """
    WITH RECURSIVE
    started (thread_id, call_id, parent_thread_id) AS MATERIALIZED (
        SELECT t.id, c.id, c.thread_id FROM threads AS t
        CROSS JOIN facts AS link ON link.thread_id = t.id AND link.name = 'tool_use_id'
        CROSS JOIN tool_blocks AS c ON c.id = (
            SELECT b.id FROM tool_blocks AS b CROSS JOIN threads AS parent
            WHERE b.tool_use_id = link.value AND b.name IN ('Agent', 'Task')
                AND parent.id = b.thread_id AND parent.session_id = t.session_id
            ORDER BY b.version_id, b.byte_offset, b.id LIMIT 1)
        WHERE t.session_id = :session
    ),
    below_main (thread_id, main_call_id) AS (
        SELECT thread_id, call_id FROM started CROSS JOIN threads ON id = parent_thread_id WHERE agent_id IS NULL
        UNION
        SELECT started.thread_id, main_call_id FROM below_main JOIN started ON parent_thread_id = below_main.thread_id
    )
    INSERT INTO subagent_links (thread_id, call_id, main_call_id)
    SELECT thread_id, call_id, main_call_id FROM started LEFT JOIN below_main USING (thread_id)
"""


def settle(db: sqlite3.Connection) -> None:
    for (session_id,) in db.execute(_AFFECTED_SESSIONS).fetchall():
        db.execute(_CLEAR, {"session": session_id})
        db.execute(_LINK, {"session": session_id})
