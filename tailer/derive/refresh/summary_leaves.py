"""Refresh `summary_leaves`: the node that each `summary` record is about.

Claude Code wrote such a title into the file of whichever session was open, and often into several.
"""

import sqlite3

_CHANGED_LEAVES = """
    SELECT leaf_uuid FROM changed_summaries
    UNION SELECT uuid FROM changed_nodes CROSS JOIN summaries ON summaries.leaf_uuid = uuid
"""
_CLEAR = "DELETE FROM summary_leaves WHERE leaf_uuid = ?"
_LINK = """
    INSERT INTO summary_leaves (leaf_uuid, thread_id, leaf_id, node_id)
    SELECT leaf.uuid, leaf.thread_id, leaf.id, summary.id
    FROM node_rows AS leaf CROSS JOIN (
        SELECT r.id, row_number() OVER (
            PARTITION BY (SELECT text FROM searchable WHERE id = r.id) ORDER BY generation_id, byte_offset) AS mention
        FROM summaries CROSS JOIN node_rows AS r USING (generation_id, byte_offset) WHERE summaries.leaf_uuid = :uuid
    ) AS summary
    WHERE leaf.uuid = :uuid AND mention = 1
"""


def refresh(db: sqlite3.Connection) -> None:
    for (uuid,) in db.execute(_CHANGED_LEAVES).fetchall():
        db.execute(_CLEAR, [uuid])
        db.execute(_LINK, {"uuid": uuid})
