CREATE VIEW usage_sums AS SELECT
    -- token_usage and unlogged_usage, added up for each five minutes of a thread. Sum it further: it is the quick way.
    t.session_id,
    t.agent_id,
    (SELECT source FROM catalog WHERE id = u.file_id) AS source,
    u.project,
    u.git_branch,
    u.started_at,        -- when the five minutes began
    u.model,
    u.skill,
    u.mcp_server,
    u.requests,          -- 0 in a row of unlogged usage
    u.unpriced_requests, -- these are missing from cost_usd
    u.input_tokens,
    u.output_tokens,
    u.cache_creation_input_tokens,
    u.cache_creation_1h_input_tokens,
    u.cache_read_input_tokens,
    u.cost_usd,          -- NULL if no request in the row has a price
    u.input_cost_usd,
    u.output_cost_usd,
    u.cache_write_cost_usd,
    u.cache_read_cost_usd,
    u.web_search_cost_usd,
    u.unlogged_cost_usd, -- in none of the columns above
    u.unlogged_tokens,
    u.effort,
    coalesce(u.cost_usd, u.unlogged_cost_usd) AS total_cost_usd, -- of the row, whichever kind it is
    u.unpriced_unlogged_tokens, -- these are missing from total_cost_usd, as are the unpriced requests
    u.credential
FROM usage_sum_rows AS u JOIN threads AS t ON t.id = u.thread_id;

CREATE VIEW dated_usage AS SELECT
    -- Internal: the one function that only SQLite has.
    strftime('%Y-%m-%d', started_at, 'localtime') AS day,
    model, requests, unpriced_requests AS unpriced, cost_usd AS cost, input_tokens AS fresh, output_tokens AS output,
    cache_read_input_tokens AS read, cache_creation_input_tokens AS written,
    cache_creation_1h_input_tokens AS written_1h,
    coalesce(cost_usd, unlogged_cost_usd) AS total, unpriced_unlogged_tokens AS unpriced_unlogged
FROM usage_sum_rows;

CREATE VIEW daily_usage AS SELECT
    -- One row per day and model, in the time zone of the client that asks.
    day,
    model,
    CAST(sum(CAST(requests AS BIGINT)) AS BIGINT) AS requests,
    CAST(sum(CAST(unpriced AS BIGINT)) AS BIGINT) AS unpriced_requests, -- these are missing from cost_usd
    CAST(sum(CAST(fresh AS BIGINT)) AS BIGINT) AS input_tokens,
    CAST(sum(CAST(output AS BIGINT)) AS BIGINT) AS output_tokens,
    CAST(sum(CAST(written AS BIGINT)) AS BIGINT) AS cache_creation_input_tokens,
    CAST(sum(CAST(written_1h AS BIGINT)) AS BIGINT) AS cache_creation_1h_input_tokens,
    CAST(sum(CAST(read AS BIGINT)) AS BIGINT) AS cache_read_input_tokens,
    CASE sum(CAST(requests AS BIGINT)) WHEN 0 THEN CAST(0 AS DOUBLE) ELSE sum(CAST(cost AS DOUBLE)) END
        AS cost_usd, -- of the requests
    sum(CAST(total AS DOUBLE)) AS total_cost_usd, -- of the requests and the unlogged usage
    CAST(sum(CAST(unpriced_unlogged AS BIGINT)) AS BIGINT) AS unpriced_unlogged_tokens -- missing from that too
FROM dated_usage
GROUP BY 1, 2;

CREATE VIEW session_usage AS SELECT
    -- One row per session, with its totals. Subagents are included.
    s.session_id,
    s.source,
    s.project,
    s.title,
    s.started_at,
    s.ended_at,
    -- Subqueries and no join, so that a page of sessions sums only those that it shows.
    (SELECT CAST(coalesce(sum(requests), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS requests,
    (SELECT CAST(coalesce(sum(unpriced_requests), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS unpriced_requests, -- these are missing from cost_usd
    (SELECT CAST(coalesce(sum(input_tokens), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS input_tokens,
    (SELECT CAST(coalesce(sum(output_tokens), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS output_tokens,
    (SELECT CAST(coalesce(sum(cache_creation_input_tokens), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS cache_creation_input_tokens,
    (SELECT CAST(coalesce(sum(cache_read_input_tokens), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS cache_read_input_tokens,
    (SELECT CASE count(requests) WHEN 0 THEN CAST(0 AS DOUBLE) ELSE sum(cost_usd) END
     FROM usage_sums WHERE session_id = s.session_id AND requests > 0) AS cost_usd,
    (SELECT CASE count(requests) WHEN 0 THEN CAST(0 AS DOUBLE) ELSE sum(unlogged_cost_usd) END
     FROM usage_sums WHERE session_id = s.session_id AND requests = 0)
        AS unlogged_cost_usd, -- of its unlogged_usage, which is in none of the columns above
    (SELECT CAST(coalesce(sum(unlogged_tokens), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS unlogged_tokens,
    (SELECT CASE count(requests) WHEN 0 THEN CAST(0 AS DOUBLE) ELSE sum(total_cost_usd) END
     FROM usage_sums WHERE session_id = s.session_id) AS total_cost_usd, -- of the requests and the unlogged usage
    (SELECT CAST(coalesce(sum(unpriced_unlogged_tokens), 0) AS BIGINT) FROM usage_sums WHERE session_id = s.session_id)
        AS unpriced_unlogged_tokens -- these are missing from total_cost_usd, as are the unpriced requests
FROM sessions AS s;

CREATE VIEW tool_sums AS SELECT
    -- tool_calls, added up for each five minutes of a thread. Sum it further: it is the quick way.
    t.session_id,
    t.agent_id,
    c.name,
    c.started_at, -- when the five minutes began
    c.calls,
    c.ok,         -- this and the next three count outcomes
    c.error,
    c.denied,
    c.cancelled,
    c.timed,      -- how many have a duration that includes no wait for a person
    c.under_1s,
    c.under_10s,  -- those under 1 s included
    c.under_60s,
    c.total_ms,
    c.longest_ms
FROM tool_sum_rows AS c JOIN threads AS t ON t.id = c.thread_id;
