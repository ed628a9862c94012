-- Owned rows. Each comes from the line at (version_id, byte_offset), and goes when that line is derived again.
-- `records` and `damage`, which format 1 made, are owned too.

CREATE TABLE long_texts (
    -- Each once, for as long as a record has it.
    id           INTEGER PRIMARY KEY,
    digest       BLOB NOT NULL UNIQUE, -- SHA-256
    size         INTEGER NOT NULL,     -- in bytes
    has_unspaced INTEGER NOT NULL,     -- 1 if its nodes belong in unspaced_fts
    text         TEXT NOT NULL
) STRICT;

-- In the place of `text`. The view `searchable` gives a record's text wherever it is.
ALTER TABLE records ADD COLUMN long_text_id INTEGER;
CREATE INDEX records_by_long_text ON records (long_text_id) WHERE long_text_id IS NOT NULL;
CREATE UNIQUE INDEX records_by_place ON records (version_id, byte_offset);
CREATE INDEX records_of_other_types ON records (type, kind) WHERE kind = 'other';
CREATE INDEX records_said ON records (id, thread_id) -- A search asks this of each match.
    WHERE kind IN ('prompt', 'command', 'shell_input', 'delegation', 'reply', 'thinking', 'compact_summary');

CREATE TABLE tool_blocks (
    -- Calls and results, as each thread holds them.
    id          INTEGER PRIMARY KEY, -- in order within a line
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    tool_use_id TEXT NOT NULL,
    time_ms     INTEGER, -- since the epoch
    caller      TEXT,    -- a call's node uuid; NULL for a result
    name        TEXT,
    subject     TEXT,    -- the file that a call edits, or the type of subagent that it starts
    description TEXT,    -- of that subagent
    is_error    INTEGER,
    characters  INTEGER NOT NULL DEFAULT 0, -- in its input or output
    is_thinned  INTEGER NOT NULL DEFAULT 0, -- 1 if only the archive has those
    body        TEXT,    -- a call's input; a result's text, if it is not all of its record's
    is_copy     INTEGER NOT NULL DEFAULT 0, -- 1 if its line names another session as the owner
    lines_added   INTEGER, -- in the result of an edit
    lines_removed INTEGER,
    outcome     TEXT,    -- of a result
    may_commit  INTEGER NOT NULL DEFAULT 0 -- 1 for a call that runs `git commit` or the like
) STRICT;
CREATE INDEX tool_blocks_by_place ON tool_blocks (version_id, byte_offset);
CREATE INDEX tool_blocks_in_order ON tool_blocks (thread_id, tool_use_id, version_id, byte_offset);
CREATE INDEX tool_blocks_by_call ON tool_blocks (tool_use_id, caller) WHERE caller IS NOT NULL;
CREATE INDEX tool_blocks_agents ON tool_blocks (tool_use_id, version_id, byte_offset) WHERE name IN ('Agent', 'Task');

CREATE TABLE turn_starts (
    -- The prompts and commands of main threads.
    id          INTEGER PRIMARY KEY,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    timestamp   TEXT,
    command     TEXT -- as it was typed
) STRICT;
CREATE INDEX turn_starts_by_place ON turn_starts (version_id, byte_offset);
CREATE INDEX turn_starts_in_order ON turn_starts (thread_id, version_id, byte_offset);
CREATE INDEX turn_starts_by_time ON turn_starts (thread_id, timestamp, version_id, byte_offset);

CREATE TABLE commit_reports (
    -- Each commit that a tool result tells of. `commits` keeps those that the call made.
    id          INTEGER PRIMARY KEY,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    tool_use_id TEXT NOT NULL,
    sha         TEXT NOT NULL,
    branch      TEXT,
    subject     TEXT,
    is_certain  INTEGER NOT NULL -- 1 if the client itself says so, 0 if it only stands in the output
) STRICT;
CREATE INDEX commit_reports_by_place ON commit_reports (version_id, byte_offset);

CREATE TABLE hook_reports (
    -- The table behind `hook_runs`, which drops the repeats.
    id          INTEGER PRIMARY KEY,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    identity    TEXT NOT NULL,    -- of the stop, else of the line; with the next and the command, it names one run
    occurrence  INTEGER NOT NULL, -- from 1: one stop can run a command twice
    timestamp   TEXT,
    event       TEXT,
    command     TEXT,
    duration_ms INTEGER,
    exit_code   INTEGER
) STRICT;
CREATE INDEX hook_reports_by_place ON hook_reports (version_id, byte_offset);

CREATE TABLE boundaries (
    -- The table behind `compact_boundaries`.
    version_id          INTEGER NOT NULL,
    byte_offset         INTEGER NOT NULL,
    thread_id           INTEGER NOT NULL,
    kind                TEXT NOT NULL,
    logical_parent_uuid TEXT,
    "trigger"           TEXT,
    pre_tokens          INTEGER,
    post_tokens         INTEGER,
    tokens_saved        INTEGER,
    duration_ms         INTEGER,
    PRIMARY KEY (version_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX boundaries_by_parent ON boundaries (thread_id, logical_parent_uuid);

CREATE TABLE errors (
    -- The table behind `api_errors`, which drops the replays.
    version_id    INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    identity      TEXT NOT NULL, -- the record's uuid or digest
    status        INTEGER,
    error_type    TEXT,
    message       TEXT,
    retry_attempt INTEGER,
    PRIMARY KEY (version_id, byte_offset)
) STRICT, WITHOUT ROWID;

CREATE TABLE sightings (
    -- What one line says of an API request.
    id          INTEGER PRIMARY KEY,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    standing    INTEGER NOT NULL, -- 0 on a main line, 1 on a sidechain, 2 inside a progress record, 3 for a side call
    message_id  TEXT NOT NULL,
    request_id  TEXT,
    prompt_size TEXT NOT NULL,    -- the three prompt counts, which tell a gateway's requests apart
    owner       TEXT,             -- in a fork's copy, the session that made the request
    git_branch  TEXT,
    timestamp   TEXT,
    charges     TEXT NOT NULL,    -- JSON: an array of counts and names for each model that was asked
    skill       TEXT,
    mcp_server  TEXT,
    effort      TEXT
) STRICT;
CREATE INDEX sightings_by_place ON sightings (version_id, byte_offset);
CREATE INDEX sightings_by_prompt ON sightings (message_id, prompt_size);
CREATE INDEX sightings_by_request ON sightings (request_id, message_id) WHERE request_id IS NOT NULL;
CREATE INDEX sightings_by_owner ON sightings (owner) WHERE owner IS NOT NULL;

CREATE TABLE totals (
    -- The client's running total for one model, from a `cost-state` record.
    id                             INTEGER PRIMARY KEY,
    version_id                     INTEGER NOT NULL,
    byte_offset                    INTEGER NOT NULL,
    thread_id                      INTEGER NOT NULL,
    start_ms                       INTEGER, -- when it began to run; a fork's is its parent's
    model                          TEXT NOT NULL,
    cost_usd                       REAL,    -- NULL if the client had to guess a price
    input_tokens                   INTEGER NOT NULL,
    output_tokens                  INTEGER NOT NULL,
    cache_creation_input_tokens    INTEGER NOT NULL,
    cache_read_input_tokens        INTEGER NOT NULL,
    cache_creation_1h_input_tokens INTEGER NOT NULL,
    web_search_requests            INTEGER NOT NULL
) STRICT;
CREATE INDEX totals_by_place ON totals (version_id, byte_offset);
CREATE INDEX totals_by_thread ON totals (thread_id, version_id, byte_offset);
CREATE INDEX totals_by_start ON totals (start_ms, thread_id);
CREATE INDEX totals_by_model ON totals (model);

CREATE TABLE offers (
    -- A value that one line puts forward for a fact about a thread.
    id          INTEGER PRIMARY KEY,
    version_id  INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    thread_id   INTEGER NOT NULL,
    name        TEXT NOT NULL,
    is_fallback INTEGER NOT NULL,
    value       TEXT NOT NULL
) STRICT;
CREATE INDEX offers_by_place ON offers (version_id, byte_offset);
CREATE INDEX offers_by_thread ON offers (thread_id);
