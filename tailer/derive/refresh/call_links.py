"""Refresh `call_links`: each tool call's result, and which of a call's copies counts.

A result answers the nearest call of its id before it in the same thread: some gateways use one id over and over.
Claude Code 2.1.98 can also write a result just before its call. Such a result has the call's node as its parent.
Two calls are copies if they have the same id, and their nodes are copies.
"""

import sqlite3

# Without each unary +, SQLite seeks by the generation alone, and scans the offsets.
_LINK = """
    WITH
    changed_calls (id) AS (
        SELECT id FROM changed_tool_blocks WHERE caller IS NOT NULL AND NOT is_old
        UNION
        SELECT c.id FROM changed_copies CROSS JOIN node_rows AS r ON r.id = node_id
        CROSS JOIN tool_blocks AS c USING (generation_id, byte_offset)
        UNION -- The call before a block that came or went may have gained or lost its result.
        SELECT before.id
        FROM changed_tool_blocks AS changed CROSS JOIN tool_blocks AS before ON before.id = (
            SELECT id FROM tool_blocks
            WHERE thread_id = changed.thread_id AND tool_use_id = changed.tool_use_id
                AND (generation_id, byte_offset) < (+changed.generation_id, +changed.byte_offset)
            ORDER BY generation_id DESC, byte_offset DESC, id DESC LIMIT 1)
        WHERE before.caller IS NOT NULL
        UNION -- And so may the call after it.
        SELECT later.id
        FROM changed_tool_blocks AS changed CROSS JOIN tool_blocks AS later ON later.id = (
            SELECT id FROM tool_blocks
            WHERE thread_id = changed.thread_id AND tool_use_id = changed.tool_use_id
                AND (generation_id, byte_offset) > (+changed.generation_id, +changed.byte_offset)
            ORDER BY generation_id, byte_offset, id LIMIT 1)
        WHERE later.caller IS NOT NULL
    ),
    originals (tool_use_id, original_id) AS MATERIALIZED (
        SELECT DISTINCT c.tool_use_id, coalesce(copies.original_id, r.id)
        FROM changed_calls CROSS JOIN tool_blocks AS c USING (id)
        CROSS JOIN node_rows AS r USING (generation_id, byte_offset) LEFT JOIN copies ON node_id = r.id
        WHERE c.caller IS NOT NULL
    ),
    affected (tool_use_id, original_id, node_id) AS MATERIALIZED (
        SELECT tool_use_id, original_id, original_id FROM originals
        UNION ALL SELECT tool_use_id, original_id, node_id FROM originals CROSS JOIN copies USING (original_id)
    ),
    calls AS MATERIALIZED (
        SELECT
            c.id, c.tool_use_id, original_id, node_id != original_id AS is_copy, t.agent_id,
            c.generation_id, c.byte_offset,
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
        CROSS JOIN node_rows AS asked ON asked.id = node_id
        CROSS JOIN tool_blocks AS c USING (generation_id, byte_offset)
        CROSS JOIN threads AS t ON t.id = c.thread_id
        WHERE +c.tool_use_id = affected.tool_use_id AND c.caller IS NOT NULL
    )
    INSERT OR REPLACE INTO call_links (call_id, own_result_id, result_id, is_counted)
    SELECT
        id,
        own_result_id,
        -- Never from another agent: a subagent of the type `fork` answers its own call with a placeholder.
        coalesce(own_result_id, first_value(own_result_id) OVER (
            PARTITION BY tool_use_id, original_id, agent_id
            ORDER BY own_result_id IS NULL, is_copy, generation_id, byte_offset, id)),
        1 = row_number() OVER (PARTITION BY tool_use_id, original_id ORDER BY is_copy, generation_id, byte_offset, id)
    FROM calls
    RETURNING call_id
"""


def refresh(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM call_links WHERE call_id IN (SELECT id FROM changed_tool_blocks WHERE is_old)")
    db.executemany("INSERT INTO changed_call_links VALUES (?)", db.execute(_LINK).fetchall())
