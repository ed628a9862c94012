-- Format 1's views and the tables that change shape make way. Views now come from derive/views/.

DROP VIEW files;
DROP VIEW sessions;
DROP VIEW nodes;
DROP VIEW conversation;
DROP VIEW token_usage;
DROP VIEW daily_usage;
DROP VIEW session_usage;
DROP VIEW cache_rewrites;
DROP VIEW compact_boundaries;
DROP VIEW call_copies;
DROP VIEW tool_calls;
DROP VIEW file_edits;
DROP VIEW api_errors;
DROP VIEW subagents;
DROP VIEW problems;
DROP VIEW searchable;

DROP INDEX tool_blocks_in_order;
DROP INDEX tool_blocks_by_call;
DROP INDEX boundaries_by_parent;
DROP INDEX errors_by_identity;
DROP INDEX damage_by_checksum;
DROP INDEX requests_by_thread;
DROP INDEX requests_by_time;
DROP TABLE request_keys;

PRAGMA legacy_alter_table = ON; -- Otherwise a view of the user's own, over one of those above, stops a renaming.
ALTER TABLE tool_blocks RENAME TO old_tool_blocks;
ALTER TABLE boundaries RENAME TO old_boundaries;
ALTER TABLE errors RENAME TO old_errors;
ALTER TABLE facts RENAME TO old_facts;
ALTER TABLE requests RENAME TO old_requests;
PRAGMA legacy_alter_table = OFF;
