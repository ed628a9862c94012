"""Refresh `chain_members`: which session each one continues, and its chain. `rules/chains.py` decides.

Links are few, and change only when a session begins. So all chains are computed again, and the differences are stored.
"""

import json
import sqlite3

from tailer.derive.rules.chains import Link, chain_ids

_LINKS_MAY_HAVE_CHANGED = """
    SELECT 1 FROM changed_continuations
    UNION ALL SELECT 1 FROM changed_attributes WHERE name IN ('forked_from', 'generation_id', 'started_at')
"""
FORKS = """
    SELECT value AS parent_id, session_id FROM attributes CROSS JOIN threads ON id = thread_id
    WHERE name = 'forked_from' AND session_id IS NOT NULL
"""
# An accepted plan is in the later session, and a `continued-in` record in the earlier one, which has priority.
# A fork has a copy of its parent's plan, but it did not begin with that.
_CONTINUATIONS = """
    SELECT
        earlier_id, later_id,
        t.session_id = later_id AND EXISTS (SELECT 1 FROM attributes WHERE thread_id = t.id AND name = 'forked_from')
            AS is_copy
    FROM continuations CROSS JOIN threads AS t ON t.id = thread_id
    ORDER BY t.session_id = later_id, t.session_id, generation_id, byte_offset
"""
_STARTS = """
    SELECT t.session_id, coalesce((SELECT value FROM attributes WHERE thread_id = t.id AND name = 'started_at'), '')
    FROM json_each(?) AS linked CROSS JOIN threads AS t ON t.session_id = linked.value AND t.agent_id IS NULL
    CROSS JOIN attributes ON thread_id = t.id AND name = 'generation_id'
"""


def refresh(db: sqlite3.Connection) -> None:
    if not db.execute(_LINKS_MAY_HAVE_CHANGED).fetchone():
        return
    links = list(map(Link._make, db.execute(FORKS)))
    continued_from: dict[str, str] = {}
    for earlier_id, later_id, is_copy in db.execute(_CONTINUATIONS):
        if later_id not in continued_from:
            links.append(Link(earlier_id, later_id))  # A copy still joins a fork whose parent is missing to the plan.
            if not is_copy:
                continued_from[later_id] = earlier_id
    linked_ids = {session_id for link in links for session_id in link}
    started_at = dict(db.execute(_STARTS, [json.dumps(list(linked_ids))]).fetchall())

    chains = chain_ids(links, started_at)
    wanted = {(session_id, continued_from.get(session_id), chain_id) for session_id, chain_id in chains.items()}
    stored = set(db.execute("SELECT session_id, continued_from, chain_id FROM chain_members"))
    outdated = [(session_id,) for session_id, _, _ in stored - wanted]
    db.executemany("DELETE FROM chain_members WHERE session_id = ?", outdated)
    db.executemany("INSERT INTO chain_members VALUES (?, ?, ?)", wanted - stored)
