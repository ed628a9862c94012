CREATE VIEW tool_calls AS SELECT
    -- One row per tool call, however often forks replay it.
    c.tool_use_id,
    t.session_id,          -- of forks, the one that made it, else the one discovered first
    t.agent_id,
    c.caller AS uuid,      -- the node that made the call
    c.name,
    c.body AS input,       -- JSON
    CASE WHEN result.id IS NOT NULL THEN coalesce(result.body, answered.text, '') END AS result,
    result.is_error,       -- NULL, like result, until there is one
    asked.timestamp AS started_at,
    answered.timestamp AS ended_at,
    result.time_ms - c.time_ms AS duration_ms -- includes any wait for permission
FROM tool_blocks AS c
JOIN call_links AS link ON link.call_id = c.id
JOIN threads AS t ON t.id = c.thread_id
LEFT JOIN records AS asked ON asked.version_id = c.version_id AND asked.byte_offset = c.byte_offset
LEFT JOIN tool_blocks AS result ON result.id = link.result_id
LEFT JOIN records AS answered ON answered.version_id = result.version_id AND answered.byte_offset = result.byte_offset
WHERE link.is_counted = 1 AND c.caller IS NOT NULL;

CREATE VIEW file_edits AS SELECT
    -- One row per Edit, MultiEdit, Write or NotebookEdit call.
    c.subject AS file_path,
    t.session_id,
    t.agent_id,
    c.tool_use_id,
    c.name,
    result.is_error,
    asked.timestamp AS started_at,
    result.lines_added,    -- by the result's patch, or all of a new file; NULL if it has neither
    result.lines_removed
FROM tool_blocks AS c
JOIN call_links AS link ON link.call_id = c.id
JOIN threads AS t ON t.id = c.thread_id
LEFT JOIN records AS asked ON asked.version_id = c.version_id AND asked.byte_offset = c.byte_offset
LEFT JOIN tool_blocks AS result ON result.id = link.result_id
WHERE link.is_counted = 1 AND c.name IN ('Edit', 'MultiEdit', 'Write', 'NotebookEdit');
