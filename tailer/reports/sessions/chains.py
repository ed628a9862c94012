"""Look up where sessions came from, where they went, and what the whole chain cost."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence

from tailer.reports import ResultRow
from tailer.reports.filters import Filters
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


def with_links(db: sqlite3.Connection, sessions: Sequence[ResultRow]) -> list[ResultRow]:
    """Return the sessions with their chain's columns, and with the sessions before and after each as `links`."""
    parameters = {"sessions": json.dumps([session["session_id"] for session in sessions])}
    chains = {row["session_id"]: dict(row) for row in db.execute(_CHAINS, parameters)}
    links = defaultdict(list)
    for link in map(dict, db.execute(_LINKS, parameters)):
        links[link.pop("of_session")].append(link | {"is_stored": bool(link["is_stored"])})
    return [session | chains[session["session_id"]] | {"links": links[session["session_id"]]} for session in sessions]


def with_chain(db: sqlite3.Connection, session: ResultRow) -> ResultRow:
    """Return one session as `with_links` does, and with its chain's sums as `chain`. That is None if it is alone."""
    (linked,) = with_links(db, [session])
    (members,) = db.execute("SELECT count(*) FROM chain_members WHERE chain_id = ?", [linked["chain_id"]]).fetchone()
    if members < 2:
        return linked | {"chain": None}
    return linked | {"chain": {"sessions": members, **totals.spent(db, Filters(chain_id=linked["chain_id"]))}}
