"""`idle_gaps`: the requests that wrote the cache again, because it had expired since the one before.

A cache lasts for a slot at least. So of a thread's requests to one model, only the first in each slot can follow a gap.
"""

import sqlite3

from tailer.derive.slots import START_OF_SLOT

_CLEAR_CHANGED_SLOTS = """
    DELETE FROM idle_gaps WHERE (thread_id, slot, model) IN (
        SELECT thread_id, slot, coalesce(model, '') FROM changed_requests)
"""
_TO_THE_SAME_MODEL = "thread_id = {0}.thread_id AND model IS {0}.model AND purpose = 'turn' AND slot IS NOT NULL"
# The first request in each slot that changed, and the first after it, whose request before may be another now.
_SETTLE = f"""
    WITH
    slots AS (
        SELECT thread_id, model, slot FROM changed_requests
        UNION
        SELECT thread_id, model, slot + 1 FROM changed_requests
    ),
    firsts AS (
        SELECT DISTINCT (
            SELECT id FROM requests INDEXED BY requests_by_thread
            WHERE {_TO_THE_SAME_MODEL.format("slots")} AND timestamp >= {START_OF_SLOT.format(slot="slots.slot")}
            ORDER BY timestamp, context_tokens, message_id LIMIT 1) AS id
        FROM slots
    )
    SELECT
        q.thread_id, q.slot, coalesce(q.model, ''), q.id,
        CAST(round((q.time_ms - before.time_ms) / 1e3) AS INTEGER),
        before.cache_creation_1h_input_tokens > 0,
        min(q.cache_creation_input_tokens,
            before.cache_creation_input_tokens + before.cache_read_input_tokens - q.cache_read_input_tokens)
    FROM firsts CROSS JOIN requests AS q ON q.id = firsts.id AND q.part = 0
    LEFT JOIN requests AS before ON before.part = 0 AND before.id = (
        SELECT id FROM requests INDEXED BY requests_by_thread
        WHERE {_TO_THE_SAME_MODEL.format("q")} AND timestamp < q.timestamp
        ORDER BY timestamp DESC, context_tokens DESC, message_id DESC LIMIT 1)
"""
_SECONDS_CACHED, _SECONDS_CACHED_FOR_AN_HOUR = 300, 3600


def settle(db: sqlite3.Connection) -> None:
    db.execute(_CLEAR_CHANGED_SLOTS)
    for *slot, request_id, idle_seconds, was_for_an_hour, rewritten_tokens in db.execute(_SETTLE).fetchall():
        lifetime = _SECONDS_CACHED_FOR_AN_HOUR if was_for_an_hour else _SECONDS_CACHED
        if idle_seconds and idle_seconds > lifetime and rewritten_tokens > 0:
            gap = [*slot, request_id, idle_seconds, rewritten_tokens]
            db.execute("INSERT OR REPLACE INTO idle_gaps VALUES (?, ?, ?, ?, ?, ?)", gap)
        else:
            db.execute("DELETE FROM idle_gaps WHERE thread_id = ? AND slot = ? AND model = ?", slot)
