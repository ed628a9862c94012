-- What was read. Nothing here can be made again once Claude Code has deleted the transcripts.

CREATE TABLE catalog (
    -- Every file ever seen, side files included.
    id            INTEGER PRIMARY KEY, -- in order of discovery
    raw_path      BLOB NOT NULL UNIQUE, -- the real path, in the filesystem's own bytes
    name          BLOB NOT NULL,       -- the path below its root
    path          TEXT NOT NULL,       -- raw_path as text
    kind          TEXT NOT NULL,       -- transcript, sidecar or tool_output
    source        TEXT,                -- the root's label
    session_id    TEXT,
    agent_id      TEXT,
    version_id    INTEGER,             -- the current one
    stamp         TEXT,                -- size and times when last read to its end
    modified      INTEGER,             -- seconds since the epoch
    missing_since TEXT,
    error         TEXT                 -- why the last attempt to read it failed
) STRICT;
CREATE INDEX catalog_by_session ON catalog (session_id);

CREATE TABLE versions (
    -- A file gets a new version whenever bytes that were already read turn out to have changed.
    id          INTEGER PRIMARY KEY,
    file_id     INTEGER NOT NULL,
    start       INTEGER NOT NULL DEFAULT 0, -- the bytes before this are those of the previous version
    size        INTEGER NOT NULL DEFAULT 0, -- archived up to here
    head        INTEGER NOT NULL DEFAULT 0, -- CRC-32 of the first 4 KiB
    tail        INTEGER NOT NULL DEFAULT 0, -- CRC-32 of the 4 KiB before size
    byte_offset INTEGER NOT NULL DEFAULT 0, -- parsed up to here
    skipping    INTEGER NOT NULL DEFAULT 0  -- 1 inside a line that is over the limit
) STRICT;
CREATE INDEX versions_by_file ON versions (file_id);

CREATE TABLE chunks (
    -- A version's own bytes, from its start to its size, without gaps.
    id         INTEGER PRIMARY KEY,
    version_id INTEGER NOT NULL,
    start      INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    digest     BLOB NOT NULL, -- SHA-256 of the plain bytes
    data       BLOB NOT NULL, -- one zstd frame
    UNIQUE (version_id, start)
) STRICT;

CREATE TABLE forgotten (
    -- What `tailer forget` erased, so that it is never read again.
    mark     TEXT PRIMARY KEY,          -- a session id, or a file name that holds none
    scrubbed INTEGER NOT NULL DEFAULT 0 -- 1 once no free page or WAL frame has a copy
) STRICT;

CREATE TABLE roots (
    -- Where the last `run` or `sync` looked, for `tailer status`.
    raw_path BLOB PRIMARY KEY
) STRICT;

CREATE TABLE obstacles (
    -- What the last sweep could not look at, such as a closed folder or a FIFO.
    path   TEXT PRIMARY KEY,
    reason TEXT NOT NULL
) STRICT;

CREATE TABLE prices (
    -- The list prices that ship with tailer, and those from the config. Set at each start.
    id             INTEGER PRIMARY KEY,
    model          TEXT NOT NULL,    -- without date, region or provider
    input          REAL NOT NULL,    -- this and the next four: dollars per million tokens
    output         REAL NOT NULL,
    cache_write_5m REAL NOT NULL,
    cache_write_1h REAL NOT NULL,
    cache_read     REAL NOT NULL,
    web_search     REAL NOT NULL,    -- dollars per thousand searches
    speed          TEXT NOT NULL,
    since          TEXT,             -- the first UTC day that it applies
    until          TEXT,             -- the first that it does not
    above_tokens   INTEGER NOT NULL  -- it applies to requests with more context than this
) STRICT;
