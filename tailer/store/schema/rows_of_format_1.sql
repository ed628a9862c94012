-- Format 1's rows become parsed rows. They answer every query until their lines have been parsed again,
-- and for ever where the archive is damaged.

INSERT INTO tool_blocks (
    generation_id, byte_offset, thread_id, tool_use_id, time_ms, caller, name, subject, description, is_error, body,
    outcome, characters
)
SELECT
    r.generation_id, r.byte_offset, b.thread_id, b.tool_use_id,
    CAST(round((julianday(r.timestamp) - 2440587.5) * 86400000) AS INTEGER), -- less the epoch's Julian day
    b.caller, b.name, b.subject, b.description, b.is_error, b.body,
    CASE b.is_error WHEN 0 THEN 'ok' WHEN 1 THEN 'error' END,
    coalesce(length(b.body), length(r.text), 0)
FROM format_1_tool_blocks AS b CROSS JOIN node_rows AS r ON r.id = b.record_id ORDER BY b.id;

INSERT INTO turn_starts (generation_id, byte_offset, thread_id, timestamp)
SELECT r.generation_id, r.byte_offset, r.thread_id, r.timestamp
FROM node_rows AS r CROSS JOIN threads AS t ON t.id = r.thread_id
WHERE r.kind IN ('prompt', 'command') AND r.is_sidechain IS NOT 1 AND t.agent_id IS NULL;

INSERT INTO compact_boundary_rows
SELECT
    r.generation_id, r.byte_offset, b.thread_id, b.kind, b.logical_parent_uuid, b."trigger",
    b.pre_tokens, b.post_tokens, b.tokens_saved, b.duration_ms
FROM format_1_boundaries AS b CROSS JOIN node_rows AS r ON r.id = b.record_id;

INSERT INTO api_error_rows
SELECT r.generation_id, r.byte_offset, e.thread_id, e.status, e.error_type, e.message, e.retry_attempt
FROM format_1_errors AS e CROSS JOIN node_rows AS r ON r.id = e.record_id;

-- A request's `evidence` is an array. It begins with the line that had the most tokens:
--     [tokens, -priority, -file_id, generation_id, byte_offset]
-- Then comes the first line of each session and priority, and each of those becomes a usage observation:
--     [file_id, generation_id, byte_offset, priority, session_id, agent_id, git_branch]
CREATE TEMP TABLE first_lines AS
SELECT
    q.id AS request,
    json_extract(line.value, '$[1]') AS generation_id,
    json_extract(line.value, '$[2]') AS byte_offset,
    json_extract(line.value, '$[3]') AS priority,
    json_extract(line.value, '$[4]') AS session_id,
    json_extract(line.value, '$[5]') AS agent_id,
    json_extract(line.value, '$[6]') AS git_branch,
    -json_extract(q.evidence, '$[0][1]') AS largest_priority,
    json_extract(q.evidence, '$[0][3]') AS largest_generation_id,
    json_extract(q.evidence, '$[0][4]') AS largest_offset
FROM format_1_requests AS q, json_each(q.evidence) AS line WHERE q.part = 0 AND line.key > 0;

INSERT INTO threads (session_id, agent_id)
SELECT session_id, agent_id FROM first_lines EXCEPT SELECT session_id, agent_id FROM threads;

INSERT INTO usage_observations (
    generation_id, byte_offset, thread_id, priority, message_id, request_id, prompt_size, git_branch, timestamp, charges
)
SELECT
    c.generation_id,
    -- The counts are those of the line with the most tokens, so they have to last until that line is parsed again.
    iif((c.generation_id, c.priority) = (c.largest_generation_id, c.largest_priority), c.largest_offset, c.byte_offset),
    t.id, c.priority, q.message_id, q.request_id,
    q.input_tokens || ' ' || q.cache_creation_input_tokens || ' ' || q.cache_read_input_tokens,
    c.git_branch, q.timestamp,
    (SELECT json_group_array(json_array(
        input_tokens, output_tokens, cache_creation_input_tokens, cache_read_input_tokens,
        cache_creation_1h_input_tokens, context_tokens, web_search_requests, model, speed, service_tier, stop_reason,
        iif(part = 0, 'turn', 'advisor'), NULL))
     FROM (SELECT * FROM format_1_requests WHERE id = q.id ORDER BY part))
FROM first_lines AS c
CROSS JOIN format_1_requests AS q ON q.id = c.request AND q.part = 0
CROSS JOIN threads AS t ON t.session_id IS c.session_id AND t.agent_id IS c.agent_id
ORDER BY c.rowid;

-- An attribute's rank packs a fallback bit, 26 bits of generation and 36 of offset.
-- It is negative if the last candidate wins.
INSERT INTO candidates (generation_id, byte_offset, thread_id, name, is_fallback, value)
SELECT
    (abs(rank) >> 36) & ((1 << 26) - 1), abs(rank) & ((1 << 36) - 1), thread_id, name,
    iif(name = 'tool_use_id', rank > 0, abs(rank) >> 62), value
FROM format_1_facts WHERE name NOT IN ('project', 'started_at', 'ended_at');

-- The rank of a time says nothing of its line, so each generation gives the times of its own nodes.
CREATE TEMP TABLE spans AS
SELECT
    main.id AS thread_id, r.generation_id, min(r.byte_offset) AS first_offset, max(r.byte_offset) AS last_offset,
    min(r.timestamp) AS started_at, max(r.timestamp) AS ended_at
FROM node_rows AS r
CROSS JOIN threads AS t ON t.id = r.thread_id
CROSS JOIN threads AS main ON main.session_id IS t.session_id AND main.agent_id IS NULL
GROUP BY 1, 2;

INSERT INTO candidates (generation_id, byte_offset, thread_id, name, is_fallback, value)
SELECT generation_id, first_offset, thread_id, 'started_at', 0, started_at FROM spans WHERE started_at IS NOT NULL
UNION ALL
SELECT generation_id, last_offset, thread_id, 'ended_at', 0, ended_at FROM spans WHERE ended_at IS NOT NULL
UNION ALL -- Every generation that has a row of a session says so, for `forget` to find it.
SELECT generation_id, first_offset, thread_id, 'generation_id', 1, generation_id FROM spans
UNION ALL
SELECT c.generation_id, min(c.byte_offset), main.id, 'generation_id', 1, c.generation_id
FROM first_lines AS c CROSS JOIN threads AS main ON main.session_id IS c.session_id AND main.agent_id IS NULL
GROUP BY c.generation_id, main.id;

DROP TABLE first_lines;
DROP TABLE spans;
