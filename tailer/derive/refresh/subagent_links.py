"""Refresh `subagent_links`: the call that started each subagent, and the main thread's call that led to it."""

import json
import sqlite3

_NAMING_THE_CALL = """
    CROSS JOIN attributes AS link ON link.name = 'tool_use_id' AND link.value = c.tool_use_id
    WHERE c.name IN ('Agent', 'Task')"""
# The subagents that now name another call, those whose call came or went, and all subagents that these started.
_AFFECTED = f"""
    WITH RECURSIVE affected (thread_id) AS (
        SELECT thread_id FROM changed_attributes WHERE name = 'tool_use_id'
        UNION
        SELECT link.thread_id FROM changed_tool_blocks AS c {_NAMING_THE_CALL}
        UNION
        SELECT link.thread_id FROM affected CROSS JOIN tool_blocks AS c USING (thread_id) {_NAMING_THE_CALL}
    )
    SELECT thread_id FROM affected
"""
_CLEAR = "DELETE FROM subagent_links WHERE thread_id IN (SELECT value FROM json_each(?))"
_LINK = """
    WITH RECURSIVE
    started (thread_id, call_id, parent_thread_id) AS MATERIALIZED (
        SELECT t.id, c.id, c.thread_id FROM json_each(?) AS affected CROSS JOIN threads AS t ON t.id = affected.value
        CROSS JOIN attributes AS link ON link.thread_id = t.id AND link.name = 'tool_use_id'
        CROSS JOIN tool_blocks AS c ON c.id = (
            SELECT b.id FROM tool_blocks AS b CROSS JOIN threads AS parent
            WHERE b.tool_use_id = link.value AND b.name IN ('Agent', 'Task')
                AND parent.id = b.thread_id AND parent.session_id = t.session_id
            ORDER BY b.generation_id, b.byte_offset, b.id LIMIT 1)
    ),
    below_main (thread_id, main_call_id) AS (
        SELECT thread_id, call_id FROM started CROSS JOIN threads ON id = parent_thread_id WHERE agent_id IS NULL
        UNION
        SELECT started.thread_id, main_call_id
        FROM started CROSS JOIN subagent_links AS unaffected ON unaffected.thread_id = parent_thread_id
        UNION
        SELECT started.thread_id, main_call_id FROM below_main JOIN started ON parent_thread_id = below_main.thread_id
    )
    INSERT INTO subagent_links (thread_id, call_id, main_call_id)
    SELECT thread_id, call_id, main_call_id FROM started LEFT JOIN below_main USING (thread_id)
"""


def refresh(db: sqlite3.Connection) -> None:
    if thread_ids := [thread_id for (thread_id,) in db.execute(_AFFECTED)]:
        db.execute(_CLEAR, [json.dumps(thread_ids)])
        db.execute(_LINK, [json.dumps(thread_ids)])
