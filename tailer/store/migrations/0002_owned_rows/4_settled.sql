-- Settled rows: what the owned rows of many lines come to. derive/settle/ fills these.

CREATE TABLE facts (
    -- Single values that describe a thread: the best of the offers.
    thread_id INTEGER NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (thread_id, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX facts_forks ON facts (value) WHERE name = 'forked_from';
CREATE INDEX facts_subagent_calls ON facts (value) WHERE name = 'tool_use_id';
CREATE INDEX facts_projects ON facts (value) WHERE name = 'project';
CREATE INDEX facts_last_active ON facts (value) WHERE name = 'ended_at';

CREATE TABLE call_links (
    -- One row for each thread's copy of a tool call. The ids are those of tool_blocks.
    call_id       INTEGER PRIMARY KEY,
    own_result_id INTEGER,         -- in the same thread
    result_id     INTEGER,         -- that, else a fork's
    is_counted    INTEGER NOT NULL -- 1 for the one copy that `tool_calls` shows
) STRICT;

CREATE TABLE subagent_links (
    -- The calls behind each subagent, where they are known. The ids are those of tool_blocks.
    thread_id    INTEGER PRIMARY KEY,
    call_id      INTEGER NOT NULL, -- that started it
    main_call_id INTEGER           -- of the main thread, that led to it through any other subagents
) STRICT;

CREATE TABLE anchors (
    -- Where each prompt and command hangs in its thread.
    record_id   INTEGER PRIMARY KEY,
    thread_id   INTEGER NOT NULL,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    anchor      TEXT,            -- a uuid; NULL at the root
    is_missing  INTEGER NOT NULL -- 1 while the thread has no node with that uuid
) STRICT;
CREATE INDEX anchors_by_thread ON anchors (thread_id, anchor, is_missing);

CREATE TABLE verdicts (
    -- On each prompt and command that shares its anchor with a later one.
    thread_id     INTEGER NOT NULL,
    record_id     INTEGER NOT NULL,
    is_rewound    INTEGER NOT NULL, -- 1 if a later one took its place
    reach_version INTEGER NOT NULL, -- with the next, the furthest node that this rests on
    reach_offset  INTEGER NOT NULL,
    PRIMARY KEY (thread_id, record_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE positions (
    -- Each record's place in its thread's conversation.
    thread_id   INTEGER NOT NULL,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    is_rewound  INTEGER NOT NULL,
    position    INTEGER NOT NULL, -- how many records up to and including this one were not rewound
    PRIMARY KEY (thread_id, version_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX positions_rewound ON positions (thread_id) WHERE is_rewound;

CREATE TABLE thread_starts (
    -- Where each thread begins in its session's conversation.
    thread_id    INTEGER PRIMARY KEY,
    nodes_before INTEGER NOT NULL
) STRICT;

CREATE TABLE requests (
    -- The table behind `token_usage`.
    id                             INTEGER NOT NULL, -- that of one of its sightings
    part                           INTEGER NOT NULL, -- 0, then one for each iteration that is billed apart
    message_id                     TEXT NOT NULL,
    request_id                     TEXT,
    thread_id                      INTEGER NOT NULL,
    file_id                        INTEGER NOT NULL,
    version_id                     INTEGER, -- with the next, its place in that thread; NULL if it has none there
    byte_offset                    INTEGER,
    git_branch                     TEXT,
    skill                          TEXT,
    mcp_server                     TEXT,
    effort                         TEXT,
    timestamp                      TEXT,
    time_ms                        INTEGER, -- since the epoch
    slot                           INTEGER, -- likewise, in units of five minutes
    price_id                       INTEGER,
    cost_usd                       REAL,
    price_factor                   REAL NOT NULL, -- what that price's token rates were multiplied by
    has_premium                    INTEGER NOT NULL, -- 1 if it was fast or US-only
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
    PRIMARY KEY (id, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX requests_by_thread ON requests (thread_id, timestamp);
CREATE INDEX requests_with_premium ON requests (thread_id) WHERE has_premium;
CREATE INDEX requests_by_time ON requests (slot, thread_id);

CREATE TABLE unlogged (
    -- The table behind `unlogged_usage`.
    id                             INTEGER PRIMARY KEY,
    thread_id                      INTEGER NOT NULL,
    file_id                        INTEGER NOT NULL,
    timestamp                      TEXT,
    slot                           INTEGER,
    model                          TEXT NOT NULL,
    cost_usd                       REAL,
    input_tokens                   INTEGER NOT NULL,
    output_tokens                  INTEGER NOT NULL,
    cache_creation_input_tokens    INTEGER NOT NULL,
    cache_read_input_tokens        INTEGER NOT NULL,
    cache_creation_1h_input_tokens INTEGER NOT NULL,
    web_search_requests            INTEGER NOT NULL
) STRICT;
CREATE INDEX unlogged_by_thread ON unlogged (thread_id);
CREATE INDEX unlogged_by_time ON unlogged (timestamp);

CREATE TABLE slot_usage (
    -- The table behind `usage_sums`. A row has either requests or unlogged usage.
    thread_id                      INTEGER NOT NULL,
    slot                           INTEGER,
    started_at                     TEXT,
    project                        TEXT, -- the session's, copied here since so many sums go by it
    file_id                        INTEGER NOT NULL,
    model                          TEXT,
    git_branch                     TEXT,
    skill                          TEXT,
    mcp_server                     TEXT,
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
    unlogged_tokens                INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX slot_usage_by_thread ON slot_usage (thread_id, slot);
CREATE INDEX slot_usage_by_time ON slot_usage (started_at);

CREATE TABLE usage_hours (
    -- The hours that have had usage, so that `push` hashes only those that changed.
    hour   INTEGER PRIMARY KEY, -- since the epoch
    mark   INTEGER NOT NULL,    -- random, and new after each change
    digest TEXT,                -- of its rows as they travel; `push` sets it, and a change clears it
    rules  TEXT                 -- the digest of the rules by which it was hashed
) STRICT;

CREATE TABLE slot_calls (
    -- The table behind `tool_sums`.
    version_id INTEGER NOT NULL,
    span       INTEGER NOT NULL, -- which mebibyte of that version the calls lie in
    thread_id  INTEGER NOT NULL,
    name       TEXT,
    started_at TEXT,
    calls      INTEGER NOT NULL,
    ok         INTEGER NOT NULL,
    error      INTEGER NOT NULL,
    denied     INTEGER NOT NULL,
    cancelled  INTEGER NOT NULL,
    timed      INTEGER NOT NULL,
    under_1s   INTEGER NOT NULL,
    under_10s  INTEGER NOT NULL,
    under_60s  INTEGER NOT NULL,
    total_ms   INTEGER,
    longest_ms INTEGER
) STRICT;
CREATE INDEX slot_calls_by_place ON slot_calls (version_id, span);
CREATE INDEX slot_calls_by_name ON slot_calls (name);

CREATE TABLE idle_gaps (
    -- The table behind `cache_rewrites`.
    thread_id        INTEGER NOT NULL,
    slot             INTEGER NOT NULL,
    model            TEXT NOT NULL,    -- empty if the request names none
    request_id       INTEGER NOT NULL, -- an id in `requests`
    idle_seconds     INTEGER NOT NULL,
    rewritten_tokens INTEGER NOT NULL,
    PRIMARY KEY (thread_id, slot, model)
) STRICT, WITHOUT ROWID;

-- A second search index, for the few nodes that need one: see derive/unspaced.py.
CREATE VIRTUAL TABLE unspaced_fts USING fts5 (text, content = '');
