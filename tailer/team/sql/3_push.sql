-- The one function that members may call, and its steps. tailer/team/items.py describes what it is sent.

CREATE OR REPLACE FUNCTION team.advance_token(me text, my_store uuid, last_token uuid, new_token uuid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF last_token IS NULL THEN
        INSERT INTO team.stores VALUES (me, my_store, new_token) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE team.stores SET token = new_token WHERE developer = me AND store = my_store AND token = last_token;
    END IF;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'another push came in between';
    END IF;
END
$$;

-- If the former store is still in use, its next push finds these hours unhashed, and brings back what it holds.
CREATE OR REPLACE FUNCTION team.withdraw_sessions(me text, items jsonb) RETURNS team.trace[] LANGUAGE sql AS $$
    WITH sessions AS MATERIALIZED (
        SELECT (item ->> 'store')::uuid AS store, team.key_of(me, item ->> 'session_id') AS session_key
        FROM jsonb_array_elements(items) AS item WHERE item ->> 'kind' = 'withdrawal'
    ), removed AS (
        DELETE FROM team.copies AS c USING sessions WHERE c.session_key = sessions.session_key AND c.store = sessions.store
        RETURNING c.*
    ), unhashed AS (
        UPDATE team.hours SET digest = NULL WHERE developer = me AND (store, hour) IN (SELECT store, hour FROM removed)
    )
    SELECT array_agg((hour, prompt_key, request_key, session_key)::team.trace) FROM removed
$$;

CREATE OR REPLACE FUNCTION team.clear_hours(me text, my_store uuid, items jsonb) RETURNS team.trace[]
LANGUAGE plpgsql AS $$
DECLARE
    sent record;
    traces team.trace[];
BEGIN
    FOR sent IN
        SELECT (item ->> 'hour')::integer AS hour, (item ->> 'digest')::varchar(64) AS digest, (item ->> 'rows')::integer AS rows
        FROM jsonb_array_elements(items) AS item WHERE item ->> 'kind' = 'hour'
    LOOP
        DELETE FROM team.hours WHERE developer = me AND store = my_store AND hour = sent.hour;
        IF sent.rows > 0 THEN
            INSERT INTO team.hours VALUES (me, my_store, sent.hour, sent.digest, sent.rows);
        END IF;
        WITH removed AS (DELETE FROM team.copies WHERE developer = me AND hour = sent.hour AND store = my_store RETURNING *)
        SELECT traces || array_agg((hour, prompt_key, request_key, session_key)::team.trace) INTO traces FROM removed;
    END LOOP;
    RETURN traces;
END
$$;

-- Raises for an item that cannot be stored, or that would spoil everyone's sums. Unknown keys are a newer client's.
CREATE OR REPLACE FUNCTION team.copy_from(me text, my_store uuid, item jsonb) RETURNS team.copies
LANGUAGE plpgsql AS $$
DECLARE
    c team.copies := jsonb_populate_record(NULL::team.copies, item);
    counts bigint[];
    costs double precision[];
BEGIN
    -- Whatever the item says of these.
    c.developer := me;
    c.store := my_store;
    c.pushed_at := now();
    c.is_counted := true;
    c.is_unlogged := item ->> 'kind' = 'unlogged';
    c.prompt_key := team.key_of(me, (item ->> 'prompt_size') || ' ' || c.message_id);
    c.request_key := team.key_of(me, length(c.request_id) || ' ' || c.request_id || c.message_id);
    c.session_key := team.key_of(me, coalesce(c.session_id, ''));

    c.is_borrowed := coalesce(c.is_borrowed, false);
    c.context_tokens := coalesce(c.context_tokens, 0);
    counts := ARRAY[
        c.input_tokens, c.output_tokens, c.cache_creation_input_tokens, c.cache_creation_1h_input_tokens,
        c.cache_read_input_tokens, c.context_tokens, c.web_search_requests];
    costs := ARRAY[
        c.cost_usd, c.input_cost_usd, c.output_cost_usd, c.cache_write_cost_usd, c.cache_read_cost_usd,
        c.web_search_cost_usd];

    IF pg_column_size(item) > 16384 THEN
        RAISE data_exception USING MESSAGE = 'the row is over 16 KiB';
    ELSIF c.hour IS NULL OR c.request_tokens IS NULL OR c.is_unlogged != (c.prompt_key IS NULL) THEN
        RAISE data_exception USING MESSAGE = 'a key is missing';
    ELSIF (0 <= ALL (counts) AND (1::bigint << 42) > ALL (counts)) IS NOT TRUE THEN
        RAISE data_exception USING MESSAGE = 'a count is out of range';
    ELSIF 0 > ANY (costs) OR 1e30 < ANY (costs) THEN -- NaN is above every number.
        RAISE data_exception USING MESSAGE = 'a cost is out of range';
    ELSIF c."timestamp" < '0001-01-01Z' OR c."timestamp" >= '10000-01-01Z' THEN
        RAISE data_exception USING MESSAGE = 'the time is out of range';
    END IF;
    RETURN c;
END
$$;

CREATE OR REPLACE FUNCTION team.add_rows(me text, my_store uuid, items jsonb, OUT traces team.trace[], OUT refusals text[])
LANGUAGE plpgsql AS $$
DECLARE
    item jsonb;
    accepted team.copies[] := '{}';
    hours integer[] := '{}';
    arrived record;
BEGIN
    refusals := '{}';
    FOR item IN SELECT value FROM jsonb_array_elements(items) WHERE value ->> 'kind' IN ('request', 'unlogged') LOOP
        hours := array_append(hours, (item ->> 'hour')::integer);
        BEGIN
            accepted := array_append(accepted, team.copy_from(me, my_store, item));
        EXCEPTION WHEN data_exception THEN
            refusals := array_append(refusals, left(concat('session ', item ->> 'session_id', ': ', SQLERRM), 200));
        END;
    END LOOP;

    WITH added AS (INSERT INTO team.copies SELECT * FROM unnest(accepted) RETURNING *)
    SELECT array_agg((hour, prompt_key, request_key, session_key)::team.trace) INTO traces FROM added;
    -- A refused row has arrived too, or its hour would be sent for ever.
    FOR arrived IN SELECT hour, count(*) AS rows FROM unnest(hours) AS hour GROUP BY hour LOOP
        UPDATE team.hours SET awaited = awaited - arrived.rows WHERE developer = me AND store = my_store AND hour = arrived.hour;
    END LOOP;
END
$$;

-- Returns why each refused row was refused. With no store, it only notes the time.
-- A change that a client could notice needs a function with a new number, and this one stays.
CREATE OR REPLACE FUNCTION team.push_v1(my_store uuid, last_token uuid, new_token uuid, items_json text) RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
-- Every lookup has its index. The statistics may be those of a far smaller table, as in a first push.
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    me CONSTANT text := session_user;
    items jsonb;
    added record;
    traces team.trace[];
    hours integer[];
BEGIN
    IF octet_length(items_json) > 8 * 1024 * 1024 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a call takes 8 MiB at most';
    END IF;
    items := items_json;
    IF jsonb_array_length(items) > 10000 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a call takes 10,000 items at most';
    END IF;

    -- This row is also the lock by which a developer's machines take turns. No two developers share any row.
    INSERT INTO team.developers VALUES (me, now()) ON CONFLICT (developer) DO UPDATE SET last_push = now();
    IF my_store IS NULL THEN
        RETURN '{}';
    END IF;
    PERFORM team.advance_token(me, my_store, last_token, new_token);

    traces := team.withdraw_sessions(me, items);
    UPDATE team.stores SET withdrawn = (item ->> 'digest')::varchar(64) FROM jsonb_array_elements(items) AS item
    WHERE item ->> 'kind' = 'withdrawn' AND developer = me AND store = my_store;
    traces := traces || team.clear_hours(me, my_store, items);
    added := team.add_rows(me, my_store, items);
    traces := traces || added.traces;

    hours := ARRAY(SELECT DISTINCT hour FROM unnest(traces));
    hours := hours || team.elect_requests(traces);
    hours := hours || team.elect_unlogged(traces);
    PERFORM team.sum_days(me, hours);
    RETURN added.refusals;
END
$$;
