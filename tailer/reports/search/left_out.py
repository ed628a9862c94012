"""Find the nodes that a search never lists, because they are only the trace of something else."""

import json
import sqlite3

# The index `tool_blocks_of_tailer` has the same condition.
_OWN_CALLS = """
    SELECT c.id, own_result_id FROM tool_blocks AS c INDEXED BY tool_blocks_of_tailer
    CROSS JOIN call_links ON call_id = c.id WHERE name GLOB 'mcp__tailer[_-]*'
"""
_NODES_OF_BLOCKS = """
    SELECT r.id FROM json_each(?) CROSS JOIN tool_blocks AS b ON b.id = value
    CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
"""
_PROMPT_OF_CALL = """
    WITH prompt (id) AS (
        SELECT r.id FROM turn_starts AS s CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
        WHERE s.id = (SELECT start_id FROM turn_shares WHERE call_id = ?))
    SELECT id FROM prompt UNION SELECT node_id FROM prompt CROSS JOIN copies ON original_id = id
"""
_AS_QUEUED = """
    SELECT id FROM node_rows AS r WHERE kind = 'other' AND type = 'queue-operation'
        AND (SELECT text FROM searchable WHERE id = r.id) IN (
            SELECT (SELECT text FROM searchable WHERE id = prompt.value) FROM json_each(?) AS prompt)
"""
# These repeat another summary, or are about a conversation that we do not have.
_SUMMARIES_WITHOUT_LEAF = """
    SELECT r.id FROM summaries CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE r.id NOT IN (SELECT node_id FROM summary_leaves)
"""


def node_ids(db: sqlite3.Connection, *, with_own_prompts: bool) -> frozenset[int]:
    """Return our own MCP calls with their results, and the summaries that lead nowhere new.

    `with_own_prompts` adds the prompts that led to those calls. To Claude, they only repeat its question.
    """
    calls = db.execute(_OWN_CALLS).fetchall()
    block_ids = [call["id"] for call in calls] + [call["own_result_id"] for call in calls]
    rows = db.execute(_NODES_OF_BLOCKS, [json.dumps(block_ids)]).fetchall()
    rows += db.execute(_SUMMARIES_WITHOUT_LEAF)
    if with_own_prompts and calls:
        prompts = [row for call in calls for row in db.execute(_PROMPT_OF_CALL, [call["id"]])]
        rows += [*prompts, *db.execute(_AS_QUEUED, [json.dumps([prompt["id"] for prompt in prompts])])]
    return frozenset(node_id for (node_id,) in rows)
