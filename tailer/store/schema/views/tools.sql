CREATE VIEW tool_calls AS SELECT
    -- One row per tool call, however often forks replay it.
    c.tool_use_id,
    t.session_id,          -- of forks, the one that made it, else the one discovered first
    t.agent_id,
    c.caller AS uuid,      -- the node that made the call
    c.name,
    c.body AS input,       -- JSON; NULL, like result, once `tool_text_days` has left it to the archive
    CASE WHEN result.is_thinned = 0 THEN coalesce(result.body, (SELECT text FROM searchable WHERE id = answered.id), '')
        END AS result,
    result.is_error,       -- NULL, like result, until there is one
    asked.timestamp AS started_at,
    answered.timestamp AS ended_at,
    result.time_ms - c.time_ms AS duration_ms, -- includes any wait for permission
    result.outcome,        -- ok, error, denied or cancelled
    result.was_asked,      -- 1 if a person was asked to allow it, 0 if a rule decided, NULL if the client does not say
    c.subject              -- its file, its command's first words, its host, its skill or its type of subagent
FROM tool_blocks AS c
JOIN call_links AS link ON link.call_id = c.id
JOIN threads AS t ON t.id = c.thread_id
LEFT JOIN node_rows AS asked ON asked.generation_id = c.generation_id AND asked.byte_offset = c.byte_offset
LEFT JOIN tool_blocks AS result ON result.id = link.result_id
LEFT JOIN node_rows AS answered ON answered.generation_id = result.generation_id AND answered.byte_offset = result.byte_offset
WHERE link.is_counted = 1 AND c.caller IS NOT NULL;

CREATE VIEW edited_files AS SELECT
    -- Internal: each file that a counted call edits. Only a shell command can edit several.
    c.subject AS file_path, link.call_id, link.result_id, 0 AS is_by_shell, result.lines_added, result.lines_removed
FROM tool_blocks AS c CROSS JOIN call_links AS link
LEFT JOIN tool_blocks AS result ON result.id = link.result_id
WHERE link.call_id = c.id AND link.is_counted = 1 AND c.name IN ('Edit', 'MultiEdit', 'Write', 'NotebookEdit')
UNION ALL
SELECT e.file_path, link.call_id, link.result_id, 1, e.lines_added, e.lines_removed
FROM shell_edits AS e CROSS JOIN tool_blocks AS result CROSS JOIN tool_blocks AS c CROSS JOIN call_links AS link
WHERE result.generation_id = e.generation_id AND result.byte_offset = e.byte_offset
    AND c.tool_use_id = e.tool_use_id AND c.caller IS NOT NULL
    AND link.call_id = c.id AND link.result_id = result.id AND link.is_counted = 1;

CREATE VIEW file_edits AS SELECT
    -- One row per Edit, MultiEdit, Write or NotebookEdit call, and per file that a shell command is known to have changed.
    e.file_path,
    t.session_id,
    t.agent_id,
    c.tool_use_id,
    c.name,
    result.is_error,
    asked.timestamp AS started_at,
    e.lines_added,         -- by the result's patch, or all of a new file; NULL if it has neither
    e.lines_removed
FROM edited_files AS e
JOIN tool_blocks AS c ON c.id = e.call_id
JOIN threads AS t ON t.id = c.thread_id
LEFT JOIN node_rows AS asked ON asked.generation_id = c.generation_id AND asked.byte_offset = c.byte_offset
LEFT JOIN tool_blocks AS result ON result.id = e.result_id;

CREATE VIEW commits AS SELECT
    -- One row per commit that a tool call made.
    sha,       -- as short as git printed it
    branch,    -- NULL on a detached HEAD, or if git did not print it
    subject,   -- NULL if git did not print it
    session_id,
    timestamp, -- of the call's result
    agent_id,
    tool_use_id
FROM (
    SELECT
        m.sha, m.branch, m.subject, t.session_id, answered.timestamp, t.agent_id, m.tool_use_id,
        row_number() OVER (
            PARTITION BY m.sha, m.branch, m.subject ORDER BY answered.timestamp, m.generation_id, m.byte_offset, m.id
        ) AS copy_number,
        -- A log can show a commit again with a longer hash, or without its branch.
        m.log_position IS NOT NULL AND 1 < row_number() OVER (
            PARTITION BY substr(m.sha, 1, 7), m.subject
            ORDER BY m.log_position IS NOT NULL, answered.timestamp, m.generation_id, m.byte_offset, m.id
        ) AS is_shown_again
    FROM commit_rows AS m CROSS JOIN tool_blocks AS c CROSS JOIN call_links AS link -- in this order: commits are few
    JOIN tool_blocks AS result
        ON result.id = link.result_id AND m.generation_id = result.generation_id AND m.byte_offset = result.byte_offset
    JOIN node_rows AS answered ON answered.generation_id = m.generation_id AND answered.byte_offset = m.byte_offset
    JOIN threads AS t ON t.id = c.thread_id
    WHERE c.tool_use_id = m.tool_use_id AND c.caller IS NOT NULL AND link.call_id = c.id AND link.is_counted = 1 AND (
        m.is_certain = 1
        OR (m.log_position IS NULL AND c.may_commit = 1)
        -- A command that gave n subjects can have made only the top n entries of a log.
        OR (m.subject IN (SELECT subject FROM commit_subjects AS given
                WHERE given.generation_id = c.generation_id AND given.byte_offset = c.byte_offset
                    AND given.tool_use_id = c.tool_use_id
                    AND given.status_runs >= m.clean_reports) -- any further report is from a commit that failed
            AND m.log_position <= (SELECT count(*) FROM commit_subjects AS given
                WHERE given.generation_id = c.generation_id AND given.byte_offset = c.byte_offset
                    AND given.tool_use_id = c.tool_use_id)))
)
WHERE copy_number = 1 AND NOT is_shown_again;

CREATE VIEW hook_runs AS SELECT
    -- One row per run of a hook that left a report, however often forks replay it.
    t.session_id,
    h.timestamp,
    h.event,
    h.command,
    h.duration_ms,
    h.exit_code, -- NULL if only a summary reports it
    t.agent_id
FROM (
    SELECT
        run.*,
        -- A stop's hooks are reported one by one, and again in its summary.
        row_number() OVER (
            PARTITION BY identity, occurrence, command
            ORDER BY exit_code IS NULL, duration_ms IS NULL, run.generation_id, run.byte_offset
        ) AS report_number
    FROM hook_run_rows AS run
    JOIN node_rows AS r ON r.generation_id = run.generation_id AND r.byte_offset = run.byte_offset
    WHERE r.id NOT IN (SELECT node_id FROM copies)
) AS h
JOIN threads AS t ON t.id = h.thread_id
WHERE h.report_number = 1;
