"""Full-text search: which nodes match, and which of them make the page."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from tailer.config import Settings
from tailer.derive import unspaced
from tailer.reports import Record
from tailer.reports.resume import resume_command
from tailer.reports.selection import Selection
from tailer.reports.statement import Statement, statement
from tailer.reports.terms import Term, pattern_of
from tailer.transcript.content import SAID_KINDS

RANKED = 10_000  # Of what was said, and as many of the rest. Only the latest read are ranked: each costs a lookup.
MOST_EXACT_PARTS = 100  # SQLite limits the depth of an expression.
SESSIONS_ON_A_PAGE = 3  # At least, if that many have a match.
SNIPPET = 200  # Characters.


class _Match(NamedTuple):
    node_id: int
    session_id: str | None
    was_said: bool
    strength: float  # Up to 1, for the best match in its index.


def _best_first(matches: Iterable[_Match]) -> list[_Match]:
    """Of equal ones, the latest read."""
    return sorted(matches, key=attrgetter("was_said", "strength", "node_id"), reverse=True)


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
    return [_hit(db, match.node_id, pattern, settings) for match in _page(matches.values(), limit)]


def matching(terms: Sequence[Term], selection: Selection, kinds: Sequence[str], limit: int) -> Statement:
    """The matches of the first index in one statement. `search` also limits how many one session gets."""
    index = _indexes_for(terms)[0]
    conditions, parameters = _conditions(terms, selection, kinds)
    return statement(
        ["id, session_id, agent_id, kind, timestamp", f"substr(nodes.text, 1, {SNIPPET}) AS opening"],
        _source(index),
        conditions,
        f"ORDER BY kind IN {SAID_KINDS} DESC, {'rank' if index else 'id DESC'}",
        f"LIMIT {limit:d}",
        parameters=parameters,
    )


def _source(index: str | None) -> str:
    return f"{index}(:query) CROSS JOIN nodes ON id = {index}.rowid" if index else "nodes"


def _conditions(terms: Sequence[Term], selection: Selection, kinds: Sequence[str]) -> tuple[list[str], Record]:
    parts = [part for term in terms for part in term.exact_parts]
    exact = {f"exact{number}": part for number, part in enumerate(parts[:MOST_EXACT_PARTS])}
    conditions = selection.conditions("timestamp")
    if kinds:
        conditions.append("kind IN (SELECT value FROM json_each(:kinds))")
    conditions += [f"instr(nodes.text, :{name})" for name in exact]
    query = " ".join(term.phrase for term in terms if term.is_indexed)
    return conditions, selection.parameters() | exact | {"kinds": json.dumps(kinds), "query": query}


def _indexes_for(terms: Sequence[Term]) -> list[str | None]:
    """None stands for a scan of all text."""
    indexed = [term for term in terms if term.is_indexed]
    if not indexed:
        return [None]
    return ["unspaced_fts"] if any(unspaced.occurs_in(term.text) for term in indexed) else ["nodes_fts", "unspaced_fts"]


def _matches(db: sqlite3.Connection, index: str | None, conditions: list[str], parameters: Record) -> dict[int, _Match]:
    score = "-rank" if index else "1"  # FTS5 gives a better match a lower rank.
    order = f"{index}.rowid" if index else "id"
    rows = []
    for of_its_kind in f"kind IN {SAID_KINDS}", f"kind NOT IN {SAID_KINDS}":
        query = f"""
            SELECT id, session_id, kind, {score} AS score FROM {_source(index)}
            WHERE {" AND ".join([of_its_kind, *conditions])} ORDER BY {order} DESC LIMIT {RANKED}"""
        rows += db.execute(query, parameters).fetchall()
    best = max((row["score"] for row in rows), default=0)  # The scores of two indexes are not on one scale.
    return {
        row["id"]: _Match(
            row["id"], row["session_id"], was_said=row["kind"] in SAID_KINDS, strength=row["score"] / best
        )
        for row in rows
    }


def _page(matches: Iterable[_Match], limit: int) -> list[_Match]:
    """A session gets more than its share only of the room that the others leave."""
    share = max(1, limit // SESSIONS_ON_A_PAGE)
    seen: Counter[str | None] = Counter()
    within_share, beyond_share = [], []
    for match in _best_first(matches):
        seen[match.session_id] += 1
        if seen[match.session_id] <= share:
            within_share.append(match)
        else:
            beyond_share.append(match)
    return _best_first((within_share + beyond_share)[:limit])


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
