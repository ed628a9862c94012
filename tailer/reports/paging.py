"""A few nodes of a thread at a time, at a cost that does not depend on its length."""

import sqlite3
from typing import NamedTuple

from tailer.parse.rows import Location
from tailer.reports import ResultRow
from tailer.reports.threads import BOOKKEEPING_KINDS, IN_THREAD, with_details

PAGE_LENGTH = 60  # Nodes. Rewound ones count, so that a rewind does not move an excerpt's end.

_COLUMNS = """
    r.id, r.uuid, r.kind, r.type, r.subtype, r.timestamp, (SELECT text FROM searchable WHERE id = r.id) AS text,
    p.is_rewound"""
_NODES = f"""
    SELECT {_COLUMNS}
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE p.thread_id = (SELECT id FROM threads WHERE {IN_THREAD})
        AND (p.generation_id, p.byte_offset) {{comparison}} (:generation, :offset)
        AND (r.kind NOT IN {{left_out}} OR r.id = :also)
    ORDER BY p.generation_id {{order}}, p.byte_offset {{order}} LIMIT :count
"""
_NODE = f"""
    SELECT {_COLUMNS},
        t.session_id, t.agent_id, r.generation_id, r.byte_offset, (SELECT path FROM nodes WHERE id = r.id) AS path
    FROM node_rows AS r JOIN threads AS t ON t.id = r.thread_id
    JOIN positions AS p USING (thread_id, generation_id, byte_offset) WHERE r.id = ?
"""
_NODE_THAT_CALLED = """
    SELECT asked.id FROM node_rows AS answer CROSS JOIN tool_blocks AS result USING (generation_id, byte_offset)
    CROSS JOIN tool_blocks AS c ON c.thread_id = result.thread_id AND c.tool_use_id = result.tool_use_id
    CROSS JOIN call_links ON call_id = c.id AND own_result_id = result.id
    CROSS JOIN node_rows AS asked ON asked.generation_id = c.generation_id AND asked.byte_offset = c.byte_offset
    WHERE answer.id = ? AND answer.kind = 'tool_result'
"""


class NodeFilter(NamedTuple):
    """A thread, and which of its nodes count."""

    session_id: str
    agent_id: str | None = None
    with_bookkeeping: bool = False
    also: int | None = None  # This node, whatever its kind.


class Page(NamedTuple):
    nodes: list[ResultRow]
    next_id: int | None  # None at the thread's end.


def page(db: sqlite3.Connection, node_filter: NodeFilter, first: Location) -> Page:
    nodes = _nodes(db, node_filter, first, PAGE_LENGTH + 1, comparison=">=", order="ASC")
    return Page(
        with_details(db, nodes[:PAGE_LENGTH]), nodes[PAGE_LENGTH]["id"] if len(nodes) > PAGE_LENGTH else None
    )


def ids_before(db: sqlite3.Connection, node_filter: NodeFilter, location: Location, count: int) -> list[int]:
    """The nearest first."""
    return [node["id"] for node in _nodes(db, node_filter, location, count, comparison="<", order="DESC")]


def node(db: sqlite3.Connection, node_id: int) -> ResultRow | None:
    return next(iter(with_details(db, db.execute(_NODE, [node_id]).fetchall())), None)


def has_thread(db: sqlite3.Connection, session_id: str, agent_id: str) -> bool:
    return bool(
        db.execute(f"SELECT 1 FROM threads WHERE {IN_THREAD}", {"session": session_id, "agent": agent_id}).fetchone()
    )


def shown_with(db: sqlite3.Connection, node_id: int) -> int:
    """A tool's result is shown with its call, if it has one. Any other node is shown as itself."""
    call = db.execute(_NODE_THAT_CALLED, [node_id]).fetchone()
    return int(call[0]) if call else node_id


def _nodes(
    db: sqlite3.Connection, node_filter: NodeFilter, location: Location, count: int, *, comparison: str, order: str
) -> list[sqlite3.Row]:
    left_out = "('tool_result')" if node_filter.with_bookkeeping else (*BOOKKEEPING_KINDS, "tool_result")
    query = _NODES.format(comparison=comparison, left_out=left_out, order=order)
    generation_id, offset = location
    thread = {"session": node_filter.session_id, "agent": node_filter.agent_id, "also": node_filter.also}
    return db.execute(query, thread | {"generation": generation_id, "offset": offset, "count": count}).fetchall()
