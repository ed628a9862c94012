CREATE VIEW searchable AS SELECT
    -- Internal: the text of each node that has any, wherever it is stored. This is what nodes_fts indexes.
    r.id,
    coalesce(r.text, (SELECT text FROM long_texts WHERE id = r.long_text_id)) AS text
FROM node_rows AS r WHERE r.long_text_id IS NOT NULL OR r.text IS NOT NULL;

CREATE VIEW nodes AS SELECT
    -- One row per record of any type, once in each thread that holds it.
    r.id,            -- also the rowid of nodes_fts
    r.uuid,
    r.parent_uuid,   -- may name a node of another thread, or none
    t.session_id,
    t.agent_id,      -- NULL in the main thread
    r.type,          -- as Claude Code wrote it
    r.subtype,
    r.kind,          -- what it really is: prompt, reply, thinking, tool_call, tool_result, command, ...
    r.timestamp,     -- UTC
    r.is_sidechain,
    r.is_meta,
    c.cwd,
    c.git_branch,
    c.version,       -- of Claude Code
    r.prompt_source,
    c.entrypoint,
    r.has_error,     -- 1 if it reports that a tool failed
    coalesce(r.text, (SELECT text FROM long_texts WHERE id = r.long_text_id)) AS text, -- the readable text
    rtrim(c.extra, '}') || CASE WHEN '{}' IN (c.extra, r.extra) THEN '' ELSE ',' END || substr(r.extra, 2)
        AS extra,    -- JSON: the other fields, less bulky payloads
    f.path,          -- the file that held its first copy
    r.byte_offset    -- and where, at the time
FROM threads AS t
JOIN node_rows AS r ON r.thread_id = t.id
LEFT JOIN contexts AS c ON c.id = r.context_id
LEFT JOIN generations AS g ON g.id = r.generation_id
LEFT JOIN catalog AS f ON f.id = g.file_id;

CREATE VIEW conversation AS SELECT
    -- The nodes that were not rewound: the main thread in file order, then each subagent.
    CASE WHEN s.is_subagent = 0 THEN 0 ELSE s.nodes_before + coalesce(
        (SELECT length FROM thread_spans WHERE session_id = s.session_id AND is_subagent = 0), 0) END + p.position
        AS position, -- from 1 in each session
    n.*
FROM nodes AS n
JOIN node_rows AS r ON r.id = n.id
JOIN positions AS p ON p.thread_id = r.thread_id AND p.generation_id = r.generation_id AND p.byte_offset = r.byte_offset
JOIN thread_spans AS s ON s.thread_id = r.thread_id
WHERE p.is_rewound = 0;

CREATE VIEW compact_boundaries AS SELECT
    -- One row per node that marks a compaction.
    r.uuid,
    t.session_id,
    t.agent_id,
    b.kind,                -- compact or microcompact
    r.timestamp,
    b.logical_parent_uuid, -- the last node before it
    b."trigger",           -- auto or manual
    b.pre_tokens,
    b.post_tokens,
    b.tokens_saved,
    b.duration_ms,
    (SELECT (SELECT text FROM searchable WHERE id = s.id) FROM node_rows AS s
     WHERE s.thread_id = r.thread_id AND s.parent_uuid = r.uuid AND s.kind = 'compact_summary'
     ORDER BY s.generation_id, s.byte_offset LIMIT 1) AS summary
FROM compact_boundary_rows AS b
JOIN node_rows AS r ON r.generation_id = b.generation_id AND r.byte_offset = b.byte_offset
JOIN threads AS t ON t.id = b.thread_id;

CREATE VIEW api_errors AS SELECT
    -- One row per retry record or error reply, however often forks replay it.
    t.session_id,
    t.agent_id,
    r.uuid,
    r.timestamp,
    e.status,        -- HTTP
    e.error_type,
    e.message,
    e.retry_attempt  -- NULL for the reply that reports giving up
FROM api_error_rows AS e
JOIN node_rows AS r ON r.generation_id = e.generation_id AND r.byte_offset = e.byte_offset
JOIN threads AS t ON t.id = e.thread_id
WHERE r.id NOT IN (SELECT node_id FROM copies);
