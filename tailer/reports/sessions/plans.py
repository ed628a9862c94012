"""Tell whether a plan was accepted with a cleared context.

Claude Code then gives the call no result, or a refusal. Only the first prompt of a new session shows the acceptance.
"""

import sqlite3

from tailer.system.times import milliseconds

PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode")

# A `continued-in` record links two sessions too, but it is in the earlier one.
_ACCEPTANCES = """
    SELECT t.id, prompt.timestamp FROM tool_blocks AS c
    CROSS JOIN threads AS t ON t.id = c.thread_id AND t.agent_id IS NULL
    CROSS JOIN chain_members AS m ON m.continued_from = t.session_id
    CROSS JOIN threads AS later ON later.session_id = m.session_id
    CROSS JOIN continuations AS link ON link.thread_id = later.id AND link.earlier_id = t.session_id
    CROSS JOIN node_rows AS prompt
        ON prompt.generation_id = link.generation_id AND prompt.byte_offset = link.byte_offset
    WHERE c.id = ?
"""
_LAST_PLAN_BEFORE = f"""
    SELECT id FROM tool_blocks WHERE thread_id = :thread AND name IN {PLAN_TOOLS} AND time_ms <= :time
    ORDER BY time_ms DESC, id DESC LIMIT 1
"""


def began_a_session(db: sqlite3.Connection, call_id: int) -> bool:
    """Tell whether a later session began with the plan of this call. `call_id` is its id in `tool_blocks`."""
    for thread_id, accepted_at in db.execute(_ACCEPTANCES, [call_id]).fetchall():
        accepted = db.execute(_LAST_PLAN_BEFORE, {"thread": thread_id, "time": milliseconds(accepted_at)}).fetchone()
        if accepted and accepted[0] == call_id:
            return True
    return False
