"""`verdicts`: what `rewinds.py` made of each branch that has a later rival, so that it need not be walked again.

A verdict stands until a new line points to a node within its reach. All of a thread's are void once it loses a node,
a missing parent arrives, or a rewound branch comes back into use.
"""

import sqlite3
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from tailer.derive.settle.rewinds import Judge, Verdict
from tailer.derive.tables import FIRST_PLACE, Place

_CAME = """
    SELECT r.version_id, r.byte_offset, uuid, parent_uuid,
        CASE type WHEN 'last-prompt' THEN json_extract(extra, '$.leafUuid') END AS leaf_uuid
    FROM changed_records AS changed CROSS JOIN records AS r USING (id) WHERE changed.thread_id = :thread
"""
_ARE_VOID = f"""
    SELECT 1 FROM changed_records WHERE thread_id = :thread AND is_old
    UNION ALL
    SELECT 1 FROM ({_CAME}) AS parent
    CROSS JOIN records AS child ON child.thread_id = :thread AND child.parent_uuid = parent.uuid
    WHERE child.id NOT IN (SELECT id FROM changed_records)
"""
_EARLIEST_POINTED_TO = f"""
    WITH came AS MATERIALIZED ({_CAME}),
    pointed_to (uuid) AS (
        SELECT parent_uuid FROM came
        UNION SELECT logical_parent_uuid FROM came CROSS JOIN boundaries USING (version_id, byte_offset)
        UNION SELECT leaf_uuid FROM came
        EXCEPT SELECT uuid FROM came
    )
    SELECT version_id, byte_offset FROM pointed_to CROSS JOIN records USING (uuid) WHERE thread_id = :thread
    UNION ALL
    SELECT version_id, byte_offset FROM came
    ORDER BY 1, 2 LIMIT 1
"""
_RIVALS = """
    SELECT a.anchor, a.record_id, a.version_id, a.byte_offset, v.is_rewound AS was_rewound,
        (reach_version, reach_offset) < (:since_version, :since_offset) AS verdict_stands
    FROM (SELECT anchor FROM anchors WHERE thread_id = :thread GROUP BY 1 HAVING count(*) > 1) AS shared
    CROSS JOIN anchors AS a ON a.thread_id = :thread AND a.anchor IS shared.anchor
    LEFT JOIN verdicts AS v ON v.thread_id = :thread AND v.record_id = a.record_id
    ORDER BY a.version_id, a.byte_offset
"""


class Rewound(NamedTuple):
    places: set[Place]
    is_all: bool  # Otherwise those that were rewound before still are.


class _Rival(NamedTuple):
    record_id: int
    version_id: int
    byte_offset: int
    was_rewound: bool | None
    verdict_stands: bool | None


class _Judged(NamedTuple):
    rewound: set[Place]
    has_revived: bool  # A branch that was rewound no longer is.


def settle_thread(db: sqlite3.Connection, thread_id: int) -> Rewound:
    thread = {"thread": thread_id}
    has_verdicts = db.execute("SELECT 1 FROM verdicts WHERE thread_id = :thread", thread).fetchone()
    if has_verdicts and not db.execute(_ARE_VOID, thread).fetchone():
        judged = _judge(db, thread_id, since=db.execute(_EARLIEST_POINTED_TO, thread).fetchone())
        if not judged.has_revived:
            return Rewound(judged.rewound, is_all=False)
    db.execute("DELETE FROM verdicts WHERE thread_id = :thread", thread)
    return Rewound(_judge(db, thread_id, since=FIRST_PLACE).rewound, is_all=True)


def _judge(db: sqlite3.Connection, thread_id: int, since: Place) -> _Judged:
    """Renew the verdicts that reach this far."""
    since_version, since_offset = since
    parameters = {"thread": thread_id, "since_version": since_version, "since_offset": since_offset}
    by_anchor: defaultdict[str | None, list[_Rival]] = defaultdict(list)
    for anchor, *rival in db.execute(_RIVALS, parameters):
        by_anchor[anchor].append(_Rival(*rival))

    judge = Judge(db, thread_id)
    rewound: set[Place] = set()
    has_revived = False
    for anchor, rivals in by_anchor.items():
        ids = [rival.record_id for rival in rivals]
        for number, rival in enumerate(rivals[:-1], 1):
            if rival.verdict_stands:
                continue
            if (rival.version_id, rival.byte_offset) in rewound:  # It goes with the branch above it.
                verdict = Verdict([], FIRST_PLACE)
            else:
                verdict = judge.verdict(rival.record_id, islice(ids, number, None), anchor)
                has_revived |= bool(rival.was_rewound and not verdict.rewound)
            rewound.update(verdict.rewound)
            row = [thread_id, rival.record_id, bool(verdict.rewound), *verdict.reach]
            db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", row)
    return _Judged(rewound, has_revived)
