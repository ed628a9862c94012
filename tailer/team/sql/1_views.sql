-- In this schema, a `store` is one client database: a developer's SQLite file. A `copy` is a replica row: one usage
-- row as one client database sent it. Deduplication (the `elect_` functions) sets `is_counted` on one of each.

-- Without security_invoker, a view would show a member all that its owner sees.
-- Views are replaced and never dropped, so views that people built on them stay. New columns come last.

CREATE OR REPLACE VIEW team.token_usage WITH (security_invoker) AS SELECT
    developer, message_id, request_id, session_id, agent_id, source, project, git_branch, "timestamp", model,
    input_tokens, output_tokens, cache_creation_input_tokens, cache_creation_1h_input_tokens, cache_read_input_tokens,
    context_tokens, web_search_requests, speed, service_tier, stop_reason, cost_usd,
    purpose, inference_geo, skill, mcp_server, effort,
    input_cost_usd, output_cost_usd, cache_write_cost_usd, cache_read_cost_usd, web_search_cost_usd
FROM team.copies WHERE is_counted AND NOT is_unlogged;

CREATE OR REPLACE VIEW team.unlogged_usage WITH (security_invoker) AS SELECT
    developer, session_id, source, project, "timestamp", model,
    input_tokens, output_tokens, cache_creation_input_tokens, cache_read_input_tokens, cost_usd,
    cache_creation_1h_input_tokens, web_search_requests
FROM team.copies WHERE is_counted AND is_unlogged;

CREATE OR REPLACE VIEW team.daily_usage WITH (security_invoker) AS SELECT
    developer, day, model, requests, unpriced_requests,
    input_tokens, output_tokens, cache_creation_input_tokens, cache_creation_1h_input_tokens, cache_read_input_tokens,
    cost_usd, total_cost_usd, unpriced_unlogged_tokens
FROM team.daily_model_sums;

-- Internal: what each counted row adds to a sum. `daily_sums` is made from this, and finer reports read it.
CREATE OR REPLACE VIEW team.terms WITH (security_invoker) AS SELECT
    developer, hour, "timestamp", session_id, agent_id, source, project, git_branch, model, skill, mcp_server,
    (NOT is_unlogged)::integer AS requests,
    (NOT is_unlogged AND cost_usd IS NULL)::integer AS unpriced_requests,
    CASE WHEN is_unlogged THEN 0 ELSE input_tokens END AS input_tokens,
    CASE WHEN is_unlogged THEN 0 ELSE output_tokens END AS output_tokens,
    CASE WHEN is_unlogged THEN 0 ELSE cache_creation_input_tokens END AS cache_creation_input_tokens,
    CASE WHEN is_unlogged THEN 0 ELSE cache_creation_1h_input_tokens END AS cache_creation_1h_input_tokens,
    CASE WHEN is_unlogged THEN 0 ELSE cache_read_input_tokens END AS cache_read_input_tokens,
    CASE WHEN NOT is_unlogged THEN cost_usd END AS cost_usd,
    CASE WHEN is_unlogged THEN cost_usd END AS unlogged_cost_usd,
    CASE WHEN is_unlogged THEN input_tokens + output_tokens + cache_creation_input_tokens + cache_read_input_tokens
         ELSE 0 END AS unlogged_tokens,
    effort,
    cost_usd AS total_cost_usd,
    CASE WHEN is_unlogged AND cost_usd IS NULL
         THEN input_tokens + output_tokens + cache_creation_input_tokens + cache_read_input_tokens
         ELSE 0 END AS unpriced_unlogged_tokens
FROM team.copies WHERE is_counted;
