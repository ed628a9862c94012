-- Deduplicate the replica rows, and add them up. Each function recomputes only what a push changed, for one developer.
-- A `trace` holds the hour and the keys of one row that was added, removed or changed.

-- Returns a short key, whatever the length of `what`. It begins with the developer's number, so a lookup needs no
-- second condition, which could make the planner choose a worse index.
CREATE OR REPLACE FUNCTION team.key_of(me team.developers, what text) RETURNS bytea LANGUAGE sql STABLE
RETURN int8send(me.number) || substr(sha256(convert_to(what, 'UTF8')), 1, 12);

-- As in a client database, two rows are the same request if they share a message id, and either a request id or the
-- size of the prompt. This is transitive. Returns the hours in which the count changed.
CREATE OR REPLACE FUNCTION team.elect_requests(traces team.trace[]) RETURNS integer[] LANGUAGE sql AS $$
    WITH RECURSIVE connected (origin, prompt_key, request_key) AS (
        SELECT c.prompt_key, c.prompt_key, c.request_key FROM unnest(traces) AS trace
        JOIN team.copies AS c ON c.prompt_key = trace.prompt_key OR c.request_key = trace.request_key
        WHERE c.ctid IS DISTINCT FROM trace.place -- A new row with no duplicate is counted already.
        UNION
        SELECT origin, c.prompt_key, c.request_key FROM connected
        JOIN team.copies AS c ON c.prompt_key = connected.prompt_key OR c.request_key = connected.request_key
    ), requests AS (
        SELECT DISTINCT ON (prompt_key) prompt_key, origin AS request FROM connected ORDER BY prompt_key, origin
    ), votes AS MATERIALIZED (
        -- The rows of a request that was billed in parts win together. Of equal rows the latest wins, so that a machine
        -- which no longer pushes cannot keep an old price in use.
        SELECT c.ctid AS place, (store, hour, prompt_key) = first_value((store, hour, prompt_key)) OVER (
            PARTITION BY request
            ORDER BY request_tokens DESC, is_borrowed, cost_usd IS NULL, pushed_at DESC, store, hour, prompt_key
        ) AS wins, is_counted AS has_won
        FROM requests JOIN team.copies AS c USING (prompt_key)
    ), changed AS (
        UPDATE team.copies SET is_counted = wins FROM votes WHERE ctid = place AND wins != has_won RETURNING hour
    )
    SELECT array_agg(DISTINCT hour) FROM changed
$$;

-- Unlogged usage is a cost snapshot minus the requests, so a client database that lacks some requests finds too much.
-- Only the client database that has most of the session counts. Returns the hours in which the count changed.
CREATE OR REPLACE FUNCTION team.elect_unlogged(traces team.trace[]) RETURNS integer[] LANGUAGE sql AS $$
    WITH winners AS MATERIALIZED (
        SELECT session_key, (
            SELECT store FROM team.copies AS c WHERE c.session_key = touched.session_key GROUP BY store
            ORDER BY
                coalesce(sum(request_tokens) FILTER (WHERE NOT is_unlogged AND NOT is_borrowed), 0) DESC,
                count(*) FILTER (WHERE is_borrowed),
                coalesce(sum(request_tokens) FILTER (WHERE is_unlogged), 0) DESC,
                count(*) FILTER (WHERE cost_usd IS NULL),
                max(pushed_at) FILTER (WHERE is_unlogged) DESC,
                store
            LIMIT 1
        ) AS winner
        FROM (SELECT DISTINCT session_key FROM unnest(traces)) AS touched
        WHERE EXISTS (SELECT FROM team.copies AS c WHERE c.session_key = touched.session_key AND is_unlogged)
    ), changed AS (
        UPDATE team.copies AS c SET is_counted = (store = winner) FROM winners
        WHERE c.session_key = winners.session_key AND is_unlogged AND is_counted != (store = winner)
        RETURNING hour
    )
    SELECT array_agg(DISTINCT hour) FROM changed
$$;

-- Whole days are summed again, since adding and subtracting costs would leave rounding errors behind.
CREATE OR REPLACE FUNCTION team.sum_days(me text, hours integer[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    number integer;
BEGIN
    FOR number IN SELECT DISTINCT floor(hour / 24.0) FROM unnest(hours) AS hour LOOP
        DELETE FROM team.daily_sums WHERE developer = me AND day_number = number;
        INSERT INTO team.daily_sums
        SELECT
            me, number, ("timestamp" AT TIME ZONE 'UTC')::date AS day, project, model,
            sum(requests), sum(unpriced_requests), sum(input_tokens), sum(output_tokens),
            sum(cache_creation_input_tokens), sum(cache_creation_1h_input_tokens), sum(cache_read_input_tokens),
            sum(cost_usd), sum(unlogged_cost_usd), sum(unlogged_tokens),
            sum(total_cost_usd), sum(unpriced_unlogged_tokens)
        FROM team.terms WHERE developer = me AND hour BETWEEN 24 * number AND 24 * number + 23
        GROUP BY day, project, model;

        DELETE FROM team.daily_model_sums WHERE developer = me AND day_number = number;
        INSERT INTO team.daily_model_sums
        SELECT
            me, number, day, model,
            sum(requests), sum(unpriced_requests), sum(input_tokens), sum(output_tokens),
            sum(cache_creation_input_tokens), sum(cache_creation_1h_input_tokens), sum(cache_read_input_tokens),
            CASE sum(requests) WHEN 0 THEN 0 ELSE sum(cost_usd) END, sum(total_cost_usd), sum(unpriced_unlogged_tokens)
        FROM team.daily_sums WHERE developer = me AND day_number = number
        GROUP BY day, model;
    END LOOP;
END
$$;
