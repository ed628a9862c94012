"""Refresh `tool_sum_rows`: the counted tool calls, added up by tool, thread and bucket.

Calls are indexed by location and not by time. So each row also belongs to one segment of a file, and a change to a call
adds up its segment again, from the call's bucket on.
"""

import sqlite3

from tailer.derive.rules.buckets import BUCKET_MS, START_OF_BUCKET

SEGMENT_BYTES = 2**20

_SEGMENTS = f"""
    SELECT generation_id, byte_offset / {SEGMENT_BYTES} AS segment, min(time_ms) / {BUCKET_MS} AS first_bucket FROM (
        SELECT generation_id, byte_offset, time_ms FROM changed_tool_blocks WHERE is_old AND caller IS NOT NULL
        UNION ALL
        SELECT generation_id, byte_offset, time_ms FROM changed_call_links CROSS JOIN tool_blocks ON id = call_id)
    GROUP BY 1, 2
"""
_CLEAR = f"""
    DELETE FROM tool_sum_rows WHERE rowid IN (
        SELECT sums.rowid FROM ({_SEGMENTS}) CROSS JOIN tool_sum_rows AS sums USING (generation_id, segment)
        WHERE started_at IS NULL OR started_at >= {START_OF_BUCKET.format(bucket="first_bucket")})
"""
# No field has the length of such a wait. Older clients do not say who denied a call, and mostly it was a person.
_WAITED_FOR_A_PERSON = (
    "c.name IN ('AskUserQuestion', 'ExitPlanMode') OR coalesce(result.was_asked, result.outcome = 'denied')"
)
_SUM = f"""
    INSERT INTO tool_sum_rows
    SELECT
        generation_id, segment, thread_id, name, {START_OF_BUCKET.format(bucket="bucket")}, count(*),
        sum(outcome IS 'ok'), sum(outcome IS 'error'), sum(outcome IS 'denied'), sum(outcome IS 'cancelled'),
        count(ms), count(*) FILTER (WHERE ms < 1000), count(*) FILTER (WHERE ms < 10000),
        count(*) FILTER (WHERE ms < 60000), sum(ms), max(ms)
    FROM (
        SELECT
            c.generation_id, segment, c.thread_id, c.name, c.time_ms / {BUCKET_MS} AS bucket, result.outcome,
            iif({_WAITED_FOR_A_PERSON}, NULL, result.time_ms - c.time_ms) AS ms
        FROM ({_SEGMENTS}) AS segments
        CROSS JOIN tool_blocks AS c ON c.generation_id = segments.generation_id
            AND c.byte_offset >= segment * {SEGMENT_BYTES} AND c.byte_offset < (segment + 1) * {SEGMENT_BYTES}
        CROSS JOIN call_links AS link ON link.call_id = c.id
        LEFT JOIN tool_blocks AS result ON result.id = link.result_id
        WHERE link.is_counted AND (c.time_ms IS NULL OR c.time_ms / {BUCKET_MS} >= first_bucket)
    )
    GROUP BY generation_id, segment, thread_id, name, bucket
"""


def refresh(db: sqlite3.Connection) -> None:
    db.execute(_CLEAR)
    db.execute(_SUM)
