CREATE VIEW turn_openers AS SELECT
    -- Internal: the lines that open a turn. A shell command does so only if Claude speaks next.
    s.id, s.thread_id, s.generation_id, s.byte_offset, s.timestamp, s.command, s.may_be_local
FROM turn_starts AS s
WHERE s.needs_reply = 0 OR 'assistant' = (
    SELECT r.type
    FROM positions AS p JOIN node_rows AS r ON r.generation_id = p.generation_id AND r.byte_offset = p.byte_offset
    WHERE p.thread_id = s.thread_id AND (p.generation_id, p.byte_offset) > (+s.generation_id, +s.byte_offset)
        AND r.kind IN ('reply', 'thinking', 'tool_call', 'prompt', 'command', 'shell_input', 'notification')
    ORDER BY p.generation_id, p.byte_offset LIMIT 1
);

CREATE VIEW working_turns AS SELECT
    -- Internal: the openers that asked the model for something. A local command can run in the middle of other work.
    s.id, s.thread_id, s.generation_id, s.byte_offset, s.timestamp, s.command
FROM turn_openers AS s
WHERE s.may_be_local = 0 OR NOT EXISTS (
    SELECT 1 FROM node_rows AS typed CROSS JOIN node_rows AS child
    WHERE typed.generation_id = s.generation_id AND typed.byte_offset = s.byte_offset
        AND child.thread_id = typed.thread_id AND child.parent_uuid = typed.uuid AND child.kind = 'command_output'
);

CREATE VIEW turn_events AS SELECT
    -- Internal: all that turns are made of, each with its location in its thread if it has one.
    -- With UNION, SQLite would not know that the rows come in order of session, and would sort all before the first.
    t.session_id, t.agent_id, t.id AS thread_id,
    coalesce(s.generation_id, q.generation_id, c.generation_id) AS generation_id,
    coalesce(s.byte_offset, q.byte_offset, c.byte_offset) AS byte_offset,
    coalesce(s.timestamp, q.timestamp, (
        SELECT timestamp FROM tool_blocks AS result JOIN node_rows USING (generation_id, byte_offset)
        WHERE result.id = link.own_result_id)) AS timestamp,
    CASE part.name WHEN 'request' THEN 1 ELSE 0 END AS requests,
    CASE part.name WHEN 'call' THEN 1 ELSE 0 END AS tool_calls,
    CASE WHEN t.agent_id IS NULL AND q.purpose = 'turn' THEN q.context_tokens END AS context_tokens,
    q.cost_usd, c.id AS call_id, coalesce(q.time_ms, c.time_ms) AS time_ms, s.id AS opener_id
-- The LIMIT keeps SQLite from turning this into a union, which it would compute whole before the first row.
FROM threads AS t CROSS JOIN (SELECT 'opener' AS name UNION ALL SELECT 'request' UNION ALL SELECT 'call' LIMIT 3) AS part
LEFT JOIN turn_openers AS s ON s.thread_id = CASE part.name WHEN 'opener' THEN t.id END
LEFT JOIN requests AS q ON q.thread_id = CASE part.name WHEN 'request' THEN t.id END
LEFT JOIN tool_blocks AS c ON c.thread_id = CASE part.name WHEN 'call' THEN t.id END
LEFT JOIN call_links AS link ON link.call_id = c.id
WHERE s.id IS NOT NULL OR q.thread_id IS NOT NULL OR link.is_counted = 1;

CREATE VIEW turn_shares AS SELECT
    -- Internal: each event with its turn. That goes by its location in the main thread, and else by its time.
    session_id, timestamp, requests, tool_calls, context_tokens, cost_usd, call_id,
    CASE WHEN opener_id IS NOT NULL THEN opener_id
    WHEN generation_id IS NOT NULL AND resumed_at IS NULL THEN
        (SELECT s.id FROM working_turns AS s
         WHERE s.thread_id = main_thread_id AND (s.generation_id, s.byte_offset) <= (+event.generation_id, +event.byte_offset)
         ORDER BY s.generation_id DESC, s.byte_offset DESC LIMIT 1)
    ELSE
        (SELECT s.id FROM working_turns AS s
         WHERE s.thread_id = main_thread_id AND s.timestamp <= coalesce(resumed_at, began_at)
         ORDER BY s.timestamp DESC, s.generation_id DESC, s.byte_offset DESC LIMIT 1)
    END AS start_id
FROM (
    -- A subagent's events lie where it was last resumed, else at the call that led to it, else at its first request.
    SELECT
        e.session_id, e.timestamp, e.requests, e.tool_calls, e.context_tokens, e.cost_usd, e.call_id, e.opener_id,
        CASE WHEN e.agent_id IS NULL THEN e.thread_id
            ELSE (SELECT id FROM threads WHERE session_id = e.session_id AND agent_id IS NULL) END AS main_thread_id,
        CASE WHEN e.agent_id IS NULL THEN e.generation_id ELSE c.generation_id END AS generation_id,
        CASE WHEN e.agent_id IS NULL THEN e.byte_offset ELSE c.byte_offset END AS byte_offset,
        CASE WHEN e.agent_id IS NULL THEN e.timestamp
            ELSE (SELECT min(timestamp) FROM requests WHERE thread_id = e.thread_id) END AS began_at,
        CASE WHEN e.agent_id IS NOT NULL THEN (
            SELECT timestamp FROM resumptions
            WHERE time_ms <= e.time_ms AND thread_id = CASE WHEN link.call_id != link.main_call_id
                -- One that another subagent started works for the one at the top.
                THEN (SELECT min(thread_id) FROM subagent_links WHERE call_id = link.main_call_id) ELSE e.thread_id END
            ORDER BY time_ms DESC LIMIT 1
        ) END AS resumed_at
    FROM turn_events AS e
    LEFT JOIN subagent_links AS link ON link.thread_id = e.thread_id
    LEFT JOIN tool_blocks AS c ON c.id = link.main_call_id
) AS event;

CREATE VIEW turns AS SELECT
    -- One row per prompt, command or answered shell command of a main thread, with all that it led to, subagents too.
    -- What came before a session's first prompt is a row with no uuid, so the rows add up to token_usage.
    turn.session_id,
    r.uuid,
    r.kind,                              -- prompt, command or shell_input
    coalesce(s.command, (SELECT text FROM searchable WHERE id = r.id)) AS text, -- a command as it was typed
    coalesce(s.timestamp, turn.earliest) AS started_at,
    turn.latest AS ended_at,             -- of its last request or tool result
    CAST(turn.requests AS BIGINT) AS requests,
    CAST(turn.tool_calls AS BIGINT) AS tool_calls,
    turn.context_tokens,                 -- the largest in the main thread
    CASE turn.requests WHEN 0 THEN CAST(0 AS DOUBLE) ELSE turn.cost_usd END AS cost_usd,
    CAST(turn.requests - turn.priced AS BIGINT) AS unpriced_requests, -- these are missing from cost_usd
    r.id AS node_id
FROM (
    -- Not GROUP BY, through which SQLite does not pass a filter by session.
    SELECT
        session_id, start_id, row_number() OVER w AS event_number,
        min(timestamp) OVER w AS earliest, max(timestamp) OVER w AS latest,
        sum(requests) OVER w AS requests, count(cost_usd) OVER w AS priced, sum(cost_usd) OVER w AS cost_usd,
        sum(tool_calls) OVER w AS tool_calls, max(context_tokens) OVER w AS context_tokens
    FROM turn_shares WINDOW w AS (PARTITION BY session_id, start_id)
) AS turn
LEFT JOIN turn_starts AS s ON s.id = turn.start_id
LEFT JOIN node_rows AS r ON r.generation_id = s.generation_id AND r.byte_offset = s.byte_offset
WHERE turn.event_number = 1;
