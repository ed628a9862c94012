-- The edition that derives a version's rows: the parser, and the settings that shape them.
ALTER TABLE versions ADD COLUMN parser_version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE versions ADD COLUMN line_limit INTEGER NOT NULL DEFAULT 67108864;
ALTER TABLE versions ADD COLUMN is_thin INTEGER NOT NULL DEFAULT 0;
-- The rows from this offset on are still to be derived again. NULL if none are.
ALTER TABLE versions ADD COLUMN stale_from INTEGER;
-- 1 if that offset is inside a line that is over the limit.
ALTER TABLE versions ADD COLUMN stale_skipping INTEGER NOT NULL DEFAULT 0;
-- If its last line is long and unfinished: the braces and the quote that are open at its end.
ALTER TABLE versions ADD COLUMN still_open BLOB;
-- Where its archived bytes were found to be damaged.
ALTER TABLE versions ADD COLUMN damaged_at INTEGER;
CREATE INDEX versions_stale ON versions (id) WHERE stale_from IS NOT NULL;

-- shipped, config or learned. The next writer sets it.
ALTER TABLE prices ADD COLUMN origin TEXT NOT NULL DEFAULT 'shipped';

CREATE INDEX catalog_unknown ON catalog (name) WHERE kind = 'unknown';
CREATE INDEX catalog_unread ON catalog (id) WHERE missing_since IS NULL AND error IS NULL AND stamp IS NULL;

CREATE TABLE redactions (
    -- Enough to know again each string that `tailer redact` removed: see transcript/masking.py.
    id       INTEGER PRIMARY KEY,       -- in the order in which they apply
    length   INTEGER NOT NULL,
    hint     BLOB NOT NULL,             -- two or three bytes from its middle
    salt     BLOB NOT NULL,
    digest   BLOB NOT NULL,             -- BLAKE2b
    scrubbed INTEGER NOT NULL DEFAULT 0 -- 1 once no row, index, free page or WAL frame has a copy
) STRICT;

CREATE TABLE project_folders (
    -- `[projects]` from the config. Set at each start.
    id      INTEGER PRIMARY KEY, -- of two that match, the first counts
    pattern TEXT NOT NULL,
    project TEXT NOT NULL
) STRICT;

CREATE TABLE counters (
    -- node: the last id given out, so that none is used twice.
    -- thinned: about how many bytes thinning has freed since the file was last written anew.
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT;
INSERT INTO counters SELECT 'node', coalesce(max(id), 0) FROM records;
INSERT INTO counters VALUES ('thinned', 0);

CREATE TABLE push_tokens (
    -- Each token that `push` has sent to a team store, and the id under which it sent it.
    token TEXT PRIMARY KEY,
    store TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX push_tokens_by_store ON push_tokens (store);
