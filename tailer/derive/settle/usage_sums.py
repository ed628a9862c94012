"""`slot_usage`: the requests and the unlogged usage of each thread, added up for each slot of five minutes."""

import sqlite3

from tailer.derive.slots import START_OF_SLOT

_CHANGED = "SELECT thread_id, slot FROM changed_requests UNION SELECT thread_id, slot FROM changed_unlogged"
_ALL = "SELECT thread_id, slot FROM requests UNION SELECT thread_id, slot FROM unlogged"

_PROJECT = """(
    SELECT value FROM threads AS t CROSS JOIN threads AS main USING (session_id)
    CROSS JOIN facts ON facts.thread_id = main.id AND name = 'project' WHERE t.id = {0} AND main.agent_id IS NULL)"""
_KEYS = f"s.thread_id, s.slot, {START_OF_SLOT.format(slot='s.slot')}, {_PROJECT.format('s.thread_id')}, file_id, model"

_CLEAR = """
    DELETE FROM slot_usage WHERE rowid IN (
        SELECT u.rowid FROM ({slots}) AS s CROSS JOIN slot_usage AS u ON u.thread_id = s.thread_id AND u.slot IS s.slot)
"""
_SUM_REQUESTS = f"""
    INSERT INTO slot_usage (
        thread_id, slot, started_at, project, file_id, model, git_branch, skill, mcp_server,
        requests, unpriced_requests, input_tokens, output_tokens, cache_creation_input_tokens,
        cache_creation_1h_input_tokens, cache_read_input_tokens, cost_usd,
        input_cost_usd, output_cost_usd, cache_write_cost_usd, cache_read_cost_usd, web_search_cost_usd)
    SELECT
        {_KEYS}, git_branch, skill, mcp_server,
        count(*), count(*) - count(cost_usd),
        sum(input_tokens), sum(output_tokens), sum(cache_creation_input_tokens), sum(cache_creation_1h_input_tokens),
        sum(cache_read_input_tokens), sum(cost_usd),
        sum(input_cost_usd), sum(output_cost_usd), sum(cache_write_cost_usd), sum(cache_read_cost_usd),
        sum(web_search_cost_usd)
    FROM ({{slots}}) AS s CROSS JOIN priced_requests AS q ON q.slot IS s.slot AND q.thread_id = s.thread_id
    GROUP BY s.thread_id, s.slot, file_id, model, git_branch, skill, mcp_server
"""
_SUM_UNLOGGED = f"""
    INSERT INTO slot_usage (thread_id, slot, started_at, project, file_id, model, unlogged_cost_usd, unlogged_tokens)
    SELECT
        {_KEYS}, sum(cost_usd),
        sum(input_tokens + output_tokens + cache_creation_input_tokens + cache_read_input_tokens)
    FROM ({{slots}}) AS s CROSS JOIN unlogged AS u ON u.thread_id = s.thread_id AND u.slot IS s.slot
    GROUP BY s.thread_id, s.slot, file_id, model
"""
_COPY_PROJECT = f"""
    UPDATE slot_usage SET project = {_PROJECT.format(":thread")}
    WHERE thread_id IN (SELECT id FROM threads WHERE session_id = (SELECT session_id FROM threads WHERE id = :thread))
"""


def settle(db: sqlite3.Connection) -> None:
    _sum(db, _CHANGED)


def sum_all_again(db: sqlite3.Connection) -> None:
    _sum(db, _ALL)


def copy_project(db: sqlite3.Connection, thread_id: int) -> None:
    """Call once the project of this thread's session has changed."""
    db.execute(_COPY_PROJECT, {"thread": thread_id})


def _sum(db: sqlite3.Connection, slots: str) -> None:
    for statement in _CLEAR, _SUM_REQUESTS, _SUM_UNLOGGED:
        db.execute(statement.format(slots=slots))
