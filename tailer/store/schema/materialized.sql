-- What is computed from the parsed rows of many lines. The steps in derive/refresh/ fill these tables.
-- When a table here is new or its definition has changed, the next writer fills all of them again.

CREATE TABLE attributes (
    -- Single values that describe a thread. Each is the best of its candidates.
    thread_id          INTEGER NOT NULL,
    name               TEXT NOT NULL,
    from_generation_id INTEGER NOT NULL, -- where that candidate is
    value              TEXT NOT NULL,
    PRIMARY KEY (thread_id, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX attributes_forks ON attributes (value) WHERE name = 'forked_from';
CREATE INDEX attributes_renamed_forks ON attributes (value) WHERE name = 'renamed_until';
CREATE INDEX attributes_subagent_calls ON attributes (value) WHERE name = 'tool_use_id';
CREATE INDEX attributes_spawn_ids ON attributes (value) WHERE name = 'spawn_id';
CREATE INDEX attributes_projects ON attributes (value) WHERE name = 'project';
CREATE INDEX attributes_last_active ON attributes (value) WHERE name = 'ended_at';

CREATE TABLE places (
    -- The checkout that each session's cwd lies in, whether it was read or inferred.
    thread_id  INTEGER PRIMARY KEY,
    top        TEXT NOT NULL,    -- this and the next four are as in `checkouts`
    main       TEXT NOT NULL,
    repository TEXT,
    git_id     TEXT,
    can_name   INTEGER NOT NULL,
    identity   TEXT,             -- the same for all sessions of a project; NULL if `[projects]` names the project
    recency    TEXT NOT NULL     -- the hour of its last line, and then the time of its first
) STRICT;
CREATE INDEX places_by_identity ON places (identity, can_name, recency, main);
CREATE INDEX places_by_main ON places (main, identity);

CREATE TABLE known_folders (
    -- The checkouts that each session knows of. They place the sessions whose own `.git` was never read.
    thread_id   INTEGER NOT NULL,
    is_from_git INTEGER NOT NULL,
    top         TEXT NOT NULL,
    main        TEXT NOT NULL,
    repository  TEXT,
    git_id      TEXT,
    can_name    INTEGER NOT NULL
) STRICT;
CREATE INDEX known_folders_by_top ON known_folders (top, is_from_git, can_name, main, repository, git_id);
CREATE INDEX known_folders_by_thread ON known_folders (thread_id);

CREATE TABLE folder_lookups (
    -- The folders that a session's place was inferred from. It is placed again if more is known at or above one.
    thread_id INTEGER NOT NULL,
    folder    TEXT NOT NULL,
    PRIMARY KEY (thread_id, folder)
) STRICT, WITHOUT ROWID;
CREATE INDEX folder_lookups_by_folder ON folder_lookups (folder);

CREATE TABLE chain_members (
    -- The sessions that a fork or a continuation links with another.
    session_id     TEXT PRIMARY KEY,
    continued_from TEXT,
    chain_id       TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX chain_members_by_earlier ON chain_members (continued_from) WHERE continued_from IS NOT NULL;

CREATE TABLE twins (
    -- A record of a fork whose parent is missing, and the same record in a related session.
    thread_id  INTEGER NOT NULL, -- the fork's
    uuid       TEXT NOT NULL,
    other_uuid TEXT NOT NULL,
    PRIMARY KEY (thread_id, uuid, other_uuid)
) STRICT, WITHOUT ROWID;
CREATE INDEX twins_by_uuid ON twins (uuid);
CREATE INDEX twins_by_other_uuid ON twins (other_uuid);

CREATE TABLE copies (
    -- Each node that repeats a record, such as in a fork. Whatever counts a record once counts its original.
    node_id     INTEGER PRIMARY KEY,
    original_id INTEGER NOT NULL
) STRICT;
CREATE INDEX copies_by_original ON copies (original_id);

CREATE TABLE summary_leaves (
    -- Each different summary, once for each thread that holds its leaf. The ids are those of node_rows.
    leaf_uuid TEXT NOT NULL,
    thread_id INTEGER NOT NULL, -- the leaf's
    node_id   INTEGER NOT NULL,
    leaf_id   INTEGER NOT NULL,
    PRIMARY KEY (leaf_uuid, thread_id, node_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX summary_leaves_by_summary ON summary_leaves (node_id);
CREATE INDEX summary_leaves_by_thread ON summary_leaves (thread_id);

CREATE TABLE call_links (
    -- One row for each thread's copy of a tool call. The ids are those of tool_blocks.
    call_id       INTEGER PRIMARY KEY,
    own_result_id INTEGER,         -- its result in the same thread
    result_id     INTEGER,         -- that result, else the one in a fork
    is_counted    INTEGER NOT NULL -- 1 for the one copy that `tool_calls` shows
) STRICT;

CREATE TABLE subagent_links (
    -- The calls behind each subagent, where they are known. The ids are those of tool_blocks.
    thread_id    INTEGER PRIMARY KEY,
    call_id      INTEGER NOT NULL, -- the call that started it
    main_call_id INTEGER           -- the main thread's call that led to it, through any other subagents
) STRICT;
CREATE INDEX subagent_links_by_call ON subagent_links (call_id);

CREATE TABLE positions (
    -- Each node's number in its thread's conversation.
    thread_id     INTEGER NOT NULL,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    is_rewound    INTEGER NOT NULL,
    branch_point  TEXT,             -- only for a prompt or command: see derive/rules/rewinds.py
    position      INTEGER NOT NULL, -- how many nodes up to and including this one were not rewound
    PRIMARY KEY (thread_id, generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX positions_by_branch_point ON positions (thread_id, branch_point) WHERE branch_point IS NOT NULL;

CREATE TABLE thread_spans (
    -- Where each thread lies in its session's conversation. Subagents follow the main thread, in order of location.
    thread_id     INTEGER PRIMARY KEY,
    session_id    TEXT NOT NULL,
    is_subagent   INTEGER NOT NULL,
    generation_id INTEGER NOT NULL, -- with byte_offset, the location of its first node
    byte_offset   INTEGER NOT NULL,
    length        INTEGER NOT NULL, -- how many of its nodes were not rewound
    nodes_before  INTEGER NOT NULL  -- in earlier subagents; the view adds the main thread, which grows all the time
) STRICT;
CREATE INDEX thread_spans_in_order ON thread_spans (session_id, is_subagent, generation_id, byte_offset);

CREATE TABLE requests (
    -- Each API request once. These are the rows of `token_usage`.
    id                             INTEGER NOT NULL, -- that of its first usage observation
    part                           INTEGER NOT NULL, -- 0, then one for each iteration that is billed apart
    message_id                     TEXT NOT NULL,
    request_id                     TEXT,
    thread_id                      INTEGER NOT NULL,
    file_id                        INTEGER NOT NULL,
    generation_id                  INTEGER,          -- with byte_offset, its location; NULL if not in that thread
    byte_offset                    INTEGER,
    git_branch                     TEXT,
    skill                          TEXT,
    mcp_server                     TEXT,
    effort                         TEXT,
    timestamp                      TEXT,
    time_ms                        INTEGER,          -- since the epoch
    bucket                         INTEGER,          -- since the epoch, in units of five minutes
    price_factor                   REAL NOT NULL,    -- what the price's token rates are multiplied by
    has_premium                    INTEGER NOT NULL, -- 1 if it was fast, US-only or regional
    price_id                       INTEGER,
    cost_usd                       REAL,             -- the sum of the next five
    input_cost_usd                 REAL,
    output_cost_usd                REAL,
    cache_write_cost_usd           REAL,
    cache_read_cost_usd            REAL,
    web_search_cost_usd            REAL,
    input_tokens                   INTEGER NOT NULL,
    output_tokens                  INTEGER NOT NULL,
    cache_creation_input_tokens    INTEGER NOT NULL,
    cache_read_input_tokens        INTEGER NOT NULL,
    cache_creation_1h_input_tokens INTEGER NOT NULL,
    context_tokens                 INTEGER NOT NULL,
    web_search_requests            INTEGER NOT NULL,
    model                          TEXT,
    speed                          TEXT,
    service_tier                   TEXT,
    stop_reason                    TEXT,
    purpose                        TEXT NOT NULL,
    inference_geo                  TEXT,
    credential                     TEXT,
    PRIMARY KEY (id, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX requests_by_thread ON requests (thread_id, timestamp);
CREATE INDEX requests_with_premium ON requests (thread_id) WHERE has_premium;
CREATE INDEX requests_by_time ON requests (bucket, thread_id);

CREATE TABLE route_times (
    -- Each route, with the time of the line before it.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    timestamp     TEXT,
    credential    TEXT,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX route_times_in_order ON route_times (thread_id, timestamp);

CREATE TABLE cache_rewrite_rows (
    -- The requests that wrote an expired cache again.
    thread_id        INTEGER NOT NULL,
    bucket           INTEGER NOT NULL,
    model            TEXT NOT NULL,    -- empty if the request names none
    request_id       INTEGER NOT NULL, -- an id in `requests`
    idle_seconds     INTEGER NOT NULL,
    rewritten_tokens INTEGER NOT NULL,
    PRIMARY KEY (thread_id, bucket, model)
) STRICT, WITHOUT ROWID;

CREATE TABLE unlogged_usage_rows (
    -- What a cost snapshot holds for one model and no request explains.
    id                             INTEGER PRIMARY KEY,
    thread_id                      INTEGER NOT NULL,
    file_id                        INTEGER NOT NULL,
    generation_id                  INTEGER NOT NULL, -- with byte_offset, the location of the snapshot
    byte_offset                    INTEGER NOT NULL,
    timestamp                      TEXT,
    bucket                         INTEGER,
    model                          TEXT NOT NULL,
    cost_usd                       REAL,
    input_tokens                   INTEGER NOT NULL,
    output_tokens                  INTEGER NOT NULL,
    cache_creation_input_tokens    INTEGER NOT NULL,
    cache_read_input_tokens        INTEGER NOT NULL,
    cache_creation_1h_input_tokens INTEGER NOT NULL,
    web_search_requests            INTEGER NOT NULL
) STRICT;
CREATE INDEX unlogged_usage_rows_in_order ON unlogged_usage_rows (thread_id, generation_id, byte_offset);
CREATE INDEX unlogged_usage_rows_by_bucket ON unlogged_usage_rows (thread_id, bucket);
CREATE INDEX unlogged_usage_rows_by_time ON unlogged_usage_rows (timestamp);

CREATE TABLE unlogged_horizons (
    -- The first line with a time after a session's last cost snapshot. Later lines and requests are in no snapshot.
    thread_id     INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    timestamp     TEXT NOT NULL
) STRICT;

CREATE TABLE usage_sum_rows (
    -- Usage, added up for each bucket of a thread. A row has either requests or unlogged usage.
    -- The requests are grouped by each text column that `requests` has too.
    thread_id                      INTEGER NOT NULL,
    bucket                         INTEGER,
    started_at                     TEXT,
    project                        TEXT, -- the session's, copied here because many sums are grouped by it
    file_id                        INTEGER NOT NULL,
    model                          TEXT,
    git_branch                     TEXT,
    skill                          TEXT,
    mcp_server                     TEXT,
    effort                         TEXT,
    credential                     TEXT,
    requests                       INTEGER NOT NULL DEFAULT 0,
    unpriced_requests              INTEGER NOT NULL DEFAULT 0,
    input_tokens                   INTEGER NOT NULL DEFAULT 0,
    output_tokens                  INTEGER NOT NULL DEFAULT 0,
    cache_creation_input_tokens    INTEGER NOT NULL DEFAULT 0,
    cache_creation_1h_input_tokens INTEGER NOT NULL DEFAULT 0,
    cache_read_input_tokens        INTEGER NOT NULL DEFAULT 0,
    cost_usd                       REAL,
    input_cost_usd                 REAL,
    output_cost_usd                REAL,
    cache_write_cost_usd           REAL,
    cache_read_cost_usd            REAL,
    web_search_cost_usd            REAL,
    unlogged_cost_usd              REAL,
    unlogged_tokens                INTEGER NOT NULL DEFAULT 0,
    unpriced_unlogged_tokens       INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX usage_sum_rows_by_thread ON usage_sum_rows (thread_id, bucket);
CREATE INDEX usage_sum_rows_by_time ON usage_sum_rows (started_at);

CREATE TABLE usage_hours (
    -- The hours that have had usage, so that `push` hashes only those that changed.
    hour     INTEGER PRIMARY KEY, -- since the epoch
    revision INTEGER NOT NULL,    -- random, and new after each change
    digest   TEXT,                -- of its rows as they are sent; `push` sets it, and a change clears it
    rules    TEXT                 -- the digest of the rules by which it was hashed
) STRICT;

CREATE TABLE tool_sum_rows (
    -- Tool calls, added up for each bucket of a thread.
    generation_id INTEGER NOT NULL,
    segment       INTEGER NOT NULL, -- which mebibyte of that generation the calls lie in
    thread_id     INTEGER NOT NULL,
    name          TEXT,
    started_at    TEXT,
    calls         INTEGER NOT NULL,
    ok            INTEGER NOT NULL,
    error         INTEGER NOT NULL,
    denied        INTEGER NOT NULL,
    cancelled     INTEGER NOT NULL,
    timed         INTEGER NOT NULL,
    under_1s      INTEGER NOT NULL,
    under_10s     INTEGER NOT NULL,
    under_60s     INTEGER NOT NULL,
    total_ms      INTEGER,
    longest_ms    INTEGER
) STRICT;
CREATE INDEX tool_sum_rows_by_location ON tool_sum_rows (generation_id, segment);
CREATE INDEX tool_sum_rows_by_name ON tool_sum_rows (name);
