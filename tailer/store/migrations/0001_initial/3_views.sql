-- The public schema. It must read on SQLite 3.37 with no extension: no unixepoch() or MATCH, and no scalar
-- JSON function, which 3.38 to 3.41 refuse in a view when trusted_schema is off.

CREATE VIEW files AS SELECT
    -- One row per transcript file.
    f.path,          -- links resolved
    f.source,        -- the label of its root
    f.session_id,
    f.agent_id,      -- NULL for a main thread
    v.byte_offset,   -- parsed up to here
    f.missing_since  -- NULL while it exists
FROM catalog AS f JOIN versions AS v ON v.id = f.version_id
WHERE f.kind = 'transcript';

CREATE VIEW sessions AS SELECT
    -- One row per session.
    session_id,
    source,          -- the label of the root where it was first found
    project,         -- cwd without a /.claude/worktrees/... tail
    cwd,             -- the main thread's first, else a subagent's
    git_branch,      -- likewise
    coalesce(custom_title, ai_title, substr(first_prompt, 1, 80)) AS title,
    custom_title,    -- the last one
    ai_title,        -- the last one
    first_prompt,
    started_at,      -- the earliest timestamp, subagents included
    ended_at         -- the latest
FROM (
    SELECT
        t.session_id,
        (SELECT f.source FROM versions AS v JOIN catalog AS f ON f.id = v.file_id
         WHERE v.id = CAST(seen.value AS INTEGER)) AS source,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'project') AS project,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'cwd') AS cwd,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'git_branch') AS git_branch,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'custom_title') AS custom_title,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'ai_title') AS ai_title,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'first_prompt') AS first_prompt,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'started_at') AS started_at,
        (SELECT value FROM facts WHERE thread_id = t.id AND name = 'ended_at') AS ended_at
    FROM threads AS t JOIN facts AS seen ON seen.thread_id = t.id AND seen.name = 'version_id'
    WHERE t.session_id IS NOT NULL AND t.agent_id IS NULL
);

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
    r.text,          -- the readable text
    rtrim(c.extra, '}') || CASE WHEN '{}' IN (c.extra, r.extra) THEN '' ELSE ',' END || substr(r.extra, 2)
        AS extra,    -- JSON: the other fields, less bulky payloads
    f.path,          -- the file that held its first copy
    r.byte_offset    -- and where, at the time
FROM threads AS t
JOIN records AS r ON r.thread_id = t.id
LEFT JOIN contexts AS c ON c.id = r.context_id
LEFT JOIN versions AS v ON v.id = r.version_id
LEFT JOIN catalog AS f ON f.id = v.file_id;

CREATE VIEW conversation AS SELECT
    -- The nodes that were not rewound: the main thread in file order, then each subagent.
    kept.key + 1 AS position, -- from 1 in each session
    n.*
FROM threads AS main
-- A WHERE clause is never pushed into a recursive query. Here it picks the session before that runs.
CROSS JOIN json_each((
    WITH RECURSIVE rewound (thread_id, id, uuid) AS (
        SELECT old.thread_id, old.id, old.uuid
        FROM threads AS t CROSS JOIN records AS old ON old.thread_id = t.id
        WHERE t.session_id = main.session_id AND old.kind = 'prompt' AND EXISTS (
            SELECT 1 FROM records AS later
            WHERE later.thread_id = t.id AND later.parent_uuid = old.parent_uuid AND later.kind = 'prompt'
                AND (later.version_id, later.byte_offset) > (old.version_id, old.byte_offset))
        UNION
        SELECT r.thread_id, r.id, r.uuid
        FROM rewound CROSS JOIN records AS r ON r.thread_id = rewound.thread_id AND r.parent_uuid = rewound.uuid
        UNION
        SELECT r.thread_id, r.id, r.uuid
        FROM rewound
        CROSS JOIN boundaries AS b ON b.thread_id = rewound.thread_id AND b.logical_parent_uuid = rewound.uuid
        CROSS JOIN records AS r ON r.id = b.record_id
    )
    SELECT '[' || coalesce(group_concat(id), '') || ']' FROM (
        SELECT t.agent_id IS NOT NULL AS is_subagent, r.version_id, r.byte_offset, r.id
        FROM threads AS t CROSS JOIN records AS r ON r.thread_id = t.id WHERE t.session_id = main.session_id
        EXCEPT -- NOT IN would run the recursion again for each node.
        SELECT t.agent_id IS NOT NULL, r.version_id, r.byte_offset, r.id
        FROM rewound CROSS JOIN records AS r ON r.id = rewound.id CROSS JOIN threads AS t ON t.id = r.thread_id
        ORDER BY 1, 2, 3
    )
)) AS kept
CROSS JOIN nodes AS n ON n.id = kept.value AND n.session_id = main.session_id
WHERE main.agent_id IS NULL;

CREATE VIEW token_usage AS SELECT
    -- One row per API request, however many lines and files repeat it. Plain sums are right.
    q.message_id,                     -- the line's uuid if the message has no id
    q.request_id,
    t.session_id,                     -- of forks, the one discovered first
    t.agent_id,
    (SELECT source FROM catalog WHERE id = q.file_id) AS source,
    (SELECT value FROM threads AS main JOIN facts ON thread_id = main.id AND name = 'project'
     WHERE main.session_id = t.session_id AND main.agent_id IS NULL) AS project,
    q.git_branch,
    q.timestamp,                      -- of its first line
    q.model,
    q.input_tokens,                   -- neither written to the cache nor read from it
    q.output_tokens,
    q.cache_creation_input_tokens,
    q.cache_creation_1h_input_tokens, -- the part of that which is kept for an hour
    q.cache_read_input_tokens,
    q.context_tokens,                 -- the size of the whole prompt
    q.web_search_requests,
    q.speed,
    q.service_tier,
    q.stop_reason,
    q.cost_usd                        -- an estimate at list prices; NULL if no price is known
FROM requests AS q LEFT JOIN threads AS t ON t.id = q.thread_id;

CREATE VIEW daily_usage AS SELECT
    -- One row per day and model, in the time zone of the client that asks.
    date(quarter_hour * 900, 'unixepoch', 'localtime') AS day,
    model,
    sum(requests) AS requests,
    sum(requests - priced) AS unpriced_requests, -- these are missing from cost_usd
    sum(fresh) AS input_tokens,
    sum(output) AS output_tokens,
    sum(written) AS cache_creation_input_tokens,
    sum(written_1h) AS cache_creation_1h_input_tokens,
    sum(read) AS cache_read_input_tokens,
    sum(cost) AS cost_usd
FROM (
    SELECT
        quarter_hour, model, count(*) AS requests, count(cost_usd) AS priced, sum(cost_usd) AS cost,
        sum(input_tokens) AS fresh, sum(output_tokens) AS output, sum(cache_read_input_tokens) AS read,
        sum(cache_creation_input_tokens) AS written, sum(cache_creation_1h_input_tokens) AS written_1h
    FROM requests GROUP BY quarter_hour, model
)
GROUP BY 1, 2;

CREATE VIEW session_usage AS SELECT
    -- One row per session, with its totals. Subagents are included.
    s.session_id,
    s.source,
    s.project,
    s.title,
    s.started_at,
    s.ended_at,
    count(q.id) AS requests,
    count(q.id) - count(q.cost_usd) AS unpriced_requests, -- these are missing from cost_usd
    coalesce(sum(q.input_tokens), 0) AS input_tokens,
    coalesce(sum(q.output_tokens), 0) AS output_tokens,
    coalesce(sum(q.cache_creation_input_tokens), 0) AS cache_creation_input_tokens,
    coalesce(sum(q.cache_read_input_tokens), 0) AS cache_read_input_tokens,
    CASE count(q.id) WHEN 0 THEN 0.0 ELSE sum(q.cost_usd) END AS cost_usd
FROM sessions AS s
JOIN threads AS t ON t.session_id = s.session_id
LEFT JOIN requests AS q ON q.thread_id = t.id
GROUP BY s.session_id;

CREATE VIEW cache_rewrites AS SELECT
    -- One row per request that wrote the cache again, because it had expired while the thread was idle.
    t.session_id,
    t.agent_id,
    g.timestamp,
    g.model,
    g.idle_seconds,     -- since the thread's previous request to that model
    g.rewritten_tokens, -- cached then, and written again now
    g.rewritten_tokens * g.write_price / 1e6 AS cost_usd,                -- NULL if no price is known
    g.rewritten_tokens * (g.write_price - g.read_price) / 1e6 AS extra_cost_usd -- over reading them
FROM (
    SELECT
        q.thread_id, q.timestamp, q.model, p.cache_read AS read_price,
        p.cache_write_5m + (p.cache_write_1h - p.cache_write_5m)
            * q.cache_creation_1h_input_tokens / q.cache_creation_input_tokens AS write_price,
        CAST(round((julianday(q.timestamp) - julianday(lag(q.timestamp) OVER w)) * 86400) AS INTEGER)
            AS idle_seconds,
        CASE WHEN lag(q.cache_creation_1h_input_tokens) OVER w > 0 THEN 3600 ELSE 300 END AS lifetime,
        min(q.cache_creation_input_tokens,
            lag(q.cache_creation_input_tokens + q.cache_read_input_tokens) OVER w - q.cache_read_input_tokens)
            AS rewritten_tokens
    FROM requests AS q LEFT JOIN prices AS p ON p.id = q.price_id
    WHERE q.part = 0
    WINDOW w AS (PARTITION BY q.thread_id, q.model ORDER BY q.timestamp)
) AS g JOIN threads AS t ON t.id = g.thread_id
WHERE g.idle_seconds > g.lifetime AND g.rewritten_tokens > 0;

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
    (SELECT s.text FROM records AS s
     WHERE s.thread_id = r.thread_id AND s.parent_uuid = r.uuid AND s.kind = 'compact_summary') AS summary
FROM boundaries AS b JOIN records AS r ON r.id = b.record_id JOIN threads AS t ON t.id = b.thread_id;

CREATE VIEW call_copies AS SELECT
    -- Internal: each thread's copy of a call, with the next block of that id if it is a result.
    c.id, c.record_id, c.tool_use_id, c.caller, c.name, c.body, t.session_id, t.agent_id,
    (SELECT v.file_id FROM records AS r JOIN versions AS v ON v.id = r.version_id WHERE r.id = c.record_id)
        AS file_id,
    (SELECT CASE WHEN n.caller IS NULL THEN n.id END FROM tool_blocks AS n
     WHERE n.thread_id = c.thread_id AND n.tool_use_id = c.tool_use_id AND n.id > c.id
     ORDER BY n.id LIMIT 1) AS result_id
FROM tool_blocks AS c JOIN threads AS t ON t.id = c.thread_id
WHERE c.caller IS NOT NULL;

CREATE VIEW tool_calls AS SELECT
    -- One row per tool call, however often forks replay it.
    c.tool_use_id,
    c.session_id,          -- of forks, the one discovered first
    c.agent_id,
    c.caller AS uuid,      -- the node that made the call
    c.name,
    c.body AS input,       -- JSON
    CASE WHEN result.id IS NOT NULL THEN coalesce(result.body, answered.text, '') END AS result,
    result.is_error,       -- NULL, like result, until there is one
    asked.timestamp AS started_at,
    answered.timestamp AS ended_at,
    CAST(round((julianday(answered.timestamp) - julianday(asked.timestamp)) * 86400000) AS INTEGER)
        AS duration_ms     -- includes any wait for permission
FROM call_copies AS c
JOIN records AS asked ON asked.id = c.record_id
LEFT JOIN tool_blocks AS result ON result.id = coalesce(c.result_id, (
    SELECT result_id FROM call_copies
    WHERE tool_use_id = c.tool_use_id AND caller = c.caller AND result_id IS NOT NULL ORDER BY file_id))
LEFT JOIN records AS answered ON answered.id = result.record_id
WHERE c.id = (
    SELECT id FROM call_copies WHERE tool_use_id = c.tool_use_id AND caller = c.caller
    ORDER BY agent_id IS NOT NULL, file_id, id);

CREATE VIEW file_edits AS SELECT
    -- One row per Edit, MultiEdit, Write or NotebookEdit call.
    (SELECT subject FROM tool_blocks WHERE tool_use_id = c.tool_use_id AND caller = c.uuid) AS file_path,
    c.session_id,
    c.agent_id,
    c.tool_use_id,
    c.name,
    c.is_error,
    c.started_at
FROM tool_calls AS c WHERE c.name IN ('Edit', 'MultiEdit', 'Write', 'NotebookEdit');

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
FROM errors AS e JOIN records AS r ON r.id = e.record_id JOIN threads AS t ON t.id = e.thread_id
WHERE e.record_id = (
    SELECT copy.record_id
    FROM errors AS copy JOIN records AS c ON c.id = copy.record_id JOIN versions AS v ON v.id = c.version_id
    WHERE copy.identity = e.identity ORDER BY v.file_id, c.id);

CREATE VIEW subagents AS SELECT
    -- One row per subagent that left a node or a request.
    t.session_id,
    t.agent_id,
    link.value AS tool_use_id, -- the call that started it, where anything says so
    coalesce((SELECT value FROM facts WHERE thread_id = t.id AND name = 'agent_type'), c.subject) AS agent_type,
    coalesce((SELECT value FROM facts WHERE thread_id = t.id AND name = 'description'), c.description) AS description,
    (SELECT count(*) FROM requests WHERE thread_id = t.id) AS requests,
    (SELECT count(*) - count(cost_usd) FROM requests WHERE thread_id = t.id) AS unpriced_requests,
    (SELECT CASE count(*) WHEN 0 THEN 0.0 ELSE sum(cost_usd) END FROM requests WHERE thread_id = t.id)
        AS cost_usd
FROM threads AS t
LEFT JOIN facts AS link ON link.thread_id = t.id AND link.name = 'tool_use_id'
LEFT JOIN tool_blocks AS c ON c.id = (
    SELECT b.id FROM threads AS parent CROSS JOIN tool_blocks AS b ON b.thread_id = parent.id
    WHERE parent.session_id = t.session_id AND b.tool_use_id = link.value AND b.name IN ('Agent', 'Task')
    ORDER BY b.id)
WHERE t.agent_id IS NOT NULL
    AND (EXISTS (SELECT 1 FROM records WHERE thread_id = t.id)
        OR EXISTS (SELECT 1 FROM requests WHERE thread_id = t.id));

CREATE VIEW problems AS SELECT
    -- One row per stretch of bytes that was not understood, or file that cannot be read.
    f.path,
    d.byte_offset, -- NULL for a whole file
    d.reason
FROM damage AS d JOIN versions AS v ON v.id = d.version_id JOIN catalog AS f ON f.id = v.file_id
WHERE NOT EXISTS (
    SELECT 1 FROM damage AS earlier
    CROSS JOIN versions AS w ON w.id = earlier.version_id CROSS JOIN catalog AS g ON g.id = w.file_id
    WHERE earlier.checksum = d.checksum AND earlier.version_id < d.version_id
        AND g.session_id IS f.session_id AND g.agent_id IS f.agent_id)
UNION ALL SELECT path, NULL, error FROM catalog WHERE error IS NOT NULL
UNION ALL SELECT path, NULL, reason FROM obstacles;
