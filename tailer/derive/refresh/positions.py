"""Refresh `positions`: which nodes of a thread were rewound, and the numbers of the others.

`rules/rewinds.py` decides. Usually it is given only the new nodes and the few branches that they affect, so the cost
of an append does not grow with the thread. It is given the whole thread only if a node was removed or replaced.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tailer.derive.rows import Location
from tailer.derive.rules import rewinds
from tailer.derive.rules.rewinds import Node
from tailer.store import bulk
from tailer.transcript.content import ACCEPTED_PLAN, OPENS_A_BRANCH

# The columns of a `Node`, for the row `n` of node_rows.
_NODE = f"""
    n.generation_id, n.byte_offset, n.uuid,
    coalesce(
        CASE n.kind WHEN 'compaction' THEN (
            SELECT logical_parent_uuid FROM compact_boundary_rows
            WHERE generation_id = n.generation_id AND byte_offset = n.byte_offset) END,
        n.parent_uuid),
    n.kind, n.leaf_uuid,
    EXISTS (SELECT 1 FROM node_rows WHERE thread_id = n.thread_id AND leaf_uuid = n.uuid),
    CASE WHEN n.kind IN {OPENS_A_BRANCH} THEN json_type(n.extra, '$.planContent') IS NOT NULL OR (
        SELECT text LIKE '{ACCEPTED_PLAN}%'
            OR (n.kind = 'command' AND text LIKE '%<command-name>/clear<%')
        FROM searchable WHERE id = n.id) END
"""
_STORED_NODE = f"""{_NODE},
    (SELECT is_rewound FROM positions
     WHERE thread_id = n.thread_id AND generation_id = n.generation_id AND byte_offset = n.byte_offset)
"""
_ADDED = f"SELECT n.thread_id, {_NODE} FROM changed_nodes CROSS JOIN node_rows AS n USING (id) WHERE NOT is_old"
_REMOVED = "SELECT thread_id, generation_id, byte_offset FROM changed_nodes WHERE is_old"
# A later copy of an opener adds no node, but its file may be the first that holds both sides of a rewind.
_COPIED = """
    SELECT c.thread_id, c.uuid FROM changed_opener_copies AS c
    CROSS JOIN node_rows AS n ON n.thread_id = c.thread_id AND n.uuid = c.uuid
    WHERE NOT is_old AND (n.generation_id, n.byte_offset) != (c.generation_id, c.byte_offset)
"""
# A generation also holds the lines that it shares with the one before it.
_PLACES = """
    WITH RECURSIVE places (generation_id, byte_offset, file_id) AS (
        SELECT g.id, c.byte_offset, g.file_id FROM (
            SELECT generation_id, byte_offset FROM opener_copies WHERE thread_id = :thread AND uuid = :uuid
            UNION SELECT :generation, :offset
        ) AS c CROSS JOIN generations AS g ON g.id = c.generation_id
        UNION
        SELECT g.id, p.byte_offset, p.file_id FROM places AS p CROSS JOIN generations AS g
            ON g.id = (SELECT min(id) FROM generations WHERE file_id = p.file_id AND id > p.generation_id)
        WHERE p.byte_offset < g.start
    )
    SELECT generation_id, min(byte_offset) FROM places GROUP BY 1
"""
# While a long file is parsed again, most batches give the same tree. The thread is then left to the last batch.
_THREADS_THAT_CAN_WAIT = """
    SELECT thread_id FROM (SELECT DISTINCT thread_id, generation_id FROM changed_nodes WHERE is_old) AS changed
    CROSS JOIN generations AS g ON g.id = generation_id
    WHERE EXISTS (
        SELECT 1 FROM positions AS p
        WHERE p.thread_id = changed.thread_id AND p.generation_id = g.id AND p.byte_offset >= g.stale_from)
    EXCEPT
    SELECT thread_id FROM changed_nodes
    GROUP BY thread_id, generation_id, byte_offset, uuid, parent_uuid, leaf_uuid, kind HAVING count(*) = 1
"""
_CHILDREN = """
    SELECT generation_id, byte_offset FROM node_rows WHERE thread_id = :thread AND parent_uuid {test}
    UNION ALL
    SELECT generation_id, byte_offset FROM compact_boundary_rows
    WHERE thread_id = :thread AND logical_parent_uuid {test}
"""
_HAVE_STORED_CHILDREN = f"""
    SELECT 1 FROM ({_CHILDREN.format(test="IN (SELECT value FROM json_each(:uuids))")})
    CROSS JOIN positions USING (generation_id, byte_offset) WHERE thread_id = :thread
"""
_SIBLINGS_LATEST_FIRST = f"""
    SELECT {_STORED_NODE} FROM positions AS p INDEXED BY positions_by_branch_point
    CROSS JOIN node_rows AS n USING (generation_id, byte_offset)
    WHERE p.thread_id = :thread AND p.branch_point = :point ORDER BY p.generation_id DESC, p.byte_offset DESC
"""
_POSITIONS_FROM = """
    SELECT generation_id, byte_offset, is_rewound, branch_point, position FROM positions
    WHERE thread_id = ? AND (generation_id, byte_offset) >= (?, ?)
"""
_POSITION_BEFORE = """
    SELECT position FROM positions WHERE thread_id = ? AND (generation_id, byte_offset) < (?, ?)
    ORDER BY generation_id DESC, byte_offset DESC LIMIT 1
"""


class _Position(NamedTuple):
    is_rewound: bool
    branch_point: str | None
    position: int = 0


class _Thread:
    """Looks up a thread's nodes, each only when it is needed."""

    def __init__(self, db: sqlite3.Connection, thread_id: int, added: Sequence[Node]) -> None:
        self._db, self._id = db, thread_id
        self._by_uuid: dict[str | None, Node | None] = {node.uuid: node for node in added} | {None: None}

    def is_new(self) -> bool:
        return not self._db.execute("SELECT 1 FROM positions WHERE thread_id = ?", [self._id]).fetchone()

    def have_stored_children(self, nodes: Sequence[Node]) -> bool:
        uuids = json.dumps([node.uuid for node in nodes])
        return bool(self._db.execute(_HAVE_STORED_CHILDREN, {"thread": self._id, "uuids": uuids}).fetchone())

    def all_nodes(self) -> list[Node]:
        nodes = list(self._select(f"SELECT {_NODE} FROM node_rows AS n WHERE n.thread_id = :thread"))
        self._by_uuid |= {node.uuid: node for node in nodes if node.uuid}
        return nodes

    def with_descendants(self, added: Sequence[Node]) -> list[Node]:
        """Return the added nodes, and the stored nodes that were waiting for them. Those now count as added too."""
        nodes = {node.location: node._replace(was_rewound=False) for node in rewinds.branches(added, self.children)}
        self._by_uuid |= {node.uuid: node for node in nodes.values() if node.uuid}
        return list(nodes.values())

    def find(self, uuid: str | None) -> Node | None:
        if uuid not in self._by_uuid:
            query = f"SELECT {_STORED_NODE} FROM node_rows AS n WHERE n.thread_id = :thread AND n.uuid = :uuid"
            self._by_uuid[uuid] = next(self._select(query, uuid=uuid), None)
        return self._by_uuid[uuid]

    def children(self, uuid: str) -> list[Node]:
        locations = _CHILDREN.format(test="= :uuid")
        query = f"SELECT {_STORED_NODE} FROM ({locations}) CROSS JOIN node_rows AS n USING (generation_id, byte_offset)"
        return [node for node in self._select(query, uuid=uuid) if node.parent_uuid == uuid]

    def stored_openers_at(self, point: str) -> Iterator[Node]:
        """Yield the openers that already have a position and this branch point, latest first."""
        return self._select(_SIBLINGS_LATEST_FIRST, point=point)

    def places(self, opener: Node) -> dict[int, int]:
        generation_id, offset = opener.location
        parameters = {"thread": self._id, "uuid": opener.uuid, "generation": generation_id, "offset": offset}
        return dict(self._db.execute(_PLACES, parameters).fetchall())

    def _select(self, query: str, **parameters: str | None) -> Iterator[Node]:
        for generation_id, offset, *rest in self._db.execute(query, {"thread": self._id, **parameters}):
            yield Node((generation_id, offset), *rest)


def refresh(db: sqlite3.Connection) -> None:
    added: defaultdict[int, list[Node]] = defaultdict(list)
    for thread_id, generation_id, offset, *rest in db.execute(_ADDED):
        added[thread_id].append(Node((generation_id, offset), *rest))
    removed: defaultdict[int, set[Location]] = defaultdict(set)
    for thread_id, generation_id, offset in db.execute(_REMOVED):
        removed[thread_id].add((generation_id, offset))
    copied: defaultdict[int, set[str]] = defaultdict(set)
    for thread_id, uuid in db.execute(_COPIED):
        copied[thread_id].add(uuid)
    can_wait = {thread_id for (thread_id,) in db.execute(_THREADS_THAT_CAN_WAIT)} if removed else set()
    for thread_id in sorted((added.keys() | removed.keys() | copied.keys()) - can_wait):
        _refresh_thread(db, thread_id, added[thread_id], removed[thread_id], copied[thread_id])


def _refresh_thread(
    db: sqlite3.Connection, thread_id: int, added: list[Node], removed: set[Location], copied: set[str]
) -> None:
    thread = _Thread(db, thread_id, added)
    if thread.is_new():
        nodes = added
    elif removed:
        nodes = thread.all_nodes()
    else:
        if thread.have_stored_children(added):
            added = thread.with_descendants(added)
        openers = rewinds.affected_openers(added, thread.find) | set(filter(None, map(thread.find, copied)))
        nodes = list({node.location: node for node in [*added, *_affected_branches(thread, openers)]}.values())
    if not (nodes or removed):
        return
    nodes.sort()
    points = rewinds.branch_points(nodes, thread.find)
    rewound = rewinds.rewound(nodes, points, thread.find, cache(thread.places))
    decided = {node.location: _Position(node.location in rewound, points.get(node.location)) for node in nodes}
    _renumber(db, thread_id, decided, removed - decided.keys())
    db.execute("INSERT INTO changed_positions VALUES (?)", [thread_id])


def _affected_branches(thread: _Thread, openers: set[Node]) -> Iterator[Node]:
    """Yield the nodes of each opener's branch, of its later siblings, and of the sibling that it may replace."""
    by_point: defaultdict[str, list[Node]] = defaultdict(list)
    for opener in openers:
        if opener.kind == "prompt" or _has_conversation(rewinds.branches([opener], thread.children)):
            by_point[rewinds.branch_point(opener, thread.find)].append(opener)
    for point, affected in by_point.items():
        earliest = min(opener.location for opener in affected)
        if len(affected) == 1 and all(each.location == earliest for each in thread.stored_openers_at(point)):
            continue  # It has no sibling.
        generation_ids = {generation_id for opener in affected for generation_id in thread.places(opener)}
        for sibling in thread.stored_openers_at(point):
            branch = rewinds.branches([sibling], thread.children)
            yield from branch
            generation_ids.update(thread.places(sibling))  # Another file can have the siblings in another order.
            if sibling.location < earliest and _has_conversation(branch) and len(generation_ids) == 1:
                break


def _has_conversation(branch: set[Node]) -> bool:
    return any(node.kind in rewinds.CONVERSATION for node in branch)


def _renumber(db: sqlite3.Connection, thread_id: int, decided: dict[Location, _Position], gone: set[Location]) -> None:
    """Number the thread again from its first changed node on, and store the rows that differ."""
    start = min(decided.keys() | gone)
    (nodes_before,) = db.execute(_POSITION_BEFORE, [thread_id, *start]).fetchone() or (0,)
    stored = {
        (generation_id, offset): _Position(*rest)
        for generation_id, offset, *rest in db.execute(_POSITIONS_FROM, [thread_id, *start])
    }
    in_order = sorted((location, row) for location, row in (stored | decided).items() if location not in gone)
    numbers = rewinds.positions((row.is_rewound for _, row in in_order), nodes_before)
    wanted = {
        location: (row.is_rewound, row.branch_point, n) for (location, row), n in zip(in_order, numbers, strict=True)
    }
    db.executemany(
        "DELETE FROM positions WHERE thread_id = ? AND generation_id = ? AND byte_offset = ?",
        [(thread_id, *location) for location, row in stored.items() if wanted.get(location) != row],
    )
    rows = [(thread_id, *location, *row) for location, row in wanted.items() if stored.get(location) != row]
    bulk.insert(db, "positions", ("thread_id", "generation_id", "byte_offset", *_Position._fields), rows)
