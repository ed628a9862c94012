"""`slot_calls`: the counted tool calls, added up by tool, thread and slot.

Calls are indexed by place and not by time. So each row is also of one span of a file, and a span is summed again whole.
"""

import sqlite3

from tailer.derive.slots import SLOT_MS, START_OF_SLOT

SPAN_BYTES = 2**20

_SPANS = f"""
    SELECT version_id, byte_offset / {SPAN_BYTES} AS span FROM changed_tool_blocks WHERE is_old AND caller IS NOT NULL
    UNION
    SELECT version_id, byte_offset / {SPAN_BYTES} FROM changed_links CROSS JOIN tool_blocks ON id = call_id
"""
_CLEAR = f"DELETE FROM slot_calls WHERE (version_id, span) IN (SELECT version_id, span FROM ({_SPANS}))"
_SUM = f"""
    INSERT INTO slot_calls
    SELECT
        version_id, span, thread_id, name, {START_OF_SLOT.format(slot="slot")}, count(*),
        sum(outcome IS 'ok'), sum(outcome IS 'error'), sum(outcome IS 'denied'), sum(outcome IS 'cancelled'),
        count(ms), count(*) FILTER (WHERE ms < 1000), count(*) FILTER (WHERE ms < 10000),
        count(*) FILTER (WHERE ms < 60000), sum(ms), max(ms)
    FROM (
        SELECT
            c.version_id, span, c.thread_id, c.name, c.time_ms / {SLOT_MS} AS slot, result.outcome,
            result.time_ms - c.time_ms AS ms
        FROM ({_SPANS}) AS spans
        CROSS JOIN tool_blocks AS c ON c.version_id = spans.version_id
            AND c.byte_offset >= span * {SPAN_BYTES} AND c.byte_offset < (span + 1) * {SPAN_BYTES}
        CROSS JOIN call_links AS link ON link.call_id = c.id
        LEFT JOIN tool_blocks AS result ON result.id = link.result_id
        WHERE link.is_counted
    )
    GROUP BY version_id, span, thread_id, name, slot
"""


def settle(db: sqlite3.Connection) -> None:
    db.execute(_CLEAR)
    db.execute(_SUM)
