CREATE VIEW requests_with_project AS SELECT
    -- Internal: each request, with its session and project.
    q.*,
    t.session_id,
    t.agent_id,
    (SELECT source FROM catalog WHERE id = q.file_id) AS source,
    (SELECT value FROM threads AS main JOIN attributes ON thread_id = main.id AND name = 'project'
     WHERE main.session_id = t.session_id AND main.agent_id IS NULL) AS project
FROM requests AS q LEFT JOIN threads AS t ON t.id = q.thread_id;

CREATE VIEW token_usage AS SELECT
    -- One row per API request, however many lines and files repeat it. Plain sums are right.
    q.message_id,                     -- the line's uuid if the message has no id
    q.request_id,
    q.session_id,                     -- of forks, the one that made it, else the one discovered first
    q.agent_id,
    q.source,
    q.project,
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
    q.input_cost_usd,
    q.output_cost_usd,
    q.cache_write_cost_usd,
    q.cache_read_cost_usd,
    q.web_search_cost_usd,
    q.credential                      -- such as key, or login for a subscription; NULL if the client does not say
FROM requests_with_project AS q;

CREATE VIEW unlogged_usage AS SELECT
    -- What Claude Code's cost snapshots hold and no request explains: one row per snapshot and model that adds to it.
    t.session_id,
    (SELECT source FROM catalog WHERE id = u.file_id) AS source,
    (SELECT value FROM attributes WHERE thread_id = u.thread_id AND name = 'project') AS project,
    u.timestamp,                      -- of the last line before the snapshot
    u.model,
    u.input_tokens,
    u.output_tokens,
    u.cache_creation_input_tokens,
    u.cache_read_input_tokens,
    u.cost_usd,                       -- at the model's standard price; NULL if none is known
    u.cache_creation_1h_input_tokens,
    u.web_search_requests
FROM unlogged_usage_rows AS u JOIN threads AS t ON t.id = u.thread_id;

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
        t.session_id, t.agent_id, q.timestamp, q.model, gap.idle_seconds, gap.rewritten_tokens,
        q.price_factor * p.cache_read AS read_price,
        q.price_factor * (p.cache_write_5m + (p.cache_write_1h - p.cache_write_5m)
            * q.cache_creation_1h_input_tokens / q.cache_creation_input_tokens) AS write_price
    FROM cache_rewrite_rows AS gap
    JOIN threads AS t ON t.id = gap.thread_id
    JOIN requests AS q ON q.id = gap.request_id AND q.part = 0
    LEFT JOIN prices AS p ON p.id = q.price_id
) AS g;

CREATE VIEW account_readings AS SELECT
    -- Internal: each reading with its account. A refusal has only its transcript's folder, which accounts may share,
    -- or which may be a mirror. So a status line that saw the same limit full decides, and else the original.
    timestamp, name, used_percentage, resets_at, is_refusal,
    CASE WHEN is_refusal = 0 THEN account ELSE coalesce(
        (SELECT coalesce(min(CASE WHEN told.account = r.account THEN told.account END), min(told.account))
         FROM quota_reading_rows AS told
         WHERE told.resets_at = r.resets_at AND told.name = r.name AND told.is_refusal = 0 AND told.used_percentage >= 100),
        (SELECT same.account FROM quota_reading_rows AS same
         LEFT JOIN node_rows AS n ON n.generation_id = same.generation_id AND n.byte_offset = same.byte_offset
         WHERE same.resets_at = r.resets_at AND same.name = r.name AND same.timestamp = r.timestamp
         ORDER BY n.id IS NULL OR n.id IN (SELECT node_id FROM copies), same.generation_id LIMIT 1)
    ) END AS account
FROM quota_reading_rows AS r;

CREATE VIEW quota_readings AS SELECT
    -- One row per change in a limit of an account, as the status line or a refusal told it.
    timestamp,
    name,            -- Claude Code's key, such as five_hour or seven_day
    used_percentage,
    resets_at,       -- UTC; NULL if Claude Code gave none
    account          -- Claude Code's config folder; NULL if it was not recorded
FROM (
    SELECT
        timestamp, name, used_percentage, resets_at, account,
        -- Two status lines can append the same reading at once, and a moved file is read again.
        lag(used_percentage) OVER in_order AS percentage_before,
        lag(resets_at) OVER in_order AS reset_before
    FROM account_readings
    WINDOW in_order AS (PARTITION BY account, name ORDER BY timestamp, used_percentage, resets_at)
)
WHERE percentage_before IS NULL OR percentage_before != used_percentage
    OR coalesce(reset_before, '') != coalesce(resets_at, '');
