-- Format 1's rows become owned rows. They answer every query until their lines have been derived again,
-- and for good where the archive is damaged.

INSERT INTO tool_blocks (
    version_id, byte_offset, thread_id, tool_use_id, time_ms, caller, name, subject, description, is_error, body,
    outcome, characters
)
SELECT
    r.version_id, r.byte_offset, b.thread_id, b.tool_use_id,
    CAST(round((julianday(r.timestamp) - 2440587.5) * 86400000) AS INTEGER), -- less the epoch's Julian day
    b.caller, b.name, b.subject, b.description, b.is_error, b.body,
    CASE b.is_error WHEN 0 THEN 'ok' WHEN 1 THEN 'error' END,
    coalesce(length(b.body), length(r.text), 0)
FROM old_tool_blocks AS b CROSS JOIN records AS r ON r.id = b.record_id ORDER BY b.id;

INSERT INTO turn_starts (version_id, byte_offset, thread_id, timestamp)
SELECT r.version_id, r.byte_offset, r.thread_id, r.timestamp
FROM records AS r CROSS JOIN threads AS t ON t.id = r.thread_id
WHERE r.kind IN ('prompt', 'command') AND r.is_sidechain IS NOT 1 AND t.agent_id IS NULL;

INSERT INTO boundaries
SELECT
    r.version_id, r.byte_offset, b.thread_id, b.kind, b.logical_parent_uuid, b."trigger",
    b.pre_tokens, b.post_tokens, b.tokens_saved, b.duration_ms
FROM old_boundaries AS b CROSS JOIN records AS r ON r.id = b.record_id;

INSERT INTO errors
SELECT r.version_id, r.byte_offset, e.thread_id, e.identity, e.status, e.error_type, e.message, e.retry_attempt
FROM old_errors AS e CROSS JOIN records AS r ON r.id = e.record_id;

-- A request's `evidence` is an array. It begins with the line that had the most tokens:
--     [tokens, -standing, -file_id, version_id, byte_offset]
-- Then comes the first line of each session and standing, and each of those becomes a sighting:
--     [file_id, version_id, byte_offset, standing, session_id, agent_id, git_branch]
CREATE TEMP TABLE claims AS
SELECT
    q.id AS request,
    json_extract(claim.value, '$[1]') AS version_id,
    json_extract(claim.value, '$[2]') AS byte_offset,
    json_extract(claim.value, '$[3]') AS standing,
    json_extract(claim.value, '$[4]') AS session_id,
    json_extract(claim.value, '$[5]') AS agent_id,
    json_extract(claim.value, '$[6]') AS git_branch,
    -json_extract(q.evidence, '$[0][1]') AS fullest_standing,
    json_extract(q.evidence, '$[0][3]') AS fullest_version_id,
    json_extract(q.evidence, '$[0][4]') AS fullest_offset
FROM old_requests AS q, json_each(q.evidence) AS claim WHERE q.part = 0 AND claim.key > 0;

INSERT INTO threads (session_id, agent_id)
SELECT session_id, agent_id FROM claims EXCEPT SELECT session_id, agent_id FROM threads;

INSERT INTO sightings (
    version_id, byte_offset, thread_id, standing, message_id, request_id, prompt_size, git_branch, timestamp, charges
)
SELECT
    c.version_id,
    -- The counts are the fullest line's, so they have to last until that line is derived again.
    iif((c.version_id, c.standing) = (c.fullest_version_id, c.fullest_standing), c.fullest_offset, c.byte_offset),
    t.id, c.standing, q.message_id, q.request_id,
    q.input_tokens || ' ' || q.cache_creation_input_tokens || ' ' || q.cache_read_input_tokens,
    c.git_branch, q.timestamp,
    (SELECT json_group_array(json_array(
        input_tokens, output_tokens, cache_creation_input_tokens, cache_read_input_tokens,
        cache_creation_1h_input_tokens, context_tokens, web_search_requests, model, speed, service_tier, stop_reason,
        iif(part = 0, 'turn', 'advisor'), NULL))
     FROM (SELECT * FROM old_requests WHERE id = q.id ORDER BY part))
FROM claims AS c
CROSS JOIN old_requests AS q ON q.id = c.request AND q.part = 0
CROSS JOIN threads AS t ON t.session_id IS c.session_id AND t.agent_id IS c.agent_id
ORDER BY c.rowid;

-- A fact's rank packs a fallback bit, 26 bits of version and 36 of offset. It is negative if the last offer wins.
INSERT INTO offers (version_id, byte_offset, thread_id, name, is_fallback, value)
SELECT
    (abs(rank) >> 36) & ((1 << 26) - 1), abs(rank) & ((1 << 36) - 1), thread_id, name,
    iif(name = 'tool_use_id', rank > 0, abs(rank) >> 62), value
FROM old_facts WHERE name NOT IN ('project', 'started_at', 'ended_at');

-- The rank of a time says nothing of its line, so each version offers the times of its own records.
CREATE TEMP TABLE spans AS
SELECT
    main.id AS thread_id, r.version_id, min(r.byte_offset) AS first_offset, max(r.byte_offset) AS last_offset,
    min(r.timestamp) AS started_at, max(r.timestamp) AS ended_at
FROM records AS r
CROSS JOIN threads AS t ON t.id = r.thread_id
CROSS JOIN threads AS main ON main.session_id IS t.session_id AND main.agent_id IS NULL
GROUP BY 1, 2;

INSERT INTO offers (version_id, byte_offset, thread_id, name, is_fallback, value)
SELECT version_id, first_offset, thread_id, 'started_at', 0, started_at FROM spans WHERE started_at IS NOT NULL
UNION ALL
SELECT version_id, last_offset, thread_id, 'ended_at', 0, ended_at FROM spans WHERE ended_at IS NOT NULL
UNION ALL -- Every version that has a row of a session says so, for `forget` to find it.
SELECT version_id, first_offset, thread_id, 'version_id', 1, version_id FROM spans
UNION ALL
SELECT c.version_id, min(c.byte_offset), main.id, 'version_id', 1, c.version_id
FROM claims AS c CROSS JOIN threads AS main ON main.session_id IS c.session_id AND main.agent_id IS NULL
GROUP BY c.version_id, main.id;

DROP TABLE claims;
DROP TABLE spans;
DROP TABLE old_tool_blocks;
DROP TABLE old_boundaries;
DROP TABLE old_errors;
DROP TABLE old_facts;
DROP TABLE old_requests;
