"""Read the nodes of a thread in order: all of them, or one page at a cost that does not depend on their number."""

import json
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import orjson

from tailer.derive.rows import FIRST_LOCATION, LAST_LOCATION, Location
from tailer.reports.sessions import archived, plans
from tailer.reports.sessions.rows import ApiError, Call, Compaction, FoundNode, Node, PlacedNode

PAGE_LENGTH = 60  # Nodes.
IN_THREAD = "session_id = :session AND agent_id IS :agent"
BOOKKEEPING_KINDS = ("progress", "attachment", "other", "meta", "system")

_BASIC_COLUMNS = "r.id, r.uuid, r.kind, r.timestamp, (SELECT text FROM searchable WHERE id = r.id) AS text"
_COLUMNS = f"{_BASIC_COLUMNS}, r.type, r.subtype, r.generation_id, r.byte_offset, p.is_rewound"
_NODES = f"""
    SELECT {{columns}}
    FROM positions AS p CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
    WHERE p.thread_id = (SELECT id FROM threads WHERE {IN_THREAD})
        AND (p.generation_id, p.byte_offset) {{comparison}} (:generation, :offset)
        AND (r.kind NOT IN {{hidden_kinds}} OR r.id = :also) AND (:with_rewound OR NOT p.is_rewound)
    ORDER BY p.generation_id {{order}}, p.byte_offset {{order}} LIMIT :limit OFFSET :skip
"""
_NODE = f"""
    SELECT {_COLUMNS}, t.session_id, t.agent_id, (SELECT path FROM nodes WHERE id = r.id) AS path
    FROM node_rows AS r JOIN threads AS t ON t.id = r.thread_id
    JOIN positions AS p USING (thread_id, generation_id, byte_offset) WHERE r.id = ?
"""
_LOCATION_IN_THREAD = f"""
    SELECT generation_id, byte_offset FROM node_rows AS r JOIN positions USING (thread_id, generation_id, byte_offset)
    WHERE r.id = :node AND thread_id = (SELECT id FROM threads WHERE {IN_THREAD}) AND (:with_rewound OR NOT is_rewound)
"""
_NODE_OF_CALL = """
    SELECT asked.id FROM node_rows AS answer CROSS JOIN tool_blocks AS result USING (generation_id, byte_offset)
    CROSS JOIN tool_blocks AS c ON c.thread_id = result.thread_id AND c.tool_use_id = result.tool_use_id
    CROSS JOIN call_links ON call_id = c.id AND own_result_id = result.id
    CROSS JOIN node_rows AS asked ON asked.generation_id = c.generation_id AND asked.byte_offset = c.byte_offset
    WHERE answer.id = ? AND answer.kind = 'tool_result'
"""

# The view `tool_calls` does not serve here, because it leaves out the history that a fork replays.
_CALLS = """
    SELECT node.id AS node_id, c.id AS call_id, c.tool_use_id, c.name, c.body AS input,
        r.id AS result_id, r.is_error, r.body AS result, r.outcome, answer.id AS result_node_id,
        (SELECT text FROM searchable WHERE id = answer.id) AS answer
    FROM json_each(?) AS wanted CROSS JOIN node_rows AS node ON node.id = wanted.value
    CROSS JOIN tool_blocks AS c USING (generation_id, byte_offset)
    JOIN call_links ON call_id = c.id
    LEFT JOIN tool_blocks AS r ON r.id = own_result_id
    LEFT JOIN node_rows AS answer ON answer.generation_id = r.generation_id AND answer.byte_offset = r.byte_offset
    ORDER BY c.id
"""
_DETAILS = {
    "api_error": """
        SELECT status, error_type, message, retry_attempt
        FROM node_rows JOIN api_error_rows USING (generation_id, byte_offset) WHERE id = ?""",
    "compaction": """
        SELECT b.kind, "trigger", pre_tokens, post_tokens, tokens_saved
        FROM node_rows JOIN compact_boundary_rows AS b USING (generation_id, byte_offset) WHERE id = ?""",
}


class NodeFilter(NamedTuple):
    """A thread, and which of its nodes to list. A tool's result is not listed, because it is shown with its call."""

    session_id: str
    agent_id: str | None = None
    with_bookkeeping: bool = False
    with_rewound: bool = True  # With these counted, a rewind does not move the end of a page.
    also: int | None = None  # The id of one node to list whatever its kind.

    def parameters(self) -> dict[str, object]:
        return {"session": self.session_id, "agent": self.agent_id} | self._asdict()


class Page(NamedTuple):
    nodes: list[PlacedNode]
    next_id: int | None  # The first node of the next page. It is None on the last page.


def node_id_column(view: str) -> str:
    """Return the SQL for the id of the node that a row of this view names by its session, agent and uuid."""
    same_thread = f"n.session_id IS {view}.session_id AND n.agent_id IS {view}.agent_id"
    return f"(SELECT id FROM nodes AS n\n   WHERE {same_thread} AND n.uuid = {view}.uuid) AS node_id"


def nodes_of(db: sqlite3.Connection, session_id: str, agent_id: str | None) -> list[Node]:
    """Return all nodes of the thread that are neither rewound nor bookkeeping."""
    node_filter = NodeFilter(session_id, agent_id, with_rewound=False)
    return with_details(db, _select(db, node_filter, _BASIC_COLUMNS, ">=", FIRST_LOCATION).fetchall())


def page(db: sqlite3.Connection, node_filter: NodeFilter, first: Location) -> Page:
    """Return the page that starts at this location."""
    nodes = _select(db, node_filter, _COLUMNS, ">=", first, limit=PAGE_LENGTH + 1).fetchall()
    next_id = nodes[PAGE_LENGTH]["id"] if len(nodes) > PAGE_LENGTH else None
    return Page(with_details(db, nodes[:PAGE_LENGTH]), next_id)


def nodes_from(db: sqlite3.Connection, node_filter: NodeFilter, index: int) -> Iterator[PlacedNode]:
    """Yield the listed nodes from this index on. Each page is read only when it is needed."""
    first, skip = FIRST_LOCATION, min(index, sys.maxsize)
    while nodes := _select(db, node_filter, _COLUMNS, ">=", first, limit=PAGE_LENGTH, skip=skip).fetchall():
        yield from with_details(db, nodes)
        first, skip = (nodes[-1]["generation_id"], nodes[-1]["byte_offset"]), 1


def count(db: sqlite3.Connection, node_filter: NodeFilter, last: Location = LAST_LOCATION) -> int:
    """Count the listed nodes up to and including this location. This has to look at the kind of each node."""
    return int(_select(db, node_filter, "count(*)", "<=", last).fetchone()[0])


def index_of(db: sqlite3.Connection, node_filter: NodeFilter, node_id: int) -> int | None:
    """Return the index of the last listed node at or before this one, or None if the thread does not have it."""
    if not 0 < node_id <= sys.maxsize:
        return None
    location = db.execute(_LOCATION_IN_THREAD, node_filter.parameters() | {"node": node_id}).fetchone()
    return max(0, count(db, node_filter, tuple(location)) - 1) if location else None


def ids_before(db: sqlite3.Connection, node_filter: NodeFilter, location: Location, limit: int) -> list[int]:
    """Return the ids of the listed nodes before this location, the nearest first."""
    return [node_id for (node_id,) in _select(db, node_filter, "r.id", "<", location, limit=limit)]


def node(db: sqlite3.Connection, node_id: int) -> FoundNode | None:
    """Return one node with its details, its thread and its location."""
    return next(iter(with_details(db, db.execute(_NODE, [node_id]).fetchall())), None)


def locations(db: sqlite3.Connection, node_ids: Sequence[int]) -> dict[int, Location]:
    """Return each node's location, which orders a thread. Its id only says when it was read."""
    query = "SELECT r.id, generation_id, byte_offset FROM json_each(?) CROSS JOIN node_rows AS r ON r.id = value"
    rows = db.execute(query, [json.dumps(node_ids)])
    return {node_id: (generation_id, offset) for node_id, generation_id, offset in rows}


def has_thread(db: sqlite3.Connection, session_id: str, agent_id: str) -> bool:
    query = f"SELECT 1 FROM threads WHERE {IN_THREAD}"
    return bool(db.execute(query, {"session": session_id, "agent": agent_id}).fetchone())


def shown_with(db: sqlite3.Connection, node_id: int) -> int:
    """Return the id of the node under which this one is shown: the call for a tool's result, else the node itself."""
    call = db.execute(_NODE_OF_CALL, [node_id]).fetchone()
    return int(call[0]) if call else node_id


def _select(
    db: sqlite3.Connection,
    node_filter: NodeFilter,
    columns: str,
    comparison: str,
    location: Location,
    *,
    limit: int = -1,
    skip: int = 0,
) -> sqlite3.Cursor:
    """Select the listed nodes on one side of the location, the nearest first."""
    hidden_kinds = "('tool_result')" if node_filter.with_bookkeeping else (*BOOKKEEPING_KINDS, "tool_result")
    order = "ASC" if comparison == ">=" else "DESC"
    query = _NODES.format(columns=columns, comparison=comparison, hidden_kinds=hidden_kinds, order=order)
    generation_id, offset = location
    bounds = {"generation": generation_id, "offset": offset, "limit": limit, "skip": skip}
    return db.execute(query, node_filter.parameters() | bounds)


def with_details(db: sqlite3.Connection, nodes: Sequence[sqlite3.Row]) -> list[Any]:
    """Return the nodes with their `tool_calls`, and with the `details` of an error or a compaction.

    Each is a `Node`, with any other columns that the caller has selected.
    """
    node_ids = [node["id"] for node in nodes]
    rows = db.execute(_CALLS, [json.dumps(node_ids)]).fetchall()
    result_node_ids = [row["result_node_id"] for row in rows]
    thinned = archived.thinned_text(db, node_ids + result_node_ids)
    changed_files = archived.changed_files(db, result_node_ids)
    calls = defaultdict(list)
    for row in rows:
        call = _call(row, thinned)
        if files := changed_files.get(row["result_node_id"]):
            call["changed_files"] = files
        if row["name"] in plans.PLAN_TOOLS and row["outcome"] != "ok" and plans.began_a_session(db, row["call_id"]):
            call["approved_in_new_session"] = True
        calls[row["node_id"]].append(call)
    return [
        node
        | {
            "text": thinned.of_node.get(node["id"], node["text"]),
            "tool_calls": calls[node["id"]],
            "details": _details(db, node["id"], node["kind"]),
        }
        for node in map(dict, nodes)
    ]


def _call(row: sqlite3.Row, thinned: archived.ToolText) -> Call:
    """Return a tool call with its result. A result that is the whole text of its node has no body of its own."""
    result = thinned.of_block.get(row["result_id"], row["result"])
    return {
        "tool_use_id": row["tool_use_id"],
        "name": row["name"],
        "input": orjson.loads(thinned.of_block.get(row["call_id"], row["input"]) or "null"),
        "is_error": row["is_error"],
        "result": thinned.of_node.get(row["result_node_id"], row["answer"]) if result is None else result,
        "outcome": row["outcome"],
        "result_node_id": row["result_node_id"],
    }


def _details(db: sqlite3.Connection, node_id: int, kind: str) -> ApiError | Compaction | None:
    row = kind in _DETAILS and db.execute(_DETAILS[kind], [node_id]).fetchone()
    return cast(ApiError | Compaction, dict(row)) if row else None
