"""Whether a branch was rewound.

A *branch* is a prompt or a command with all that descends from it, across compactions. It was rewound if a later one
has the same anchor: see `anchors.py`.

Hiding real conversation is worse than showing a dead branch, so there are exceptions:

- A local command that led to no conversation neither replaces a branch nor is replaced.
- A branch that got a prompt after the later one began is in use, in a second terminal.
- Old versions hang unrelated commands on one parent, and a second root can be a fresh start. So a command, or a first
  prompt, is rewound only if the client has named the later branch as its live one.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from tailer.derive.tables import FIRST_PLACE, LAST_PLACE, Place

_NODE = "version_id, byte_offset, uuid, parent_uuid, kind"
_CONVERSATION = ("prompt", "reply", "thinking", "tool_call")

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
_OPENER = f"SELECT {_NODE} FROM records WHERE id = ?"
_LEAVES = """
    SELECT json_extract(extra, '$.leafUuid') FROM records INDEXED BY records_by_uuid
    WHERE thread_id = ? AND uuid IS NULL AND type = 'last-prompt'
"""
_IS_FRESH_START = """
    SELECT text LIKE 'Implement the following plan:%' OR json_type(extra, '$.planContent') IS NOT NULL
        OR (kind = 'command' AND text LIKE '%<command-name>/clear<%')
    FROM (SELECT kind, extra, (SELECT text FROM searchable WHERE id = r.id) AS text
          FROM records AS r WHERE version_id = ? AND byte_offset = ?)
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


class Verdict(NamedTuple):
    rewound: list[Place]  # The whole branch, or nothing.
    reach: Place  # The furthest node that it rests on.


class Judge:
    """Of one thread's branches. It is good until the thread changes."""

    def __init__(self, db: sqlite3.Connection, thread_id: int) -> None:
        self._db, self._thread_id = db, thread_id
        self._reach = FIRST_PLACE

    def verdict(self, opener_id: int, later_ids: Iterable[int], anchor: str | None) -> Verdict:
        """On the branch that this record opens. The later ones have the same anchor, and are in order."""
        self._reach = FIRST_PLACE
        rewound = self._rewound(self._opener(opener_id), map(self._opener, later_ids), anchor)
        return Verdict(rewound, self._reach)

    def _rewound(self, old: Node, later: Iterable[Node], anchor: str | None) -> list[Place]:
        if not self._led_to_conversation(old):
            return []
        new = next(filter(self._led_to_conversation, later), None)
        if not new:
            self._reach = LAST_PLACE  # Any line may bring one.
            return []
        if not self._replaces(new, old, anchor):
            return []
        places = []
        for node in self._branch(old):
            if node.kind == "prompt" and node.place > new.place:
                return []
            places.append(node.place)
        return places

    def _led_to_conversation(self, opener: Node) -> bool:
        return opener.kind == "prompt" or any(node.kind in _CONVERSATION for node in self._branch(opener))

    def _replaces(self, new: Node, old: Node, anchor: str | None) -> bool:
        share_a_node = anchor is not None or (old.parent_uuid is not None and old.parent_uuid == new.parent_uuid)
        if share_a_node and old.kind == "prompt":
            return True
        if self._db.execute(_IS_FRESH_START, new.place).fetchone()[0]:
            return False
        if not self._leaves:
            self._reach = LAST_PLACE  # Likewise.
            return False
        return any(node.uuid in self._leaves for node in self._branch(new))

    def _opener(self, record_id: int) -> Node:
        return self._read(self._db.execute(_OPENER, [record_id]).fetchone())

    def _branch(self, opener: Node) -> Iterator[Node]:
        return map(self._read, self._db.execute(_BRANCH, {"thread": self._thread_id, **opener._asdict()}))

    def _read(self, row: Iterable[object]) -> Node:
        node = Node._make(row)
        self._reach = max(self._reach, node.place)
        return node

    @cached_property
    def _leaves(self) -> set[str]:
        """Each node that the client has ever named as the end of the live branch."""
        return {uuid for (uuid,) in self._db.execute(_LEAVES, [self._thread_id]) if uuid}
