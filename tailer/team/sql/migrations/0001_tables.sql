CREATE SCHEMA team;

CREATE TABLE team.setup (
    -- One row.
    version     integer NOT NULL, -- how many migrations were applied
    member_role text NOT NULL,
    reader_role text NOT NULL
);
-- Roles belong to the whole server, so each database has two of its own.
INSERT INTO team.setup (version, member_role, reader_role)
VALUES (0, 'tailer_' || current_database() || '_member', 'tailer_' || current_database() || '_reader');

CREATE TABLE team.developers (
    developer text PRIMARY KEY, -- the login
    last_push timestamptz,
    number    bigint GENERATED ALWAYS AS IDENTITY
);

CREATE TABLE team.stores (
    -- One for each local database.
    developer text NOT NULL,
    store     uuid NOT NULL,
    token     uuid NOT NULL, -- of the last push that changed anything
    withdrawn text,          -- the digest of what it has withdrawn from its former stores
    PRIMARY KEY (developer, store)
);

CREATE TABLE team.hours (
    -- What each store holds for an hour.
    developer   text NOT NULL,
    store       uuid NOT NULL,
    hour        integer NOT NULL, -- since the epoch
    digest      text,             -- the client's; NULL to have the hour sent again
    is_complete boolean NOT NULL, -- false between the calls of an hour that takes several
    PRIMARY KEY (developer, store, hour)
);

CREATE TABLE team.copies (
    -- Each store's rows of token_usage and unlogged_usage. One copy of each is counted.
    store                          uuid NOT NULL,
    pushed_at                      timestamptz NOT NULL,
    "timestamp"                    timestamptz,
    input_tokens                   bigint NOT NULL,
    output_tokens                  bigint NOT NULL,
    cache_creation_input_tokens    bigint NOT NULL,
    cache_creation_1h_input_tokens bigint NOT NULL,
    cache_read_input_tokens        bigint NOT NULL,
    context_tokens                 bigint NOT NULL, -- 0 for unlogged usage
    web_search_requests            bigint NOT NULL,
    request_tokens                 bigint NOT NULL, -- of all the rows of its request
    cost_usd                       double precision,
    input_cost_usd                 double precision,
    output_cost_usd                double precision,
    cache_write_cost_usd           double precision,
    cache_read_cost_usd            double precision,
    web_search_cost_usd            double precision,
    hour                           integer NOT NULL,
    is_unlogged                    boolean NOT NULL,
    is_borrowed                    boolean NOT NULL, -- a fork's copy, from a store that lacks the session which made it
    is_counted                     boolean NOT NULL,
    developer                      text NOT NULL,
    prompt_key                     bytea, -- this and the next two are made by team.key_of
    request_key                    bytea,
    session_key                    bytea NOT NULL,
    message_id                     text,
    request_id                     text,
    session_id                     text,
    agent_id                       text,
    source                         text,
    project                        text,
    git_branch                     text,
    model                          text,
    speed                          text,
    service_tier                   text,
    stop_reason                    text,
    purpose                        text,
    inference_geo                  text,
    skill                          text,
    mcp_server                     text,
    effort                         text,
    prompt_size                    text, -- the three prompt counts of its request
    -- One member's nonsense must not spoil everyone's sums. NaN is above every number.
    CONSTRAINT counts_in_range CHECK (
        least(input_tokens, output_tokens, cache_creation_input_tokens, cache_creation_1h_input_tokens,
              cache_read_input_tokens, context_tokens, web_search_requests) >= 0
        AND greatest(input_tokens, output_tokens, cache_creation_input_tokens, cache_creation_1h_input_tokens,
                     cache_read_input_tokens, context_tokens, web_search_requests) < (2 ^ 42)::bigint),
    CONSTRAINT costs_in_range CHECK (
        least(cost_usd, input_cost_usd, output_cost_usd, cache_write_cost_usd, cache_read_cost_usd,
              web_search_cost_usd) >= 0
        AND greatest(cost_usd, input_cost_usd, output_cost_usd, cache_write_cost_usd, cache_read_cost_usd,
                     web_search_cost_usd) < 1e30),
    CONSTRAINT time_in_range CHECK ("timestamp" >= '0001-01-01Z' AND "timestamp" < '10000-01-01Z'),
    CONSTRAINT hour_in_range CHECK (hour BETWEEN -1e9::integer AND 1e9::integer),
    CONSTRAINT request_has_a_key CHECK (is_unlogged = (prompt_key IS NULL))
);
CREATE INDEX copies_by_hour ON team.copies (developer, hour);
CREATE INDEX copies_by_time ON team.copies ("timestamp");
CREATE INDEX copies_by_prompt ON team.copies (prompt_key);
CREATE INDEX copies_by_request ON team.copies (request_key) WHERE request_key IS NOT NULL;
CREATE INDEX copies_by_session ON team.copies (session_key, is_unlogged);

CREATE TABLE team.daily_sums (
    -- The counted copies, added up for each developer, UTC day, project and model.
    developer                      text NOT NULL,
    day_number                     integer NOT NULL, -- since the epoch; rows with no time have one too
    day                            date,
    project                        text,
    model                          text,
    requests                       bigint NOT NULL,
    unpriced_requests              bigint NOT NULL,
    input_tokens                   bigint NOT NULL,
    output_tokens                  bigint NOT NULL,
    cache_creation_input_tokens    bigint NOT NULL,
    cache_creation_1h_input_tokens bigint NOT NULL,
    cache_read_input_tokens        bigint NOT NULL,
    cost_usd                       double precision,
    unlogged_cost_usd              double precision,
    unlogged_tokens                bigint NOT NULL
);
CREATE INDEX daily_sums_by_developer ON team.daily_sums (developer, day_number);
CREATE INDEX daily_sums_by_day ON team.daily_sums (day);

CREATE TABLE team.daily_model_sums (
    -- The requests of daily_sums, with the projects added up, so that daily_usage has nothing left to group.
    developer                      text NOT NULL,
    day_number                     integer NOT NULL,
    day                            date,
    model                          text,
    requests                       bigint NOT NULL,
    unpriced_requests              bigint NOT NULL,
    input_tokens                   bigint NOT NULL,
    output_tokens                  bigint NOT NULL,
    cache_creation_input_tokens    bigint NOT NULL,
    cache_creation_1h_input_tokens bigint NOT NULL,
    cache_read_input_tokens        bigint NOT NULL,
    cost_usd                       double precision
);
CREATE INDEX daily_model_sums_by_developer ON team.daily_model_sums (developer, day_number);
CREATE INDEX daily_model_sums_by_day ON team.daily_model_sums (day);

-- What a push knows of each copy that came or went. One that went has no place.
CREATE TYPE team.trace AS (place tid, hour integer, prompt_key bytea, request_key bytea, session_key bytea);
