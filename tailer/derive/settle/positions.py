"""`positions` and `thread_starts`: the order of the nodes that were not rewound, in `conversation`."""

import json
import sqlite3
from collections import defaultdict

from tailer.derive.settle import verdicts
from tailer.derive.tables import Place

_WAS_REWOUND = """
    SELECT version_id, byte_offset FROM positions INDEXED BY positions_rewound WHERE thread_id = ? AND is_rewound
"""
_POSITION_AT = """
    SELECT position FROM positions WHERE thread_id = ? AND (version_id, byte_offset) <= (?, ?)
    ORDER BY version_id DESC, byte_offset DESC LIMIT 1
"""
_IN_SPAN = "thread_id = :thread AND version_id = :version AND byte_offset BETWEEN :first AND :last"
_WAS_REWOUND_IN_SPAN = f"SELECT byte_offset FROM positions WHERE {_IN_SPAN} AND is_rewound"
_NUMBER = f"""
    INSERT OR FAIL INTO positions (thread_id, version_id, byte_offset, is_rewound, position)
    SELECT :thread, :version, byte_offset, is_rewound, :before + sum(NOT is_rewound) OVER (ORDER BY byte_offset)
    FROM (
        SELECT byte_offset, byte_offset IN (SELECT value FROM json_each(:rewound)) AS is_rewound
        FROM records INDEXED BY records_by_place WHERE {_IN_SPAN})
"""
_SHIFT = """
    UPDATE positions SET position = position + :gain
    WHERE thread_id = :thread AND (version_id, byte_offset) > (:version, :last)
"""
# The main thread comes first, and then each subagent, in the order that they begin.
_START_THREADS = """
    WITH lengths AS MATERIALIZED (
        SELECT t.id, t.session_id, t.agent_id, first.version_id, first.byte_offset,
            (SELECT position FROM positions WHERE thread_id = t.id
             ORDER BY version_id DESC, byte_offset DESC LIMIT 1) AS length
        FROM threads AS t CROSS JOIN positions AS first
        WHERE t.session_id IN (
                SELECT session_id FROM threads WHERE id IN (SELECT value FROM json_each(:threads)))
            AND first.thread_id = t.id AND (first.version_id, first.byte_offset) = (
                SELECT version_id, byte_offset FROM positions WHERE thread_id = t.id ORDER BY 1, 2 LIMIT 1)
    )
    INSERT INTO thread_starts (thread_id, nodes_before)
    SELECT id, sum(length) OVER so_far - length FROM lengths
    WINDOW so_far AS (PARTITION BY session_id ORDER BY agent_id IS NOT NULL, version_id, byte_offset)
    ON CONFLICT DO UPDATE SET nodes_before = excluded.nodes_before WHERE nodes_before != excluded.nodes_before
"""


def settle(db: sqlite3.Connection) -> None:
    changed: defaultdict[int, set[Place]] = defaultdict(set)
    spans = "SELECT thread_id, version_id, min(byte_offset), max(byte_offset) FROM changed_records GROUP BY 1, 2"
    for thread_id, version_id, first, last in db.execute(spans):
        changed[thread_id] |= {(version_id, first), (version_id, last)}
    for thread_id, places in changed.items():
        _settle_thread(db, thread_id, places)
    db.executemany("DELETE FROM thread_starts WHERE thread_id = ?", [(thread_id,) for thread_id in changed])
    db.execute(_START_THREADS, {"threads": json.dumps(list(changed))})


def _settle_thread(db: sqlite3.Connection, thread_id: int, changed: set[Place]) -> None:
    """Only the span that changed is numbered again."""
    found = verdicts.settle_thread(db, thread_id)
    flipped = found.places ^ set(db.execute(_WAS_REWOUND, [thread_id])) if found.is_all else found.places
    rewound = _by_version(found.places)
    for version_id, offsets in _by_version(changed | flipped).items():
        span = {"thread": thread_id, "version": version_id, "first": min(offsets), "last": max(offsets)}
        still_rewound = [] if found.is_all else [offset for (offset,) in db.execute(_WAS_REWOUND_IN_SPAN, span)]
        _renumber(db, span, rewound[version_id] + still_rewound)


def _renumber(db: sqlite3.Connection, span: dict[str, int], rewound: list[int]) -> None:
    def position_at(end: str) -> int:
        row = db.execute(_POSITION_AT, [span["thread"], span["version"], span[end]]).fetchone()
        return int(row[0]) if row else 0

    old_end = position_at("last")
    db.execute(f"DELETE FROM positions WHERE {_IN_SPAN}", span)
    db.execute(_NUMBER, span | {"before": position_at("first"), "rewound": json.dumps(rewound)})
    if gain := position_at("last") - old_end:
        db.execute(_SHIFT, span | {"gain": gain})


def _by_version(places: set[Place]) -> defaultdict[int, list[int]]:
    offsets = defaultdict(list)
    for version_id, offset in sorted(places):
        offsets[version_id].append(offset)
    return offsets
