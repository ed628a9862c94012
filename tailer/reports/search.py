"""Full-text search: which nodes match, and which of them make the page."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tailer.config import Settings
from tailer.derive import unspaced
from tailer.reports import Record
from tailer.reports.resume import resume_command
from tailer.reports.selection import Selection
from tailer.reports.terms import Term, pattern_of
from tailer.transcript.content import SAID_KINDS

RANKED = 10_000  # Of what was said, and as many of the rest. Only the latest read are ranked: each costs a lookup.
MOST_EXACT_PARTS = 100  # SQLite limits the depth of an expression.
SESSIONS_ON_A_PAGE = 3  # At least, if that many have a match.
SNIPPET = 200  # Characters.

_FILTERS = {
    "start": "r.timestamp >= :start",
    "stop": "r.timestamp < :stop",
    "session_id": "t.session_id = :session_id",
    "kinds": "r.kind IN (SELECT value FROM json_each(:kinds))",
    "projects": """t.session_id IN (
        SELECT session_id FROM sessions WHERE project IN (SELECT value FROM json_each(:projects)))""",
}


class _Match(NamedTuple):
    """These sort best first."""

    is_not_said: bool
    weakness: float  # From -1 for the best match in its index, up to 0.
    age: int  # Its id, negated.
    session_id: str | None


def search(
    db: sqlite3.Connection,
    terms: Sequence[Term],
    selection: Selection,
    settings: Settings,
    *,
    limit: int,
    kinds: Sequence[str] = (),
) -> list[Record]:
    """The nodes that hold every term. What people and Claude said comes first, and then the better match."""
    if not terms:
        return []
    conditions, parameters = _conditions(terms, selection, kinds)
    matches: dict[int, _Match] = {}
    for index in _indexes_for(terms):
        matches = _matches(db, index, conditions, parameters) | matches
    pattern = pattern_of(terms)
    return [_hit(db, -match.age, pattern, settings) for match in _page(sorted(matches.values()), limit)]


def _conditions(terms: Sequence[Term], selection: Selection, kinds: Sequence[str]) -> tuple[list[str], Record]:
    parts = [part for term in terms for part in term.exact_parts]
    exact = {f"exact{number}": part for number, part in enumerate(parts[:MOST_EXACT_PARTS])}
    parameters = selection.parameters() | {
        "kinds": json.dumps(kinds) if kinds else None,
        "query": " ".join(term.phrase for term in terms if term.is_indexed),
    }
    conditions = [condition for name, condition in _FILTERS.items() if parameters[name] is not None]
    return conditions + [f"instr(r.text, :{name})" for name in exact], parameters | exact


def _indexes_for(terms: Sequence[Term]) -> list[str | None]:
    """None stands for a scan of all text."""
    indexed = [term for term in terms if term.is_indexed]
    if not indexed:
        return [None]
    return ["unspaced_fts"] if any(unspaced.occurs_in(term.text) for term in indexed) else ["nodes_fts", "unspaced_fts"]


def _matches(db: sqlite3.Connection, index: str | None, conditions: list[str], parameters: Record) -> dict[int, _Match]:
    if index:
        source, score, order = (
            f"{index}(:query) CROSS JOIN records AS r ON r.id = {index}.rowid",
            "rank",
            f"{index}.rowid",
        )
    else:
        source, score, order = "records AS r", "-1", "r.id"
    rows = []
    for of_its_kind in f"r.kind IN {SAID_KINDS}", f"r.kind NOT IN {SAID_KINDS}":
        query = f"""
            SELECT r.id, t.session_id, r.kind, {score} AS score
            FROM {source} CROSS JOIN threads AS t ON t.id = r.thread_id
            WHERE {" AND ".join([of_its_kind, *conditions])} ORDER BY {order} DESC LIMIT {RANKED}"""
        rows += db.execute(query, parameters).fetchall()
    best = min((row["score"] for row in rows), default=0)  # The scores of two indexes are not on one scale.
    return {
        row["id"]: _Match(row["kind"] not in SAID_KINDS, -row["score"] / best, -row["id"], row["session_id"])
        for row in rows
    }


def _page(ranked: list[_Match], limit: int) -> list[_Match]:
    """A session gets more than its share only of the room that the others leave."""
    share = max(1, limit // SESSIONS_ON_A_PAGE)
    seen: Counter[str | None] = Counter()
    within_share, beyond_share = [], []
    for match in ranked:
        seen[match.session_id] += 1
        if seen[match.session_id] <= share:
            within_share.append(match)
        else:
            beyond_share.append(match)
    return sorted((within_share + beyond_share)[:limit])


def _hit(db: sqlite3.Connection, node_id: int, pattern: re.Pattern[str], settings: Settings) -> Record:
    query = "SELECT id, session_id, agent_id, uuid, kind, timestamp, text FROM nodes WHERE id = ?"
    node = dict(db.execute(query, [node_id]).fetchone())
    session = db.execute("SELECT * FROM sessions WHERE session_id = ?", [node["session_id"]]).fetchone()
    snippet = _snippet(node.pop("text"), pattern)
    return node | {
        "title": session["title"] if session else None,
        "project": session["project"] if session else None,
        "snippet": snippet,
        "resume": resume_command(db, dict(session), settings) if session else None,
    }


def _snippet(text: str, pattern: re.Pattern[str]) -> str:
    start = max(0, match.start() - SNIPPET // 3) if (match := pattern.search(text)) else 0
    return "…" * bool(start) + " ".join(text[start : start + SNIPPET].split()) + "…" * (start + SNIPPET < len(text))
