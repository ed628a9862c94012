CREATE VIEW token_usage AS SELECT
    -- One row per API request, however many lines and files repeat it. Plain sums are right.
    q.message_id,                     -- the line's uuid if the message has no id
    q.request_id,
    t.session_id,                     -- of forks, the one that made it, else the one discovered first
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
    q.cost_usd,                       -- an estimate at list prices; NULL if no price is known
    q.purpose,                        -- turn, advisor, refused, compact, or the source of another side call
    q.inference_geo,                  -- 'us' costs a tenth more
    q.skill,                          -- the skill that was running
    q.mcp_server,                     -- the server whose tool result it read
    q.effort,
    -- These five add up to cost_usd.
    (SELECT q.price_factor * q.input_tokens * input / 1e6 FROM prices WHERE id = q.price_id) AS input_cost_usd,
    (SELECT q.price_factor * q.output_tokens * output / 1e6 FROM prices WHERE id = q.price_id) AS output_cost_usd,
    (SELECT q.price_factor * (q.cache_creation_1h_input_tokens * cache_write_1h
        + (q.cache_creation_input_tokens - q.cache_creation_1h_input_tokens) * cache_write_5m) / 1e6
     FROM prices WHERE id = q.price_id) AS cache_write_cost_usd,
    (SELECT q.price_factor * q.cache_read_input_tokens * cache_read / 1e6
     FROM prices WHERE id = q.price_id) AS cache_read_cost_usd,
    (SELECT q.web_search_requests * web_search / 1e3 FROM prices WHERE id = q.price_id) AS web_search_cost_usd
FROM requests AS q LEFT JOIN threads AS t ON t.id = q.thread_id;

CREATE VIEW unlogged_usage AS SELECT
    -- What Claude Code's own totals hold and no request explains: one row per total and model that adds to it.
    t.session_id,
    (SELECT source FROM catalog WHERE id = u.file_id) AS source,
    (SELECT value FROM facts WHERE thread_id = u.thread_id AND name = 'project') AS project,
    u.timestamp,                      -- of the last line before the total
    u.model,
    u.input_tokens,
    u.output_tokens,
    u.cache_creation_input_tokens,
    u.cache_read_input_tokens,
    u.cost_usd,                       -- at the model's standard price; NULL if none is known
    u.cache_creation_1h_input_tokens,
    u.web_search_requests
FROM unlogged AS u JOIN threads AS t ON t.id = u.thread_id;

CREATE VIEW quarter_hour_usage AS SELECT
    -- Internal: few enough rows to place in the calendar one by one.
    quarter_hour, model, count(*) AS requests, count(cost_usd) AS priced, sum(cost_usd) AS cost,
    sum(input_tokens) AS fresh, sum(output_tokens) AS output, sum(cache_read_input_tokens) AS read,
    sum(cache_creation_input_tokens) AS written, sum(cache_creation_1h_input_tokens) AS written_1h
FROM requests GROUP BY quarter_hour, model;

CREATE VIEW dated_usage AS SELECT
    -- Internal: the one function that only SQLite has.
    strftime('%Y-%m-%d', quarter_hour * 900, 'unixepoch', 'localtime') AS day,
    model, requests, priced, cost, fresh, output, read, written, written_1h
FROM quarter_hour_usage;

CREATE VIEW daily_usage AS SELECT
    -- One row per day and model, in the time zone of the client that asks.
    day,
    model,
    CAST(sum(requests) AS BIGINT) AS requests,
    CAST(sum(requests - priced) AS BIGINT) AS unpriced_requests, -- these are missing from cost_usd
    CAST(sum(fresh) AS BIGINT) AS input_tokens,
    CAST(sum(output) AS BIGINT) AS output_tokens,
    CAST(sum(written) AS BIGINT) AS cache_creation_input_tokens,
    CAST(sum(written_1h) AS BIGINT) AS cache_creation_1h_input_tokens,
    CAST(sum(read) AS BIGINT) AS cache_read_input_tokens,
    sum(cost) AS cost_usd
FROM (
    SELECT
        day, model, CAST(requests AS BIGINT) AS requests, CAST(priced AS BIGINT) AS priced,
        CAST(fresh AS BIGINT) AS fresh, CAST(output AS BIGINT) AS output, CAST(read AS BIGINT) AS read,
        CAST(written AS BIGINT) AS written, CAST(written_1h AS BIGINT) AS written_1h, CAST(cost AS DOUBLE) AS cost
    FROM dated_usage
)
GROUP BY 1, 2;

CREATE VIEW session_usage AS SELECT
    -- One row per session, with its totals. Subagents are included.
    u.session_id,
    s.source,
    s.project,
    s.title,
    s.started_at,
    s.ended_at,
    u.requests,
    u.requests - u.priced AS unpriced_requests, -- these are missing from cost_usd
    CAST(coalesce(u.fresh, 0) AS BIGINT) AS input_tokens,
    CAST(coalesce(u.output, 0) AS BIGINT) AS output_tokens,
    CAST(coalesce(u.written, 0) AS BIGINT) AS cache_creation_input_tokens,
    CAST(coalesce(u.read, 0) AS BIGINT) AS cache_read_input_tokens,
    CASE u.requests WHEN 0 THEN CAST(0 AS DOUBLE) ELSE u.cost END AS cost_usd,
    CASE WHEN more.session_id IS NULL THEN CAST(0 AS DOUBLE) ELSE more.cost END
        AS unlogged_cost_usd,                   -- of its unlogged_usage, which is in none of the columns above
    CAST(coalesce(more.tokens, 0) AS BIGINT) AS unlogged_tokens
FROM (
    SELECT
        t.session_id, count(q.id) AS requests, count(q.cost_usd) AS priced, sum(q.cost_usd) AS cost,
        sum(q.input_tokens) AS fresh, sum(q.output_tokens) AS output,
        sum(q.cache_creation_input_tokens) AS written, sum(q.cache_read_input_tokens) AS read
    FROM threads AS t LEFT JOIN requests AS q ON q.thread_id = t.id GROUP BY t.session_id
) AS u
JOIN sessions AS s ON s.session_id = u.session_id
LEFT JOIN (
    SELECT
        t.session_id, sum(cost_usd) AS cost,
        sum(input_tokens + output_tokens + cache_creation_input_tokens + cache_read_input_tokens) AS tokens
    FROM unlogged JOIN threads AS t ON t.id = thread_id GROUP BY t.session_id
) AS more ON more.session_id = u.session_id;

CREATE VIEW cache_rewrites AS SELECT
    -- One row per request that wrote the cache again, because it had expired while the thread was idle.
    g.session_id,
    g.agent_id,
    g.timestamp,
    g.model,
    g.idle_seconds,     -- since the thread's previous request to that model
    g.rewritten_tokens, -- cached then, and written again now
    g.rewritten_tokens * g.write_price / 1e6 AS cost_usd,                -- NULL if no price is known
    g.rewritten_tokens * (g.write_price - g.read_price) / 1e6 AS extra_cost_usd -- over reading them
FROM (
    SELECT
        session_id, agent_id, timestamp, model, idle_seconds, read_price, write_price,
        CASE WHEN was_for_an_hour THEN 3600 ELSE 300 END AS lifetime,
        CASE WHEN written < no_longer_read THEN written ELSE no_longer_read END AS rewritten_tokens
    FROM (
        SELECT
            t.session_id, t.agent_id, q.timestamp, q.model, q.cache_creation_input_tokens AS written,
            q.price_factor * p.cache_read AS read_price,
            q.price_factor * (p.cache_write_5m + (p.cache_write_1h - p.cache_write_5m)
                * q.cache_creation_1h_input_tokens / nullif(q.cache_creation_input_tokens, 0)) AS write_price,
            CAST(round((q.time_ms - lag(q.time_ms) OVER w) / 1e3) AS BIGINT) AS idle_seconds,
            lag(q.cache_creation_1h_input_tokens) OVER w > 0 AS was_for_an_hour,
            lag(q.cache_creation_input_tokens + q.cache_read_input_tokens) OVER w - q.cache_read_input_tokens
                AS no_longer_read
        FROM threads AS t JOIN requests AS q ON q.thread_id = t.id LEFT JOIN prices AS p ON p.id = q.price_id
        WHERE q.purpose = 'turn'
        WINDOW w AS (PARTITION BY t.session_id, t.agent_id, q.model ORDER BY q.time_ms, q.context_tokens, q.message_id)
    )
) AS g
WHERE g.idle_seconds > g.lifetime AND g.rewritten_tokens > 0;
