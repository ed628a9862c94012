-- What `tailer rebuild` makes again from the archive. People query the views that lie over these.

CREATE TABLE threads (
    -- A session's main thread, or one of its subagents.
    id         INTEGER PRIMARY KEY,
    session_id TEXT,
    agent_id   TEXT,
    UNIQUE (session_id, agent_id)
) STRICT;

CREATE TABLE facts (
    -- Single values that describe a thread. Of those offered, the one with the lowest rank is kept.
    thread_id INTEGER NOT NULL,
    name      TEXT NOT NULL,
    rank      INTEGER NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (thread_id, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE contexts (
    -- The fields that long runs of records share.
    id         INTEGER PRIMARY KEY,
    cwd        TEXT,
    git_branch TEXT,
    version    TEXT,
    entrypoint TEXT,
    extra      TEXT NOT NULL,
    UNIQUE (cwd, git_branch, version, entrypoint, extra)
) STRICT;

CREATE TABLE records (
    -- The table behind `nodes`.
    id            INTEGER PRIMARY KEY,
    thread_id     INTEGER NOT NULL,
    context_id    INTEGER NOT NULL,
    version_id    INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    uuid          TEXT,
    digest        TEXT, -- the identity of a record that has no uuid
    parent_uuid   TEXT,
    type          TEXT,
    subtype       TEXT,
    kind          TEXT NOT NULL,
    timestamp     TEXT,
    is_sidechain  INTEGER,
    is_meta       INTEGER,
    prompt_source TEXT,
    has_error     INTEGER NOT NULL,
    extra         TEXT NOT NULL,
    text          TEXT
) STRICT;
CREATE UNIQUE INDEX records_by_uuid ON records (thread_id, uuid);
CREATE UNIQUE INDEX records_by_digest ON records (thread_id, digest) WHERE digest IS NOT NULL;
CREATE INDEX records_by_parent ON records (thread_id, parent_uuid);

CREATE VIEW searchable AS SELECT id, text FROM records WHERE text IS NOT NULL;
CREATE VIRTUAL TABLE nodes_fts USING fts5 (text, content = 'searchable', content_rowid = 'id');
INSERT INTO nodes_fts (nodes_fts, rank) VALUES ('hashsize', 8000000), ('automerge', 8), ('usermerge', 8); -- fewer merges

CREATE TABLE tool_blocks (
    -- Calls and results, as each thread holds them. `tool_calls` pairs them, and drops the replays.
    id          INTEGER PRIMARY KEY, -- in file order
    record_id   INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    tool_use_id TEXT NOT NULL,
    caller      TEXT,    -- a call's node uuid; NULL for a result
    name        TEXT,
    subject     TEXT,    -- the file that a call edits, or the type of subagent that it starts
    description TEXT,    -- of that subagent
    is_error    INTEGER,
    body        TEXT     -- a call's input; a result's text, if it is not all of its record's
) STRICT;
CREATE INDEX tool_blocks_in_order ON tool_blocks (thread_id, tool_use_id);
CREATE INDEX tool_blocks_by_call ON tool_blocks (tool_use_id, caller) WHERE caller IS NOT NULL;

CREATE TABLE boundaries (
    -- The table behind `compact_boundaries`.
    record_id           INTEGER PRIMARY KEY,
    thread_id           INTEGER NOT NULL,
    kind                TEXT NOT NULL,
    logical_parent_uuid TEXT,
    "trigger"           TEXT,
    pre_tokens          INTEGER,
    post_tokens         INTEGER,
    tokens_saved        INTEGER,
    duration_ms         INTEGER
) STRICT;
CREATE INDEX boundaries_by_parent ON boundaries (thread_id, logical_parent_uuid);

CREATE TABLE errors (
    -- The table behind `api_errors`, which drops the replays.
    record_id     INTEGER PRIMARY KEY,
    thread_id     INTEGER NOT NULL,
    identity      TEXT NOT NULL, -- the record's uuid or digest
    status        INTEGER,
    error_type    TEXT,
    message       TEXT,
    retry_attempt INTEGER
) STRICT;
CREATE INDEX errors_by_identity ON errors (identity);

CREATE TABLE damage (
    -- Stretches of bytes that were not understood.
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    reason      TEXT NOT NULL,
    checksum    INTEGER NOT NULL, -- to know the same bytes again in a rewritten or moved file
    PRIMARY KEY (version_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX damage_by_checksum ON damage (checksum, version_id);

CREATE TABLE requests (
    -- The table behind `token_usage`.
    id                             INTEGER NOT NULL,
    part                           INTEGER NOT NULL, -- 0, then one for each advisor
    message_id                     TEXT NOT NULL,
    request_id                     TEXT,
    thread_id                      INTEGER NOT NULL,
    file_id                        INTEGER NOT NULL,
    git_branch                     TEXT,
    timestamp                      TEXT,
    quarter_hour                   INTEGER, -- since the epoch: in every time zone, days begin on one
    evidence                       TEXT NOT NULL, -- JSON: what a further line of it has to beat
    price_id                       INTEGER,
    cost_usd                       REAL,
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
    PRIMARY KEY (id, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX requests_by_thread ON requests (thread_id);
CREATE INDEX requests_by_time ON requests (
    -- Sums over time read only this index.
    quarter_hour, model, cost_usd, input_tokens, output_tokens,
    cache_creation_input_tokens, cache_read_input_tokens, cache_creation_1h_input_tokens
);

CREATE TABLE request_keys (
    -- Digests of (message id, request id) and of (message id, prompt counts), for every line seen.
    key     BLOB PRIMARY KEY,
    request INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX request_keys_by_request ON request_keys (request);
