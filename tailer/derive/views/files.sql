CREATE VIEW files AS SELECT
    -- One row per transcript file.
    f.path,          -- links resolved
    f.source,        -- the label of its root
    f.session_id,
    f.agent_id,      -- NULL for a main thread
    v.byte_offset,   -- parsed up to here
    f.missing_since  -- NULL while it exists
FROM catalog AS f JOIN versions AS v ON v.id = f.version_id
WHERE f.kind = 'transcript';

CREATE VIEW problems AS SELECT
    -- One row per stretch of bytes that was not understood, or file that cannot be read.
    path,
    byte_offset, -- NULL for a whole file
    reason
FROM (
    SELECT
        f.path, d.byte_offset, d.reason, d.version_id,
        -- The same bytes in a rewritten or moved file are the same problem.
        min(d.version_id) OVER (PARTITION BY d.checksum, f.session_id, f.agent_id) AS first_version_id
    FROM damage AS d JOIN versions AS v ON v.id = d.version_id JOIN catalog AS f ON f.id = v.file_id
)
WHERE version_id = first_version_id
UNION ALL
SELECT f.path, v.damaged_at, 'the archive is damaged: `tailer sync --recheck` mends it if the file still has those bytes'
FROM versions AS v JOIN catalog AS f ON f.id = v.file_id WHERE v.damaged_at IS NOT NULL
UNION ALL SELECT path, NULL, error FROM catalog WHERE error IS NOT NULL
UNION ALL SELECT path, NULL, reason FROM obstacles;
