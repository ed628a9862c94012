-- The one function that members may call, and its steps. tailer/team/items.py describes what it is sent.

CREATE OR REPLACE FUNCTION team.advance_token(me text, my_store uuid, last_token uuid, new_token uuid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF last_token IS NULL THEN
        INSERT INTO team.stores (developer, store, token) VALUES (me, my_store, new_token) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE team.stores SET token = new_token WHERE developer = me AND store = my_store AND token = last_token;
    END IF;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'another push came in between';
    END IF;
END
$$;

-- If the former id is still in use, its next push finds these hours without a digest, and sends its rows again.
CREATE OR REPLACE FUNCTION team.withdraw_sessions(me team.developers, my_store uuid, changes jsonb)
RETURNS team.trace[] LANGUAGE sql AS $$
    UPDATE team.stores SET withdrawn = change.digest
    FROM jsonb_to_recordset(changes) AS change (kind text, digest varchar(64))
    WHERE kind = 'withdrawn' AND developer = me.developer AND store = my_store;

    WITH sessions AS MATERIALIZED (
        SELECT store, team.key_of(me, session_id) AS session_key
        FROM jsonb_to_recordset(changes) AS change (kind text, store uuid, session_id text) WHERE kind = 'withdrawal'
    ), removed AS (
        DELETE FROM team.copies AS c USING sessions
        WHERE c.session_key = sessions.session_key AND c.store = sessions.store RETURNING c.*
    ), unhashed AS (
        UPDATE team.hours SET digest = NULL
        WHERE developer = me.developer AND (store, hour) IN (SELECT store, hour FROM removed)
    )
    SELECT array_agg((NULL, hour, prompt_key, request_key, session_key)::team.trace) FROM removed;
$$;

CREATE OR REPLACE FUNCTION team.masked(name text, masks jsonb) RETURNS text LANGUAGE sql STABLE
RETURN coalesce(masks ->> encode(sha256(convert_to(name, 'UTF8')), 'hex'), name);

-- Replaces redacted names in the rows of a former id. A name is given by its digest, so that no log shows it.
CREATE OR REPLACE FUNCTION team.mask_names(me text, changes jsonb) RETURNS team.trace[] LANGUAGE sql AS $$
    WITH redacted AS MATERIALIZED (
        SELECT store, jsonb_object_agg(digest, masked) AS masks
        FROM jsonb_to_recordset(changes) AS change (kind text, store uuid, digest varchar(64), masked varchar(4096))
        WHERE kind = 'redaction' GROUP BY store
    ), changed AS (
        UPDATE team.copies AS c
        SET project = team.masked(project, masks), git_branch = team.masked(git_branch, masks),
            skill = team.masked(skill, masks), mcp_server = team.masked(mcp_server, masks)
        FROM redacted
        WHERE developer = me AND c.store = redacted.store AND EXISTS (
            SELECT FROM unnest(ARRAY[project, git_branch, skill, mcp_server]) AS name
            WHERE team.masked(name, masks) != name
        )
        RETURNING c.*
    )
    SELECT array_agg((NULL, hour, prompt_key, request_key, session_key)::team.trace) FROM changed;
$$;

-- This and `end_hours` go hour by hour. Given a list, the planner may read all of a developer's rows to filter them.
CREATE OR REPLACE FUNCTION team.begin_hours(me text, my_store uuid, changes jsonb) RETURNS team.trace[]
LANGUAGE plpgsql AS $$
DECLARE
    begun record;
    trace team.trace;
    traces team.trace[];
BEGIN
    FOR begun IN
        SELECT * FROM jsonb_to_recordset(changes) AS (kind text, hour integer, digest varchar(64)) WHERE kind = 'begin'
    LOOP
        DELETE FROM team.hours WHERE developer = me AND store = my_store AND hour = begun.hour;
        IF begun.digest != '' THEN
            INSERT INTO team.hours (developer, store, hour, digest, is_complete)
            VALUES (me, my_store, begun.hour, begun.digest, false);
        END IF;
        FOR trace IN
            DELETE FROM team.copies WHERE developer = me AND hour = begun.hour AND store = my_store
            RETURNING NULL::tid, hour, prompt_key, request_key, session_key
        LOOP
            traces := array_append(traces, trace);
        END LOOP;
    END LOOP;
    RETURN traces;
END
$$;

CREATE OR REPLACE FUNCTION team.end_hours(me text, my_store uuid, changes jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ended integer;
BEGIN
    FOR ended IN SELECT hour FROM jsonb_to_recordset(changes) AS (kind text, hour integer) WHERE kind = 'end' LOOP
        UPDATE team.hours SET is_complete = true WHERE developer = me AND store = my_store AND hour = ended;
    END LOOP;
END
$$;

-- Inserts all the rows or none. A key that has no column comes from a newer client, and is ignored.
CREATE OR REPLACE FUNCTION team.insert_rows(me team.developers, my_store uuid, rows json) RETURNS team.trace[]
LANGUAGE plpgsql AS $$
DECLARE
    traces team.trace[];
BEGIN
    WITH added AS (
        INSERT INTO team.copies
        SELECT
            my_store, now(), "timestamp", input_tokens, output_tokens, cache_creation_input_tokens,
            cache_creation_1h_input_tokens, cache_read_input_tokens, coalesce(context_tokens, 0), web_search_requests,
            request_tokens, cost_usd, input_cost_usd, output_cost_usd, cache_write_cost_usd, cache_read_cost_usd,
            web_search_cost_usd, hour, is_unlogged IS TRUE, is_borrowed IS TRUE, true AS is_counted, me.developer,
            team.key_of(me, prompt_size || '/' || message_id) AS prompt_key,
            team.key_of(me, length(request_id) || '/' || request_id || message_id) AS request_key,
            team.key_of(me, coalesce(session_id, '')) AS session_key,
            message_id, request_id, session_id, agent_id, source, project, git_branch, model, speed, service_tier,
            stop_reason, purpose, inference_geo, skill, mcp_server, effort, prompt_size
        FROM json_populate_recordset(NULL::team.copies, rows)
        RETURNING ctid, hour, prompt_key, request_key, session_key
    )
    SELECT array_agg((ctid, hour, prompt_key, request_key, session_key)::team.trace) INTO traces FROM added;
    RETURN traces;
END
$$;

-- Inserts the rows together. If that fails, inserts them one by one and skips the bad ones.
CREATE OR REPLACE FUNCTION team.insert_good_rows(
    me team.developers, my_store uuid, rows json, OUT traces team.trace[], OUT refusals text[]
) LANGUAGE plpgsql AS $$
DECLARE
    one_row json;
    trace team.trace;
BEGIN
    refusals := '{}';
    traces := team.insert_rows(me, my_store, rows);
EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
    FOR one_row IN SELECT json_array_elements(rows) LOOP
        BEGIN
            trace := (team.insert_rows(me, my_store, json_build_array(one_row)))[1];
            traces := array_append(traces, trace);
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            refusals := array_append(refusals, left(SQLERRM, 200));
        END;
    END LOOP;
END
$$;

-- Records the time. The row is also the lock that makes a developer's machines take turns. Developers share no row.
CREATE OR REPLACE FUNCTION team.note_push() RETURNS team.developers LANGUAGE sql AS $$
    INSERT INTO team.developers (developer, last_push) VALUES (session_user, now())
    ON CONFLICT (developer) DO UPDATE SET last_push = now() RETURNING *
$$;

-- Returns why each refused row was refused. If `my_store` is NULL, it only notes the time.
-- A change that a client could notice needs a function with a new number, and this one stays.
CREATE OR REPLACE FUNCTION team.push_v1(
    my_store uuid, last_token uuid, new_token uuid, changes_json text, rows_json text
) RETURNS text[] LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
-- Every lookup has its index. The statistics may be those of a far smaller table, as in a first push.
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    me team.developers;
    changes jsonb;
    rows json;
    added record;
    traces team.trace[];
    hours integer[];
BEGIN
    IF octet_length(changes_json)::bigint + octet_length(rows_json) > 8 * 1024 * 1024 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a call takes 8 MiB at most';
    END IF;
    changes := changes_json;
    rows := rows_json;
    IF (jsonb_array_length(changes) + json_array_length(rows) <= 10000) IS NOT TRUE THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a call takes two arrays, with 10,000 items at most';
    END IF;

    me := team.note_push();
    IF my_store IS NULL THEN
        RETURN '{}';
    END IF;
    PERFORM team.advance_token(me.developer, my_store, last_token, new_token);

    traces := team.withdraw_sessions(me, my_store, changes);
    traces := traces || team.mask_names(me.developer, changes);
    traces := traces || team.begin_hours(me.developer, my_store, changes);
    added := team.insert_good_rows(me, my_store, rows);
    traces := traces || added.traces;
    PERFORM team.end_hours(me.developer, my_store, changes);

    hours := ARRAY(SELECT DISTINCT hour FROM unnest(traces));
    hours := hours || team.elect_requests(traces);
    hours := hours || team.elect_unlogged(traces);
    PERFORM team.sum_days(me.developer, hours);
    RETURN added.refusals;
END
$$;
