"""Look up where sessions came from, where they went, and what the whole chain cost."""

import json
import sqlite3
from collections.abc import Sequence

from tailer.reports.filters import Filters
from tailer.reports.sessions.rows import Chain, Lineage, Link
from tailer.reports.usage import totals

_WANTED = "SELECT value FROM json_each(:sessions)"
_CHAINS = f"SELECT session_id, forked_from, continued_from, chain_id FROM sessions WHERE session_id IN ({_WANTED})"
_LINKS = f"""
    WITH links (of_session, is_later, relation, session_id) AS (
        SELECT session_id, 0, 'forked_from', forked_from FROM ({_CHAINS})
        UNION ALL
        SELECT session_id, 0, 'continued_from', continued_from FROM ({_CHAINS})
        UNION ALL
        SELECT value, 1, 'forked_to', session_id FROM attributes CROSS JOIN threads ON id = thread_id
        WHERE name = 'forked_from' AND value IN ({_WANTED})
        UNION ALL
        SELECT continued_from, 1, 'continued_in', session_id FROM chain_members WHERE continued_from IN ({_WANTED})
    )
    SELECT
        of_session, relation, session_id,
        (SELECT title FROM sessions WHERE session_id = links.session_id) AS title,
        EXISTS (SELECT 1 FROM sessions WHERE session_id = links.session_id) AS is_stored
    FROM links WHERE session_id IS NOT NULL
    ORDER BY is_later, relation DESC, (SELECT ended_at FROM sessions WHERE session_id = links.session_id), session_id
"""


def lineages(db: sqlite3.Connection, session_ids: Sequence[str]) -> dict[str, Lineage]:
    """Return each session's place in its chain, with the sessions before and after it."""
    parameters = {"sessions": json.dumps(session_ids)}
    found: dict[str, Lineage] = {
        session_id: {"forked_from": forked_from, "continued_from": continued_from, "chain_id": chain_id, "links": []}
        for session_id, forked_from, continued_from, chain_id in db.execute(_CHAINS, parameters)
    }
    for of_session, relation, session_id, title, is_stored in db.execute(_LINKS, parameters):
        link = Link(relation=relation, session_id=session_id, title=title, is_stored=bool(is_stored))
        found[of_session]["links"].append(link)
    return found


def whole_chain(db: sqlite3.Connection, chain_id: str) -> Chain | None:
    """Return the sums of a chain, or None if it has only one session."""
    (members,) = db.execute("SELECT count(*) FROM chain_members WHERE chain_id = ?", [chain_id]).fetchone()
    return {"sessions": members, **totals.spent(db, Filters(chain_id=chain_id))} if members > 1 else None
