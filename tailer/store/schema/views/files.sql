CREATE VIEW files AS SELECT
    -- One row per transcript file.
    f.path,          -- links resolved
    f.source,        -- the label of its root
    f.session_id,
    f.agent_id,      -- NULL for a main thread
    g.byte_offset,   -- parsed up to here
    f.missing_since  -- NULL while it exists
FROM catalog AS f JOIN generations AS g ON g.id = f.generation_id
WHERE f.kind = 'transcript';

CREATE VIEW problems AS SELECT
    -- One row per byte range that was not understood, or file that cannot be read.
    path,
    byte_offset, -- NULL for a whole file
    reason
FROM (
    SELECT
        f.path, d.byte_offset, d.reason, d.generation_id,
        -- The same bytes in a rewritten or moved file are the same problem.
        min(d.generation_id) OVER (PARTITION BY d.checksum, f.session_id, f.agent_id) AS first_generation_id
    FROM problem_rows AS d JOIN generations AS g ON g.id = d.generation_id JOIN catalog AS f ON f.id = g.file_id
)
WHERE generation_id = first_generation_id
UNION ALL
SELECT f.path, g.damaged_at, 'the archive is damaged: `tailer sync --recheck` repairs it if the transcript or the backup folder has those bytes'
FROM generations AS g JOIN catalog AS f ON f.id = g.file_id WHERE g.damaged_at IS NOT NULL
UNION ALL SELECT path, NULL, error FROM catalog WHERE error IS NOT NULL
UNION ALL SELECT path, NULL, reason FROM scan_errors;
