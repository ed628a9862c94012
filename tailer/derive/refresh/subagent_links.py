"""Refresh `subagent_links`: the call that started each subagent, and the main thread's call that led to it.

Most subagents name their call. A teammate or a workflow's agent has only a spawn id, which its call's result names too.
"""

import json
import sqlite3

# The subagents whose own attributes changed, those that had or may get a changed call, and all that these started.
_AFFECTED = """
    WITH RECURSIVE
    changed_calls (call_id) AS (
        SELECT call_id FROM changed_call_links UNION ALL SELECT id FROM changed_tool_blocks WHERE is_old
    ),
    affected (thread_id) AS (
        SELECT thread_id FROM changed_attributes WHERE name IN ('tool_use_id', 'spawn_id', 'spawned_at')
        UNION
        SELECT thread_id FROM changed_calls CROSS JOIN subagent_links USING (call_id)
        UNION
        SELECT named.thread_id FROM changed_tool_blocks AS c
        CROSS JOIN attributes AS named ON named.name = 'tool_use_id' AND named.value = c.tool_use_id
        WHERE c.name IN ('Agent', 'Task')
        UNION
        SELECT named.thread_id FROM changed_call_links CROSS JOIN call_links USING (call_id)
        CROSS JOIN tool_blocks AS result ON result.id = own_result_id
        CROSS JOIN attributes AS named ON named.name = 'spawn_id' AND named.value = result.spawn_id
        UNION
        SELECT link.thread_id FROM affected CROSS JOIN tool_blocks AS c USING (thread_id)
        CROSS JOIN subagent_links AS link ON link.call_id = c.id
    )
    SELECT thread_id FROM affected
"""
_CLEAR = "DELETE FROM subagent_links WHERE thread_id IN (SELECT value FROM json_each(?))"

# These two give a call of the session for the subagent's thread `t`.
_NAMED_CALL = """
    SELECT c.id FROM attributes AS named CROSS JOIN tool_blocks AS c CROSS JOIN threads AS parent
    WHERE named.thread_id = t.id AND named.name = 'tool_use_id'
        AND c.tool_use_id = named.value AND c.name IN ('Agent', 'Task')
        AND parent.id = c.thread_id AND parent.session_id = t.session_id
        AND parent.id != t.id -- A subagent of the type `fork` repeats its own call.
    ORDER BY c.generation_id, c.byte_offset, c.id LIMIT 1
"""
# A teammate's name can be used again, and a workflow can be resumed. So take the last call before the subagent began,
# or else the first.
_CALL_WITH_SPAWN_ID = """
    SELECT c.id FROM attributes AS named CROSS JOIN tool_blocks AS result CROSS JOIN threads AS parent
    CROSS JOIN tool_blocks AS c CROSS JOIN call_links AS link
    LEFT JOIN attributes AS began ON began.thread_id = named.thread_id AND began.name = 'spawned_at'
    WHERE named.thread_id = t.id AND named.name = 'spawn_id' AND result.spawn_id = named.value
        AND parent.id = result.thread_id AND parent.session_id = t.session_id
        AND c.thread_id = result.thread_id AND c.tool_use_id = result.tool_use_id
        AND link.call_id = c.id AND link.own_result_id = result.id
    ORDER BY iif(c.time_ms <= CAST(began.value AS INTEGER), c.time_ms, NULL) DESC, c.generation_id, c.byte_offset, c.id
    LIMIT 1
"""
_LINK = f"""
    WITH RECURSIVE
    started (thread_id, call_id, parent_thread_id) AS MATERIALIZED (
        SELECT t.id, c.id, c.thread_id FROM json_each(?) AS affected CROSS JOIN threads AS t ON t.id = affected.value
        CROSS JOIN tool_blocks AS c ON c.id = coalesce(({_NAMED_CALL}), ({_CALL_WITH_SPAWN_ID}))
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
