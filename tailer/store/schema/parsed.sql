-- What the lines say. A parsed row comes from the line at (generation_id, byte_offset), which is its location.
-- It is replaced when that line is parsed again. derive/rows.py has a row type for each table that has a location.
-- A table named like a view, with `_rows` at the end, holds the rows that the view shows.

CREATE TABLE threads (
    -- A session's main conversation, or one of its subagents.
    id         INTEGER PRIMARY KEY,
    session_id TEXT,
    agent_id   TEXT, -- NULL for the main thread
    UNIQUE (session_id, agent_id)
) STRICT;

CREATE TABLE contexts (
    -- The fields that long runs of nodes share.
    id         INTEGER PRIMARY KEY,
    cwd        TEXT,
    git_branch TEXT,
    version    TEXT,
    entrypoint TEXT,
    extra      TEXT NOT NULL,
    UNIQUE (cwd, git_branch, version, entrypoint, extra)
) STRICT;

CREATE TABLE long_texts (
    -- Each long text once, for as long as a node has it.
    id           INTEGER PRIMARY KEY,
    digest       BLOB NOT NULL UNIQUE, -- SHA-256
    size         INTEGER NOT NULL,     -- in bytes
    has_unspaced INTEGER NOT NULL,     -- 1 if its nodes belong in unspaced_fts
    text         TEXT NOT NULL
) STRICT;

CREATE TABLE node_rows (
    -- Each record, once for each thread that holds it. The view `searchable` gives its text, short or long.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    context_id    INTEGER NOT NULL,
    uuid          TEXT,
    digest        TEXT,    -- the identity of a record that has no uuid
    parent_uuid   TEXT,
    leaf_uuid     TEXT,    -- the node that a `last-prompt` record names as the end of the live branch
    type          TEXT,
    subtype       TEXT,
    kind          TEXT NOT NULL,
    timestamp     TEXT,
    is_sidechain  INTEGER,
    is_meta       INTEGER,
    prompt_source TEXT,
    has_error     INTEGER NOT NULL,
    long_text_id  INTEGER, -- set in place of `text`
    extra         TEXT NOT NULL,
    text          TEXT
) STRICT;
CREATE UNIQUE INDEX node_rows_by_location ON node_rows (generation_id, byte_offset);
CREATE UNIQUE INDEX node_rows_by_uuid ON node_rows (uuid, thread_id);
CREATE UNIQUE INDEX node_rows_by_digest ON node_rows (thread_id, digest) WHERE digest IS NOT NULL;
CREATE INDEX node_rows_by_parent ON node_rows (thread_id, parent_uuid);
CREATE INDEX node_rows_by_leaf ON node_rows (thread_id, leaf_uuid) WHERE leaf_uuid IS NOT NULL;
CREATE INDEX node_rows_by_long_text ON node_rows (long_text_id) WHERE long_text_id IS NOT NULL;
CREATE INDEX node_rows_of_other_types ON node_rows (type, kind) WHERE kind = 'other';
-- A search asks this index whether a match is part of the dialogue, and how recent it is.
CREATE INDEX node_rows_of_dialogue ON node_rows (id, thread_id, timestamp)
    WHERE kind IN ('prompt', 'command', 'shell_input', 'delegation', 'reply', 'thinking', 'advice', 'compact_summary');

CREATE TABLE copy_marks (
    -- The lines whose record may have a copy with another uuid or time.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    alias         TEXT NOT NULL,    -- the original's uuid, or a name that all the copies have here
    is_copy       INTEGER NOT NULL, -- 1 if the line shows that it is not the original
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX copy_marks_by_alias ON copy_marks (alias);

CREATE TABLE summaries (
    -- Each `summary` record. Its node's text is a title for the conversation that ends at the leaf.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    leaf_uuid     TEXT NOT NULL,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX summaries_by_leaf ON summaries (leaf_uuid);

CREATE TABLE tool_blocks (
    -- Tool calls and their results, as each thread holds them.
    id            INTEGER PRIMARY KEY,        -- in order within a line
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    tool_use_id   TEXT NOT NULL,
    time_ms       INTEGER,                    -- since the epoch
    caller        TEXT,                       -- the uuid of a call's node; NULL for a result
    name          TEXT,
    subject       TEXT,                       -- see transcript/subjects.py
    description   TEXT,                       -- of the subagent that a call starts
    may_commit    INTEGER NOT NULL DEFAULT 0, -- 1 if a call runs `git commit` or the like
    is_error      INTEGER,                    -- this and the next three describe a result
    outcome       TEXT,
    lines_added   INTEGER,
    lines_removed INTEGER,
    characters    INTEGER NOT NULL DEFAULT 0, -- in the input or output
    is_thinned    INTEGER NOT NULL DEFAULT 0, -- 1 if only the archive has the input or output
    was_asked     INTEGER,                    -- 1 if a result says that a person was asked to allow the call
    spawn_id      TEXT,                       -- the teammate or workflow run that a result reports as started
    body          TEXT                        -- a call's input; a result's text, if it differs from its node's text
) STRICT;
CREATE INDEX tool_blocks_by_location ON tool_blocks (generation_id, byte_offset);
CREATE INDEX tool_blocks_in_order ON tool_blocks (thread_id, tool_use_id, generation_id, byte_offset);
CREATE INDEX tool_blocks_by_call ON tool_blocks (tool_use_id, caller) WHERE caller IS NOT NULL;
CREATE INDEX tool_blocks_agents ON tool_blocks (tool_use_id, generation_id, byte_offset) WHERE name IN ('Agent', 'Task');
CREATE INDEX tool_blocks_edits ON tool_blocks (subject) WHERE name IN ('Edit', 'MultiEdit', 'Write', 'NotebookEdit');
-- `tailer status` adds up the text that is not in long_texts: each call's input, and the short texts in their nodes.
CREATE INDEX tool_blocks_inputs ON tool_blocks (generation_id, characters) WHERE NOT is_thinned AND caller IS NOT NULL;
CREATE INDEX tool_blocks_short ON tool_blocks (generation_id, characters) WHERE NOT is_thinned AND characters < 1024;
CREATE INDEX tool_blocks_by_spawn_id ON tool_blocks (spawn_id) WHERE spawn_id IS NOT NULL;
CREATE INDEX tool_blocks_of_tailer ON tool_blocks (thread_id) WHERE name GLOB 'mcp__tailer[_-]*';

CREATE TABLE shell_edits (
    -- Each file that a shell command changed, as its result says. Only the archive has the patch.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    tool_use_id   TEXT NOT NULL,
    file_path     TEXT NOT NULL,
    lines_added   INTEGER,
    lines_removed INTEGER
) STRICT;
CREATE INDEX shell_edits_by_location ON shell_edits (generation_id, byte_offset);

CREATE TABLE turn_starts (
    -- The prompts, commands and shell commands of main threads.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    timestamp     TEXT,
    command       TEXT,                       -- as it was typed
    needs_reply   INTEGER NOT NULL DEFAULT 0, -- 1 for a shell command, which opens a turn only if Claude replies
    may_be_local  INTEGER NOT NULL DEFAULT 0  -- 1 for a command that has asked the model nothing if it printed an output
) STRICT;
CREATE INDEX turn_starts_by_location ON turn_starts (generation_id, byte_offset);
CREATE INDEX turn_starts_in_order ON turn_starts (thread_id, generation_id, byte_offset);
CREATE INDEX turn_starts_by_time ON turn_starts (thread_id, timestamp, generation_id, byte_offset);

CREATE TABLE resumptions (
    -- Each time that a subagent was given more work.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    timestamp     TEXT NOT NULL,
    time_ms       INTEGER, -- since the epoch
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX resumptions_by_time ON resumptions (thread_id, time_ms);

CREATE TABLE opener_copies (
    -- Every copy of a prompt or a command. It shows which files hold both sides of a rewind.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    uuid          TEXT NOT NULL,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX opener_copies_by_uuid ON opener_copies (thread_id, uuid);

CREATE TABLE commit_rows (
    -- Each commit that a tool result mentions. The view keeps those that the call made.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    tool_use_id   TEXT NOT NULL,
    sha           TEXT NOT NULL,
    branch        TEXT,
    subject       TEXT,
    is_certain    INTEGER NOT NULL, -- 1 if the client names it; 0 if it is only in the output, which may quote it
    log_position  INTEGER,          -- from 1, if it is only an entry of a log, which also lists older commits
    clean_reports INTEGER NOT NULL DEFAULT 0 -- how often git had said, above that log, that there is nothing to commit
) STRICT;
CREATE INDEX commit_rows_by_location ON commit_rows (generation_id, byte_offset);

CREATE TABLE commit_subjects (
    -- The subjects that a call's command may give to commits.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    tool_use_id   TEXT NOT NULL,
    subject       TEXT NOT NULL,
    status_runs   INTEGER NOT NULL DEFAULT 0 -- how often the command runs `git status` in its long form
) STRICT;
CREATE INDEX commit_subjects_by_location ON commit_subjects (generation_id, byte_offset);

CREATE TABLE pull_request_rows (
    -- Each `pr-link` record. The view drops the repeats.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    repository    TEXT,
    number        INTEGER,
    url           TEXT,
    timestamp     TEXT,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;

CREATE TABLE continuations (
    -- One session went on in another. An accepted plan says so in the later one, and `continued-in` in the earlier one.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    earlier_id    TEXT NOT NULL,
    later_id      TEXT NOT NULL,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;

CREATE TABLE slug_rows (
    -- The first line that has each slug. A session's plan is named after one, and a fork has its parent's too.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    slug          TEXT NOT NULL,
    UNIQUE (slug, generation_id, thread_id)
) STRICT;
CREATE INDEX slug_rows_by_location ON slug_rows (generation_id, byte_offset);

CREATE TABLE hook_run_rows (
    -- Each report of a hook's run. The view drops the repeats.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    identity      TEXT NOT NULL,    -- of the stop, else of the line; with occurrence and command, it names one run
    occurrence    INTEGER NOT NULL, -- from 1, since one stop can run a command twice
    timestamp     TEXT,
    event         TEXT,
    command       TEXT,
    duration_ms   INTEGER,
    exit_code     INTEGER
) STRICT;
CREATE INDEX hook_run_rows_by_location ON hook_run_rows (generation_id, byte_offset);

CREATE TABLE compact_boundary_rows (
    -- The details of each node that marks a compaction.
    generation_id       INTEGER NOT NULL,
    byte_offset         INTEGER NOT NULL,
    thread_id           INTEGER NOT NULL,
    kind                TEXT NOT NULL,
    logical_parent_uuid TEXT,
    "trigger"           TEXT,
    pre_tokens          INTEGER,
    post_tokens         INTEGER,
    tokens_saved        INTEGER,
    duration_ms         INTEGER,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX compact_boundary_rows_by_parent ON compact_boundary_rows (thread_id, logical_parent_uuid);

CREATE TABLE api_error_rows (
    -- Each retry record and error reply. The view drops the copies in forks.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    status        INTEGER,
    error_type    TEXT,
    message       TEXT,
    retry_attempt INTEGER,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;

CREATE TABLE usage_observations (
    -- What one line says about an API request. Many lines can describe the same request.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    priority      INTEGER NOT NULL, -- see Priority in derive/rows.py
    message_id    TEXT NOT NULL,
    request_id    TEXT,
    prompt_size   TEXT NOT NULL,    -- the three prompt counts, which tell a gateway's requests apart
    owner         TEXT,             -- in a fork's copy, the session that made the request
    git_branch    TEXT,
    timestamp     TEXT,
    charges       TEXT NOT NULL,    -- JSON: the fields of a Charge for each model that was asked
    skill         TEXT,
    mcp_server    TEXT,
    effort        TEXT,
    parent_uuid   TEXT,
    estimate_uuid TEXT              -- the line's uuid, if it has no output and no request id: see derive/rules/requests.py
) STRICT;
CREATE INDEX usage_observations_by_location ON usage_observations (generation_id, byte_offset);
CREATE INDEX usage_observations_by_prompt ON usage_observations (message_id, prompt_size);
CREATE INDEX usage_observations_by_request ON usage_observations (request_id, message_id) WHERE request_id IS NOT NULL;
CREATE INDEX usage_observations_by_parent ON usage_observations (parent_uuid) WHERE parent_uuid IS NOT NULL;
CREATE INDEX usage_observations_estimates ON usage_observations (estimate_uuid) WHERE estimate_uuid IS NOT NULL;
CREATE INDEX usage_observations_by_owner ON usage_observations (owner) WHERE owner IS NOT NULL;

CREATE TABLE routes (
    -- Each `api-request-route` record. It describes the requests that follow it.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    credential    TEXT,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX routes_in_order ON routes (thread_id, generation_id, byte_offset);

CREATE TABLE cost_snapshots (
    -- The client's own running count for one model, from a `cost-state` record.
    id                             INTEGER PRIMARY KEY,
    generation_id                  INTEGER NOT NULL,
    byte_offset                    INTEGER NOT NULL,
    thread_id                      INTEGER NOT NULL,
    start_ms                       INTEGER, -- when the count began; a fork has its parent's
    model                          TEXT NOT NULL,
    cost_usd                       REAL,    -- NULL if the client had to guess a price
    input_tokens                   INTEGER NOT NULL,
    output_tokens                  INTEGER NOT NULL,
    cache_creation_input_tokens    INTEGER NOT NULL,
    cache_read_input_tokens        INTEGER NOT NULL,
    cache_creation_1h_input_tokens INTEGER NOT NULL,
    web_search_requests            INTEGER NOT NULL,
    has_cache_split                INTEGER NOT NULL DEFAULT 1 -- 0 if it does not say which writes were for an hour
) STRICT;
CREATE INDEX cost_snapshots_by_location ON cost_snapshots (generation_id, byte_offset);
CREATE INDEX cost_snapshots_by_thread ON cost_snapshots (thread_id, generation_id, byte_offset);
CREATE INDEX cost_snapshots_by_start ON cost_snapshots (start_ms, thread_id);
CREATE INDEX cost_snapshots_by_model ON cost_snapshots (model);

CREATE TABLE candidates (
    -- A value that one line gives for an attribute of a thread, such as its title.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    thread_id     INTEGER NOT NULL,
    name          TEXT NOT NULL,   -- see derive/rules/attributes.py
    value         TEXT NOT NULL,
    is_fallback   INTEGER NOT NULL -- 1 if any other candidate comes before it
) STRICT;
CREATE INDEX candidates_by_location ON candidates (generation_id, byte_offset);
CREATE INDEX candidates_by_thread ON candidates (thread_id, generation_id);
CREATE INDEX candidates_by_name ON candidates (thread_id, name);

CREATE TABLE quota_reading_rows (
    -- Each line of the quota file, and each request that a limit refused. The view drops the repeats.
    generation_id   INTEGER NOT NULL,
    byte_offset     INTEGER NOT NULL,
    timestamp       TEXT NOT NULL,
    name            TEXT NOT NULL,
    used_percentage REAL NOT NULL,
    resets_at       TEXT,
    account         TEXT,
    is_refusal      INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX quota_reading_rows_by_reset ON quota_reading_rows (resets_at, name);

CREATE TABLE problem_rows (
    -- Byte ranges and counts that were not understood.
    generation_id INTEGER NOT NULL,
    byte_offset   INTEGER NOT NULL,
    reason        TEXT NOT NULL,
    checksum      INTEGER NOT NULL, -- to recognize the same bytes in a rewritten or moved file
    PRIMARY KEY (generation_id, byte_offset)
) STRICT, WITHOUT ROWID;
CREATE INDEX problem_rows_by_checksum ON problem_rows (checksum, generation_id);
