"""`anchors`: for each prompt and command, the nearest node above it that is not bookkeeping. Rewinds go by these."""

import sqlite3

LONGEST_CLIMB = 200  # Parents can form a loop.

# The new ones, those whose anchor may have arrived, and all in a thread that lost a node.
# A prompt never follows a call, though `progress` can make it look so. Then its own parent is its anchor.
_SETTLE = f"""
    WITH RECURSIVE
    touched AS (SELECT thread_id, max(is_old) AS lost_a_node FROM changed_records GROUP BY 1),
    affected (id) AS (
        SELECT id FROM changed_records WHERE NOT is_old AND kind IN ('prompt', 'command', 'shell_input')
        UNION
        SELECT record_id FROM touched CROSS JOIN anchors USING (thread_id) WHERE is_missing OR lost_a_node
    ),
    climb (id, thread_id, own_parent, anchor, steps, met_a_call) AS (
        SELECT id, thread_id, parent_uuid, parent_uuid, 0, FALSE FROM affected CROSS JOIN records USING (id)
        UNION ALL
        SELECT
            climb.id, climb.thread_id, own_parent,
            iif(r.kind = 'tool_call', own_parent, r.parent_uuid),
            steps + 1, r.kind = 'tool_call'
        FROM climb CROSS JOIN records AS r ON r.thread_id = climb.thread_id AND r.uuid = anchor
        WHERE r.kind IN ('attachment', 'system', 'progress', 'meta', 'tool_call')
            AND NOT met_a_call AND steps < {LONGEST_CLIMB}
    )
    INSERT OR REPLACE INTO anchors (record_id, thread_id, version_id, byte_offset, anchor, is_missing)
    SELECT
        id, top.thread_id, version_id, byte_offset, anchor,
        anchor IS NOT NULL AND NOT EXISTS (SELECT 1 FROM records WHERE thread_id = top.thread_id AND uuid = anchor)
    FROM (SELECT id, thread_id, anchor, max(steps) FROM climb GROUP BY id) AS top CROSS JOIN records USING (id)
"""


def settle(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM anchors WHERE record_id IN (SELECT id FROM changed_records WHERE is_old)")
    db.execute(_SETTLE)
