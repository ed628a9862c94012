-- What was read, and what the user decided. Nothing can make these rows again once the transcripts are deleted.

CREATE TABLE catalog (
    -- Every file that was ever seen, side files included.
    id             INTEGER PRIMARY KEY,  -- in order of discovery
    raw_path       BLOB NOT NULL UNIQUE, -- the real path, in the filesystem's own bytes
    name           BLOB NOT NULL,        -- the path relative to its root
    path           TEXT NOT NULL,        -- raw_path as text
    kind           TEXT NOT NULL,        -- see sources/kinds.py
    source         TEXT,                 -- the label of its root
    session_id     TEXT,                 -- its owner; a shared file can pass to another one than its name says
    agent_id       TEXT,
    generation_id  INTEGER,              -- the current one
    stat_signature TEXT,                 -- its size and times when it was last read to its end
    modified       INTEGER,              -- seconds since the epoch
    missing_since  TEXT,
    error          TEXT,                 -- why the last attempt to read it failed
    mode           INTEGER,              -- its permissions when it was found, if it lies beside projects/
    importing_from BLOB                  -- the other database's path, or empty: see store/archive/partial_imports.py
) STRICT;
CREATE INDEX catalog_by_session ON catalog (session_id);
CREATE INDEX catalog_passed_on ON catalog (name)
    WHERE kind IN ('tool_output', 'image', 'upload') AND instr(name, session_id) = 0;
CREATE INDEX catalog_importing ON catalog (importing_from) WHERE importing_from IS NOT NULL;
CREATE INDEX catalog_unknown ON catalog (name) WHERE kind = 'unknown';

CREATE TABLE generations (
    -- A file between two rewrites. A new generation begins when bytes that were already read have changed.
    id             INTEGER PRIMARY KEY,
    file_id        INTEGER NOT NULL,
    start          INTEGER NOT NULL DEFAULT 0, -- the bytes before this are those of the previous generation
    size           INTEGER NOT NULL DEFAULT 0, -- archived up to here
    head           INTEGER NOT NULL DEFAULT 0, -- CRC-32 of the first 4 KiB
    tail           INTEGER NOT NULL DEFAULT 0, -- CRC-32 of the 4 KiB before size
    byte_offset    INTEGER NOT NULL DEFAULT 0, -- parsed up to here
    skipping       INTEGER NOT NULL DEFAULT 0, -- 1 if that is inside a line that is over the limit
    still_open     BLOB,                       -- the braces and the quote that are open in a long unfinished line
    -- The parser settings that made its rows. The defaults are those of format 1.
    parser_version INTEGER NOT NULL DEFAULT 1,
    line_limit     INTEGER NOT NULL DEFAULT 67108864,
    is_thin        INTEGER NOT NULL DEFAULT 0,
    stale_from     INTEGER,                    -- the lines from this offset on have to be parsed again
    stale_skipping INTEGER NOT NULL DEFAULT 0, -- like skipping, for that offset
    damaged_at     INTEGER,                    -- where its archived bytes were found to be damaged
    last_modified  INTEGER                     -- the catalog's `modified` when the next generation began
) STRICT;
CREATE INDEX generations_by_file ON generations (file_id);
CREATE INDEX generations_stale ON generations (id) WHERE stale_from IS NOT NULL;

CREATE TABLE chunks (
    -- A generation's own bytes, from its start to its size, without gaps.
    id            INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    start         INTEGER NOT NULL,
    size          INTEGER NOT NULL,
    digest        BLOB NOT NULL, -- SHA-256 of the plain bytes
    data          BLOB NOT NULL, -- one zstd frame; empty if a chunk with the same digest has it
    UNIQUE (generation_id, start)
) STRICT;
CREATE INDEX chunks_by_digest ON chunks (digest, length(data) > 0);

CREATE TABLE checkouts (
    -- What `.git` said about a session's folders: see sources/checkouts.py.
    session_id TEXT NOT NULL,
    folder     TEXT NOT NULL,
    top        TEXT NOT NULL,    -- of the worktree that the folder lies in
    main       TEXT NOT NULL,    -- the main worktree
    repository TEXT,             -- host/owner/name
    git_id     TEXT,             -- it stays the same when the repository is moved on its disk
    can_name   INTEGER NOT NULL, -- 1 if the main worktree is on this machine, and is not excluded
    PRIMARY KEY (session_id, folder)
) STRICT, WITHOUT ROWID;
CREATE INDEX checkouts_by_git_id ON checkouts (git_id, repository);

CREATE TABLE excluded_checkouts (
    -- The same for each path in an exclusion, so that it still holds when that is moved. One row for each remote.
    folder     TEXT NOT NULL,
    top        TEXT NOT NULL,
    main       TEXT NOT NULL,
    repository TEXT,
    git_id     TEXT,
    can_name   INTEGER NOT NULL
) STRICT;

CREATE TABLE kept_out (
    -- The sessions and folders that only `.git` has tied to an exclusion. They stay out when that is gone.
    digest  BLOB PRIMARY KEY, -- SHA-256 of the session's id, or of the folder
    pattern TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE forgotten (
    -- What `tailer forget` erased by name. It stays out until `--undo`.
    identifier   TEXT PRIMARY KEY,           -- a session id, or a file name that holds none
    purged       INTEGER NOT NULL DEFAULT 0, -- 1 once no free page or WAL frame has a copy
    forgotten_ns INTEGER,                    -- since the epoch
    is_shared    INTEGER NOT NULL DEFAULT 0  -- 1 if it applies to every machine; before format 4, nobody agreed to that
) STRICT;

CREATE TABLE let_in (
    -- What `tailer forget --undo` let in again. Between machines, the later of the two decisions counts.
    identifier TEXT PRIMARY KEY,
    let_in_ns  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE pruned (
    -- The files that `tailer forget --older-than` erased. If a transcript changes, its session is read again.
    name       BLOB NOT NULL,
    size       INTEGER NOT NULL,
    modified   INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    cwd        TEXT,                       -- the session's, so that `forget --project` still finds it
    first_cwd  TEXT,                       -- if it has moved
    purged     INTEGER NOT NULL DEFAULT 0, -- 1 once its space is returned
    PRIMARY KEY (name, size, modified)
) STRICT, WITHOUT ROWID;
CREATE INDEX pruned_by_session ON pruned (session_id);
CREATE INDEX pruned_to_purge ON pruned (purged) WHERE NOT purged;

CREATE TABLE pruned_usage (
    -- The rows that `push` sends for the pruned sessions, so that the team's history stays. Filled only after a push.
    hour       INTEGER NOT NULL, -- since the epoch
    session_id TEXT NOT NULL,
    cwd        TEXT,             -- the session's, so that `exclude` and `forget --project` still find it
    first_cwd  TEXT,             -- if it has moved
    lines      BLOB NOT NULL,    -- see team/items.py
    PRIMARY KEY (hour, session_id)
) STRICT;
CREATE INDEX pruned_usage_by_session ON pruned_usage (session_id);

CREATE TABLE redactions (
    -- Enough to recognize each string that `tailer redact` removed: see sources/masking.py.
    id     INTEGER PRIMARY KEY,       -- in the order in which they apply
    length INTEGER NOT NULL,
    hint   BLOB NOT NULL,             -- two or three bytes from its middle
    salt   BLOB NOT NULL,
    digest BLOB NOT NULL,             -- BLAKE2b
    purged INTEGER NOT NULL DEFAULT 0 -- 1 once no row, index, free page or WAL frame has a copy
) STRICT;

CREATE TABLE declined_redactions (
    -- Another database's redactions that do not apply here. The files imported from it still have their masks.
    length INTEGER NOT NULL,
    hint   BLOB NOT NULL,
    PRIMARY KEY (length, hint)
) STRICT, WITHOUT ROWID;

CREATE TABLE remembered_settings (
    -- The settings of the last config, for a writer that has none: see config/remembered.py.
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;

-- The tables below hold the writer's state. If they are lost, the next writer fills them again.

CREATE TABLE backup_files (
    -- The files in the backup folder, as they were when they were last judged.
    path        BLOB PRIMARY KEY, -- relative to that folder
    packed_size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    size        INTEGER NOT NULL, -- this and the next three are from its label
    origin      BLOB,
    session_id  TEXT,
    source      TEXT,
    redactions  INTEGER NOT NULL, -- how many it was masked with
    left_out_by TEXT,             -- a digest of the rules that kept it out; NULL if the archive has all its bytes
    problem     TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE backup_overlaps (
    -- A generation and a file in the backup folder that begin with the same bytes, up to the end of the shorter one.
    generation_id INTEGER NOT NULL,
    path          BLOB NOT NULL,
    size          INTEGER NOT NULL, -- the generation may have grown since
    PRIMARY KEY (generation_id, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX backup_overlaps_by_path ON backup_overlaps (path);

CREATE TABLE roots (
    -- Where the last `run` or `sync` looked, for `tailer status`.
    raw_path BLOB PRIMARY KEY
) STRICT;

CREATE TABLE backfill_progress (
    -- How far the backfill has come. It has one row while files wait to be read, and otherwise none.
    files_left     INTEGER NOT NULL,
    complete_since TEXT NOT NULL -- none of those files was written after this
) STRICT;

CREATE TABLE scan_errors (
    -- What the last rescan could not look at, such as a closed folder or a FIFO.
    path   TEXT PRIMARY KEY,
    reason TEXT NOT NULL
) STRICT;

CREATE TABLE prices (
    -- The list prices that ship with tailer, those from the config, and the learned ones.
    id             INTEGER PRIMARY KEY,
    model          TEXT NOT NULL,    -- without date, region or provider
    input          REAL NOT NULL,    -- this and the next four: dollars per million tokens
    output         REAL NOT NULL,
    cache_write_5m REAL NOT NULL,
    cache_write_1h REAL NOT NULL,
    cache_read     REAL NOT NULL,
    web_search     REAL NOT NULL,    -- dollars per thousand searches
    speed          TEXT NOT NULL,
    since          TEXT,             -- the first UTC day on which it applies
    until          TEXT,             -- the first day on which it no longer applies
    above_tokens   INTEGER NOT NULL, -- it applies to requests with more context than this
    origin         TEXT NOT NULL DEFAULT 'shipped', -- or config, or learned
    hours          TEXT DEFAULT NULL, -- the UTC hours in which it overrides the all-day price, such as '00:30-16:30'
    weekdays_only  INTEGER NOT NULL DEFAULT 0 -- 1 if those hours are only from Monday to Friday
) STRICT;
CREATE INDEX prices_by_model ON prices (model, speed);

CREATE TABLE project_folders (
    -- `[projects]` from the config.
    id      INTEGER PRIMARY KEY, -- if two match, the first counts
    pattern TEXT NOT NULL,
    project TEXT NOT NULL
) STRICT;

CREATE TABLE counters (
    -- node: the last id that was given out, so that none is used twice.
    -- thinned: about how many bytes thinning has freed since the last vacuum.
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT;

CREATE TABLE push_tokens (
    -- Each token that `push` has sent to a team database, and the client id under which it sent the token.
    token     TEXT PRIMARY KEY,
    client_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX push_tokens_by_client ON push_tokens (client_id);
