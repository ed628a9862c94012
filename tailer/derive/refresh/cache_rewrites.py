"""Refresh `cache_rewrite_rows`: the requests that wrote the cache again because it had expired.

A cache lasts for at least one bucket. So of a thread's requests to one model, only the first in each bucket can be one.
"""

import sqlite3

from tailer.derive.pricing.tally import LONG_CACHE_SECONDS, SHORT_CACHE_SECONDS
from tailer.derive.rules.buckets import START_OF_BUCKET

_CLEAR_CHANGED_BUCKETS = """
    DELETE FROM cache_rewrite_rows WHERE (thread_id, bucket, model) IN (
        SELECT thread_id, bucket, coalesce(model, '') FROM changed_requests)
"""
_TO_THE_SAME_MODEL = "thread_id = {0}.thread_id AND model IS {0}.model AND purpose = 'turn' AND bucket IS NOT NULL"
# The first request in each changed bucket, and the first after that bucket, which may now follow another request.
_FIRST_REQUESTS = f"""
    WITH
    changed AS (
        SELECT thread_id, model, bucket FROM changed_requests
        UNION
        SELECT thread_id, model, bucket + 1 FROM changed_requests
    ),
    firsts AS (
        SELECT DISTINCT (
            SELECT id FROM requests INDEXED BY requests_by_thread
            WHERE {_TO_THE_SAME_MODEL.format("changed")}
                AND timestamp >= {START_OF_BUCKET.format(bucket="changed.bucket")}
            ORDER BY timestamp, context_tokens, message_id LIMIT 1) AS id
        FROM changed
    )
    SELECT
        q.thread_id, q.bucket, coalesce(q.model, ''), q.id,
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


def refresh(db: sqlite3.Connection) -> None:
    db.execute(_CLEAR_CHANGED_BUCKETS)
    for *key, request_id, idle_seconds, was_for_an_hour, rewritten_tokens in db.execute(_FIRST_REQUESTS).fetchall():
        lifetime = LONG_CACHE_SECONDS if was_for_an_hour else SHORT_CACHE_SECONDS
        if idle_seconds and idle_seconds > lifetime and rewritten_tokens > 0:
            row = [*key, request_id, idle_seconds, rewritten_tokens]
            db.execute("INSERT OR REPLACE INTO cache_rewrite_rows VALUES (?, ?, ?, ?, ?, ?)", row)
        else:
            db.execute("DELETE FROM cache_rewrite_rows WHERE thread_id = ? AND bucket = ? AND model = ?", key)
