CREATE VIEW sessions AS SELECT
    -- One row per session.
    session_id,
    source,          -- the label of the root where it was first found
    project,         -- what `[projects]` names, else its repository's main worktree, else cwd
    cwd,             -- where it was last moved to, else the main thread's first, else a subagent's
    git_branch,      -- the main thread's first, else a subagent's
    coalesce(custom_title, ai_title, substr(coalesce(
        first_prompt,
        first_message,
        (SELECT command FROM working_turns WHERE thread_id = s.thread_id AND command != '/clear'
         ORDER BY generation_id, byte_offset LIMIT 1),
        first_command), 1, 80)) AS title,
    custom_title,    -- the last one
    ai_title,        -- the last one, else the summary of its latest leaf
    first_prompt,
    started_at,      -- the earliest timestamp, subagents included
    ended_at,        -- the latest
    forked_from,     -- the session that its copied history names
    missing_since,   -- NULL while its main transcript is on disk anywhere
    (SELECT continued_from FROM chain_members AS m WHERE m.session_id = s.session_id)
        AS continued_from, -- the session whose accepted plan, or `continued-in` record, began this one
    coalesce((SELECT chain_id FROM chain_members AS m WHERE m.session_id = s.session_id), session_id)
        AS chain_id, -- the first session of those that forks and continued_from join
    CASE WHEN first_command = '/clear' AND first_message IS NULL
        AND NOT EXISTS (SELECT 1 FROM turn_starts WHERE thread_id = s.thread_id AND coalesce(command, '') != '/clear')
        AND NOT EXISTS (SELECT 1 FROM requests WHERE thread_id = s.thread_id)
    THEN 1 ELSE 0 END AS holds_only_clear, -- 1 if nothing was typed after the `/clear` that began it
    (SELECT repository FROM places WHERE thread_id = s.thread_id) AS repository -- its git remote, as host/owner/name
FROM (
    SELECT
        t.id AS thread_id,
        t.session_id,
        (SELECT f.source FROM generations AS g JOIN catalog AS f ON f.id = g.file_id
         WHERE g.id = CAST(seen.value AS INTEGER)) AS source,
        project.value AS project,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'cwd') AS cwd,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'git_branch') AS git_branch,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'custom_title') AS custom_title,
        coalesce(
            (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'ai_title'),
            (SELECT (SELECT text FROM searchable WHERE id = summary.id) FROM summary_leaves AS link
             JOIN node_rows AS leaf ON leaf.id = link.leaf_id JOIN node_rows AS summary ON summary.id = link.node_id
             WHERE link.thread_id = t.id AND leaf.is_sidechain IS NOT TRUE
             ORDER BY leaf.generation_id DESC, leaf.byte_offset DESC, summary.generation_id DESC, summary.byte_offset DESC
             LIMIT 1)
        ) AS ai_title,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'first_message') AS first_message,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'first_prompt') AS first_prompt,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'first_command') AS first_command,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'forked_from') AS forked_from,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'started_at') AS started_at,
        (SELECT value FROM attributes WHERE thread_id = t.id AND name = 'ended_at') AS ended_at,
        (SELECT CASE WHEN count(f.missing_since) = count(f.id) THEN max(f.missing_since) END FROM catalog AS f
         WHERE f.session_id = t.session_id AND f.agent_id IS NULL AND f.kind = 'transcript'
            AND f.path NOT LIKE '%.orphaned-%') AS missing_since
    FROM threads AS t JOIN attributes AS seen ON seen.thread_id = t.id AND seen.name = 'generation_id'
    LEFT JOIN attributes AS project ON project.thread_id = t.id AND project.name = 'project' -- a filter can use its index
    WHERE t.session_id IS NOT NULL AND t.agent_id IS NULL
) AS s;

CREATE VIEW pull_requests AS SELECT
    -- One row per pull request and session that Claude Code linked with it.
    session_id,
    repository,
    number,
    url,
    timestamp -- of its first mention in the session
FROM (
    SELECT
        t.session_id, p.repository, p.number, p.url, p.timestamp,
        row_number() OVER (
            PARTITION BY t.session_id, p.repository, p.number,
                CASE WHEN p.repository IS NULL OR p.number IS NULL THEN p.url END
            ORDER BY p.timestamp NULLS LAST, p.generation_id, p.byte_offset
        ) AS mention
    FROM pull_request_rows AS p JOIN threads AS t ON t.id = p.thread_id
)
WHERE mention = 1;

CREATE VIEW subagents AS SELECT
    -- One row per subagent that left a node or a request.
    t.session_id,
    t.agent_id,
    coalesce(c.tool_use_id, link.value) AS tool_use_id, -- the call that started it, where anything says so
    coalesce((SELECT value FROM attributes WHERE thread_id = t.id AND name = 'agent_type'), c.subject) AS agent_type,
    coalesce((SELECT value FROM attributes WHERE thread_id = t.id AND name = 'description'), c.description) AS description,
    (SELECT count(*) FROM requests WHERE thread_id = t.id) AS requests,
    (SELECT count(*) - count(cost_usd) FROM requests WHERE thread_id = t.id) AS unpriced_requests,
    (SELECT CASE count(*) WHEN 0 THEN CAST(0 AS DOUBLE) ELSE sum(cost_usd) END
     FROM requests WHERE thread_id = t.id) AS cost_usd,
    coalesce((SELECT value FROM attributes WHERE thread_id = t.id AND name = 'parent_agent_id'),
        (SELECT agent_id FROM threads WHERE id = c.thread_id)) AS parent_agent_id -- NULL if the main thread started it
FROM threads AS t
LEFT JOIN attributes AS link ON link.thread_id = t.id AND link.name = 'tool_use_id'
LEFT JOIN subagent_links AS started ON started.thread_id = t.id
LEFT JOIN tool_blocks AS c ON c.id = started.call_id
WHERE t.agent_id != 'model-calls' -- those are the client's own calls
    AND (EXISTS (SELECT 1 FROM node_rows WHERE thread_id = t.id)
        OR EXISTS (SELECT 1 FROM requests WHERE thread_id = t.id));

CREATE VIEW active_moments AS SELECT
    -- Internal: each message, call and result, and whether a pause of over 15 minutes comes before or after it.
    t.session_id,
    r.timestamp,
    -- In milliseconds: a day has 86400e3, and 15 minutes have 900e3.
    coalesce(round(86400e3 * (julianday(r.timestamp) - julianday(lag(r.timestamp) OVER w))) > 900e3, 1) AS begins,
    coalesce(round(86400e3 * (julianday(lead(r.timestamp) OVER w) - julianday(r.timestamp))) > 900e3, 1) AS ends
FROM threads AS t JOIN node_rows AS r ON r.thread_id = t.id
WHERE r.kind IN ('prompt', 'command', 'command_output', 'shell_input', 'shell_output', 'interrupt', 'delegation',
        'reply', 'thinking', 'advice', 'tool_call', 'tool_result')
    AND r.timestamp IS NOT NULL AND NOT EXISTS (SELECT 1 FROM copies WHERE node_id = r.id)
WINDOW w AS (PARTITION BY t.session_id ORDER BY r.timestamp);

CREATE VIEW activity AS SELECT
    -- One row per stretch of a session with no pause of over 15 minutes. Those of different sessions can overlap.
    session_id,
    (SELECT value FROM threads AS t JOIN attributes ON thread_id = t.id AND name = 'project'
     WHERE t.session_id = edge.session_id AND t.agent_id IS NULL) AS project,
    started_at,
    ended_at
FROM (
    SELECT
        session_id, CAST(begins AS BIGINT) AS begins, timestamp AS started_at,
        lead(timestamp) OVER (PARTITION BY session_id ORDER BY timestamp, ends) AS ended_at
    FROM active_moments WHERE begins != ends
) AS edge
WHERE begins = 1 AND ended_at > started_at;
