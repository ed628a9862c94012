"""Refresh `usage_sum_rows`: the requests and the unlogged usage of each thread, added up for each bucket."""

import sqlite3

from tailer.derive.pricing.tally import SUM_OF_TOKENS
from tailer.derive.refresh.credentials import CREDENTIAL_AT_LOCATION
from tailer.derive.rules.buckets import START_OF_BUCKET
from tailer.store import schema

_SHARED_COLUMNS = schema.columns_of("usage_sum_rows").items() & schema.columns_of("requests").items()
_LABELS = ", ".join(sorted(name for name, type_name in _SHARED_COLUMNS if type_name == "TEXT"))  # Such as the model.
_CHANGED = "(SELECT DISTINCT thread_id, bucket FROM changed_buckets) AS changed"
_PROJECT_OF_THREAD = """(
    SELECT value FROM threads AS t CROSS JOIN threads AS main USING (session_id)
    CROSS JOIN attributes ON attributes.thread_id = main.id AND name = 'project'
    WHERE t.id = {thread_id} AND main.agent_id IS NULL)"""
_KEYS = f"""
    changed.thread_id, changed.bucket, {START_OF_BUCKET.format(bucket="changed.bucket")},
    {_PROJECT_OF_THREAD.format(thread_id="changed.thread_id")}, file_id"""
_IN_BUCKET = "u.thread_id = changed.thread_id AND u.bucket IS changed.bucket"

_CLEAR = f"""
    DELETE FROM usage_sum_rows
    WHERE rowid IN (SELECT u.rowid FROM {_CHANGED} CROSS JOIN usage_sum_rows AS u ON {_IN_BUCKET})
"""
_COPY_PROJECTS = f"""
    UPDATE usage_sum_rows SET project = {_PROJECT_OF_THREAD.format(thread_id="usage_sum_rows.thread_id")}
    WHERE thread_id IN (SELECT id FROM threads WHERE session_id IN (
        SELECT session_id FROM changed_attributes CROSS JOIN threads ON id = thread_id WHERE name = 'project'))
"""
_SUM_REQUESTS = f"""
    INSERT INTO usage_sum_rows (
        thread_id, bucket, started_at, project, file_id, {_LABELS},
        requests, unpriced_requests, input_tokens, output_tokens, cache_creation_input_tokens,
        cache_creation_1h_input_tokens, cache_read_input_tokens, cost_usd,
        input_cost_usd, output_cost_usd, cache_write_cost_usd, cache_read_cost_usd, web_search_cost_usd)
    SELECT
        {_KEYS}, {_LABELS},
        count(*), count(*) - count(cost_usd),
        sum(input_tokens), sum(output_tokens), sum(cache_creation_input_tokens), sum(cache_creation_1h_input_tokens),
        sum(cache_read_input_tokens), sum(cost_usd),
        sum(input_cost_usd), sum(output_cost_usd), sum(cache_write_cost_usd), sum(cache_read_cost_usd),
        sum(web_search_cost_usd)
    FROM {_CHANGED} CROSS JOIN requests AS u ON {_IN_BUCKET}
    GROUP BY changed.thread_id, changed.bucket, file_id, {_LABELS}
"""
_SUM_UNLOGGED = f"""
    INSERT INTO usage_sum_rows (
        thread_id, bucket, started_at, project, file_id, model, credential,
        unlogged_cost_usd, unlogged_tokens, unpriced_unlogged_tokens)
    SELECT
        {_KEYS}, model, {CREDENTIAL_AT_LOCATION} AS credential,
        sum(cost_usd), {SUM_OF_TOKENS}, coalesce({SUM_OF_TOKENS} FILTER (WHERE cost_usd IS NULL), 0)
    FROM {_CHANGED} CROSS JOIN unlogged_usage_rows AS u ON {_IN_BUCKET}
    GROUP BY changed.thread_id, changed.bucket, file_id, model, credential
"""


def refresh(db: sqlite3.Connection) -> None:
    for statement in _CLEAR, _COPY_PROJECTS, _SUM_REQUESTS, _SUM_UNLOGGED:
        db.execute(statement)
