"""Refresh `call_links`: each tool call's result, and which of a call's copies counts.

A result answers the nearest call of its id before it in the same thread: some gateways use one id over and over.
Claude Code 2.1.98 can also write a result just before its call. Such a result has the call's node as its parent.
Two calls are copies if they have the same id and were made by nodes with the same uuid.
"""

import sqlite3

# Without each unary +, SQLite seeks by the generation alone, and scans the offsets.
_LINK = """
    WITH
    affected (tool_use_id, caller) AS (
        SELECT tool_use_id, caller FROM changed_tool_blocks WHERE caller IS NOT NULL
        UNION -- The call before a block that came or went may have gained or lost its result.
        SELECT before.tool_use_id, before.caller
        FROM changed_tool_blocks AS changed CROSS JOIN tool_blocks AS before ON before.id = (
            SELECT id FROM tool_blocks
            WHERE thread_id = changed.thread_id AND tool_use_id = changed.tool_use_id
                AND (generation_id, byte_offset) < (+changed.generation_id, +changed.byte_offset)
            ORDER BY generation_id DESC, byte_offset DESC, id DESC LIMIT 1)
        WHERE before.caller IS NOT NULL
        UNION -- And so may the call after it.
        SELECT later.tool_use_id, later.caller
        FROM changed_tool_blocks AS changed CROSS JOIN tool_blocks AS later ON later.id = (
            SELECT id FROM tool_blocks
            WHERE thread_id = changed.thread_id AND tool_use_id = changed.tool_use_id
                AND (generation_id, byte_offset) > (+changed.generation_id, +changed.byte_offset)
            ORDER BY generation_id, byte_offset, id LIMIT 1)
        WHERE later.caller IS NOT NULL
    ),
    copies AS MATERIALIZED (
        SELECT
            c.id, c.tool_use_id, c.caller, t.agent_id IS NOT NULL AS in_subagent, c.is_copy,
            g.file_id, c.generation_id, c.byte_offset,
            coalesce(
                (SELECT CASE WHEN early.caller IS NULL AND r.parent_uuid = c.caller THEN early.id END
                 FROM tool_blocks AS early CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
                 WHERE early.thread_id = c.thread_id AND early.tool_use_id = c.tool_use_id
                    AND (early.generation_id, early.byte_offset) < (+c.generation_id, +c.byte_offset)
                 ORDER BY early.generation_id DESC, early.byte_offset DESC, early.id DESC LIMIT 1),
                (SELECT CASE WHEN next.caller IS NULL THEN next.id END FROM tool_blocks AS next
                 WHERE next.thread_id = c.thread_id AND next.tool_use_id = c.tool_use_id
                    AND (next.generation_id, next.byte_offset, next.id) > (+c.generation_id, +c.byte_offset, +c.id)
                 ORDER BY next.generation_id, next.byte_offset, next.id LIMIT 1)
            ) AS own_result_id
        FROM affected
        CROSS JOIN tool_blocks AS c ON c.tool_use_id = affected.tool_use_id AND c.caller = affected.caller
        CROSS JOIN threads AS t ON t.id = c.thread_id
        CROSS JOIN generations AS g ON g.id = c.generation_id
    )
    INSERT OR REPLACE INTO call_links (call_id, own_result_id, result_id, is_counted)
    SELECT
        id,
        own_result_id,
        coalesce(own_result_id, first_value(own_result_id) OVER (
            PARTITION BY tool_use_id, caller ORDER BY own_result_id IS NULL, file_id, generation_id, byte_offset, id)),
        1 = row_number() OVER (
            PARTITION BY tool_use_id, caller ORDER BY is_copy, in_subagent, file_id, generation_id, byte_offset, id)
    FROM copies
    RETURNING call_id
"""


def refresh(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM call_links WHERE call_id IN (SELECT id FROM changed_tool_blocks WHERE is_old)")
    db.executemany("INSERT INTO changed_call_links VALUES (?)", db.execute(_LINK).fetchall())
