"""Refresh `route_times`, and the `credential` of each request: that of the last route before it.

Only a session's main file has routes. So a request from any other file is placed among them by its time.
"""

import sqlite3

# For a row `u` that has a location in a main thread.
CREDENTIAL_AT_LOCATION = """(
    SELECT credential FROM routes
    WHERE thread_id = u.thread_id AND (generation_id, byte_offset) < (+u.generation_id, +u.byte_offset)
    ORDER BY generation_id DESC, byte_offset DESC LIMIT 1)"""
_CREDENTIAL_AT_TIME = """(
    SELECT credential FROM threads AS main CROSS JOIN route_times AS route ON route.thread_id = main.id
    WHERE main.session_id = t.session_id AND main.agent_id IS NULL AND route.timestamp <= u.timestamp
    ORDER BY route.timestamp DESC, route.generation_id DESC, route.byte_offset DESC LIMIT 1)"""
_BEFORE_ROUTE = "generation_id = route.generation_id AND byte_offset < route.byte_offset"
# That of the line before it. One that precedes every request holds from the start. A mirror's repeat has no time.
_TIME_OF_ROUTE = f"""iif(
    EXISTS (SELECT 1 FROM usage_observations WHERE {_BEFORE_ROUTE}),
    (SELECT timestamp FROM node_rows WHERE {_BEFORE_ROUTE} AND timestamp NOT NULL ORDER BY byte_offset DESC LIMIT 1),
    '')"""

_CLEAR_TIMES = """
    DELETE FROM route_times
    WHERE (generation_id, byte_offset) IN (SELECT generation_id, byte_offset FROM changed_routes)
"""
_ADD_TIMES = f"""
    INSERT OR REPLACE INTO route_times (generation_id, byte_offset, thread_id, timestamp, credential)
    SELECT route.generation_id, route.byte_offset, route.thread_id, {_TIME_OF_ROUTE}, credential
    FROM changed_routes CROSS JOIN routes AS route USING (generation_id, byte_offset)
"""
# A route can arrive after the usage that it describes, since a subagent's file may be read first.
_LOG_LATER_USAGE = f"""
    WITH changed (session_id, since) AS MATERIALIZED (
        SELECT session_id, min(iif(is_old, '', coalesce({_TIME_OF_ROUTE}, '')))
        FROM changed_routes AS route CROSS JOIN threads ON id = thread_id GROUP BY 1)
    INSERT INTO changed_buckets
    SELECT u.thread_id, u.bucket FROM changed CROSS JOIN threads AS t USING (session_id)
    CROSS JOIN requests AS u ON u.thread_id = t.id AND u.timestamp >= since
    UNION
    SELECT u.thread_id, u.bucket FROM changed CROSS JOIN threads AS t USING (session_id)
    CROSS JOIN unlogged_usage_rows AS u ON u.thread_id = t.id AND u.timestamp >= since
"""
_CORRECTIONS = f"""
    SELECT
        iif(t.agent_id IS NULL AND u.generation_id IS NOT NULL, {CREDENTIAL_AT_LOCATION}, {_CREDENTIAL_AT_TIME})
            AS found,
        u.id, u.part
    FROM (SELECT DISTINCT thread_id, bucket FROM changed_buckets) AS changed
    CROSS JOIN threads AS t ON t.id = changed.thread_id
    CROSS JOIN requests AS u ON u.thread_id = changed.thread_id AND u.bucket IS changed.bucket
    WHERE u.credential IS NOT found
"""


def refresh(db: sqlite3.Connection) -> None:
    for statement in _CLEAR_TIMES, _ADD_TIMES, _LOG_LATER_USAGE:
        db.execute(statement)
    db.executemany("UPDATE requests SET credential = ? WHERE id = ? AND part = ?", db.execute(_CORRECTIONS).fetchall())
