"""Which of a thread's nodes were rewound.

A *branch* is a prompt or a command with all that descends from it, across compactions. It was rewound if a later one
has the same anchor: see `anchors.py`.

Hiding real conversation is worse than showing a dead branch, so there are exceptions:

- A local command that led to no conversation neither replaces a branch nor is replaced.
- A branch that got a prompt after the later one began is in use, in a second terminal.
- Old versions hang unrelated commands on one parent, and a second root can be a fresh start. So a command, or a first
  prompt, is rewound only if the client has named the later branch as its live one.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tailer.derive.tables import Place

_NODE = "version_id, byte_offset, uuid, parent_uuid, kind"
_CONVERSATION = ("prompt", "reply", "thinking", "tool_call")

_RIVALS = f"""
    SELECT a.anchor, {_NODE}
    FROM (SELECT anchor FROM anchors WHERE thread_id = :thread GROUP BY 1 HAVING count(*) > 1) AS shared
    CROSS JOIN anchors AS a ON a.thread_id = :thread AND a.anchor IS shared.anchor
    CROSS JOIN records ON id = record_id ORDER BY version_id, byte_offset
"""
_BRANCH = f"""
    WITH RECURSIVE branch ({_NODE}) AS (
        VALUES (:version_id, :byte_offset, :uuid, :parent_uuid, :kind)
        UNION
        SELECT r.version_id, r.byte_offset, r.uuid, r.parent_uuid, r.kind
        FROM branch CROSS JOIN records AS r ON r.thread_id = :thread AND r.parent_uuid = branch.uuid
        UNION
        SELECT r.version_id, r.byte_offset, r.uuid, r.parent_uuid, r.kind
        FROM branch
        CROSS JOIN boundaries AS b ON b.thread_id = :thread AND b.logical_parent_uuid = branch.uuid
        CROSS JOIN records AS r ON r.version_id = b.version_id AND r.byte_offset = b.byte_offset
    )
    SELECT * FROM branch
"""
_LEAVES = """
    SELECT json_extract(extra, '$.leafUuid') FROM records INDEXED BY records_by_uuid
    WHERE thread_id = ? AND uuid IS NULL AND type = 'last-prompt'
"""
_IS_FRESH_START = """
    SELECT text LIKE 'Implement the following plan:%' OR json_type(extra, '$.planContent') IS NOT NULL
        OR (kind = 'command' AND text LIKE '%<command-name>/clear<%')
    FROM records WHERE version_id = ? AND byte_offset = ?
"""


class Node(NamedTuple):
    version_id: int
    byte_offset: int
    uuid: str | None
    parent_uuid: str | None
    kind: str

    @property
    def place(self) -> Place:
        return self.version_id, self.byte_offset


def rewound(db: sqlite3.Connection, thread_id: int) -> set[Place]:
    """Only the branches that have a rival are walked."""
    thread = _Thread(db, thread_id)
    dead: set[Place] = set()
    for anchor, openers in thread.rivals().items():
        for old, new in pairwise(filter(thread.led_to_conversation, openers)):
            if old.place not in dead and thread.replaces(new, old, anchor):
                branch = list(thread.branch(old))
                if not any(node.kind == "prompt" and node.place > new.place for node in branch):
                    dead.update(node.place for node in branch)
    return dead


class _Thread:
    def __init__(self, db: sqlite3.Connection, thread_id: int) -> None:
        self._db, self._id = db, thread_id

    def rivals(self) -> dict[str | None, list[Node]]:
        """By anchor, in the order of the file. The anchor of a root is None."""
        openers = defaultdict(list)
        for anchor, *node in self._db.execute(_RIVALS, {"thread": self._id}):
            openers[anchor].append(Node(*node))
        return openers

    def branch(self, opener: Node) -> Iterator[Node]:
        return map(Node._make, self._db.execute(_BRANCH, {"thread": self._id, **opener._asdict()}))

    def led_to_conversation(self, opener: Node) -> bool:
        return opener.kind == "prompt" or any(node.kind in _CONVERSATION for node in self.branch(opener))

    def replaces(self, new: Node, old: Node, anchor: str | None) -> bool:
        share_a_node = anchor is not None or (old.parent_uuid is not None and old.parent_uuid == new.parent_uuid)
        if share_a_node and old.kind == "prompt":
            return True
        if not self._leaves or self._db.execute(_IS_FRESH_START, new.place).fetchone()[0]:
            return False
        return any(node.uuid in self._leaves for node in self.branch(new))

    @cached_property
    def _leaves(self) -> set[str]:
        """Each node that the client has ever named as the end of the live branch."""
        return {uuid for (uuid,) in self._db.execute(_LEAVES, [self._id]) if uuid}
