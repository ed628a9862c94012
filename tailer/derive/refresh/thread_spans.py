"""Refresh `thread_spans`: the length of each thread, and how many nodes of earlier subagents come before it."""

import sqlite3

_CHANGED = "SELECT DISTINCT thread_id FROM changed_positions"
_CHANGED_SUBAGENTS = f"""
    SELECT session_id, generation_id, byte_offset FROM thread_spans WHERE is_subagent AND thread_id IN ({_CHANGED})
"""
_MEASURE = f"""
    INSERT OR FAIL INTO thread_spans
    SELECT
        t.id, t.session_id, t.agent_id IS NOT NULL, first.generation_id, first.byte_offset,
        (SELECT position FROM positions WHERE thread_id = t.id ORDER BY generation_id DESC, byte_offset DESC LIMIT 1),
        0
    FROM ({_CHANGED}) AS changed CROSS JOIN threads AS t ON t.id = changed.thread_id
    CROSS JOIN positions AS first ON first.thread_id = t.id AND (first.generation_id, first.byte_offset) = (
        SELECT generation_id, byte_offset FROM positions WHERE thread_id = t.id ORDER BY 1, 2 LIMIT 1)
    WHERE t.session_id IS NOT NULL
"""
_SUBAGENTS = "thread_spans WHERE session_id = :session AND is_subagent = 1"
_ADD_UP_FROM_LOCATION = f"""
    UPDATE thread_spans SET nodes_before = later.nodes_before + coalesce((
        SELECT nodes_before + length FROM {_SUBAGENTS} AND (generation_id, byte_offset) < (:generation, :offset)
        ORDER BY generation_id DESC, byte_offset DESC LIMIT 1), 0)
    FROM (
        SELECT thread_id, sum(length) OVER (ORDER BY generation_id, byte_offset) - length AS nodes_before
        FROM {_SUBAGENTS} AND (generation_id, byte_offset) >= (:generation, :offset)
    ) AS later
    WHERE later.thread_id = thread_spans.thread_id
"""


def refresh(db: sqlite3.Connection) -> None:
    starts = db.execute(_CHANGED_SUBAGENTS).fetchall()
    db.execute(f"DELETE FROM thread_spans WHERE thread_id IN ({_CHANGED})")
    db.execute(_MEASURE)
    starts += db.execute(_CHANGED_SUBAGENTS)

    earliest = {session_id: location for session_id, *location in sorted(starts, reverse=True)}
    for session_id, (generation_id, offset) in earliest.items():
        db.execute(_ADD_UP_FROM_LOCATION, {"session": session_id, "generation": generation_id, "offset": offset})
