"""Full-text search: which nodes match, and which of them make the page."""

import heapq
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tailer.config import Settings
from tailer.reports import ResultRow, sessions
from tailer.reports.resume import resume_command
from tailer.reports.selection import Selection
from tailer.reports.statement import Statement, statement
from tailer.reports.terms import Term, pattern_of
from tailer.rules import unspaced
from tailer.transcript.content import SAID_KINDS

RANKED = 10_000  # Of what was said, and as many of the rest. Only the latest read are ranked: each costs a lookup.
MOST_EXACT_PARTS = 100  # SQLite limits the depth of an expression.
SESSIONS_ON_A_PAGE = 3  # At least, if that many have a match.
SNIPPET = 200  # Characters.


class _Match(NamedTuple):
    """These sort from the weakest to the strongest, and of equal ones by when they were read."""

    strength: float  # Up to 1, for the best match in its index.
    node_id: int
    session_id: str | None


def search(
    db: sqlite3.Connection,
    terms: Sequence[Term],
    filters: Selection,
    settings: Settings,
    *,
    limit: int,
    kinds: Sequence[str] = (),
) -> list[ResultRow]:
    """The nodes that hold every term. What people and Claude said comes first, and then the better match."""
    if not terms:
        return []
    text_column = "(SELECT text FROM searchable WHERE id = nodes.id)"  # In `_matches`, `nodes` stands for `node_rows`.
    conditions, parameters = _conditions(terms, filters, kinds, text_column)
    indexes = _indexes_for(terms)
    best_first = chain.from_iterable(
        heapq.merge(
            *(_matches(db, index, conditions, parameters, in_dialogue=in_dialogue) for index in indexes), reverse=True
        )
        for in_dialogue in (True, False)
    )
    pattern = pattern_of(terms)
    return [_hit(db, node_id, pattern, settings) for node_id in _choose_hits(best_first, limit)]


def matching(terms: Sequence[Term], filters: Selection, kinds: Sequence[str], limit: int) -> Statement:
    """The matches of the first index in one statement. `search` also limits how many one session gets."""
    index = _indexes_for(terms)[0]
    conditions, parameters = _conditions(terms, filters, kinds, "nodes.text")
    return statement(
        ["id, session_id, agent_id, kind, timestamp", f"substr(nodes.text, 1, {SNIPPET}) AS opening"],
        f"{index}(:query) JOIN nodes ON id = {index}.rowid" if index else "nodes",
        conditions,
        f"ORDER BY kind IN {SAID_KINDS} DESC, {'rank' if index else 'id DESC'}",
        f"LIMIT {limit:d}",
        parameters=parameters,
    )


def _conditions(
    terms: Sequence[Term], filters: Selection, kinds: Sequence[str], text_column: str
) -> tuple[list[str], ResultRow]:
    parts = [part for term in terms for part in term.exact_parts]
    exact = {f"exact{number}": part for number, part in enumerate(parts[:MOST_EXACT_PARTS])}
    conditions = filters.conditions("timestamp")
    if kinds:
        conditions.append("kind IN (SELECT value FROM json_each(:kinds))")
    conditions += [f"instr({text_column}, :{name})" for name in exact]
    query = " ".join(term.phrase for term in terms if term.is_indexed)
    return conditions, filters.parameters() | exact | {"kinds": json.dumps(kinds), "query": query}


def _indexes_for(terms: Sequence[Term]) -> list[str | None]:
    """None stands for a scan of all text."""
    indexed = [term for term in terms if term.is_indexed]
    if not indexed:
        return [None]
    return ["unspaced_fts"] if any(unspaced.occurs_in(term.text) for term in indexed) else ["nodes_fts", "unspaced_fts"]


def _matches(
    db: sqlite3.Connection, index: str | None, conditions: list[str], parameters: ResultRow, *, in_dialogue: bool
) -> Iterator[_Match]:
    """The best first. Nothing is read until one is asked for."""
    source = "node_rows AS nodes INDEXED BY node_rows_of_dialogue" if in_dialogue else "node_rows AS nodes"
    score, order = "1", "nodes.id"
    if index:
        source = f"{index}(:query) CROSS JOIN {source} ON nodes.id = {index}.rowid"
        score, order = "-rank", f"{index}.rowid"  # FTS5 gives a better match a lower rank.
    kind_condition = f"kind {'IN' if in_dialogue else 'NOT IN'} {SAID_KINDS}"
    query = f"""
        SELECT * FROM (
            SELECT {score} AS score, nodes.id, session_id FROM {source} CROSS JOIN threads ON threads.id = thread_id
            WHERE {" AND ".join([kind_condition, *conditions])} ORDER BY {order} DESC LIMIT {RANKED})
        ORDER BY score DESC, id DESC"""
    best = None  # The scores of two indexes are not on one scale.
    for match_score, node_id, session_id in db.execute(query, parameters).fetchall():
        best = best or match_score
        yield _Match(match_score / best, node_id, session_id)


def _choose_hits(best_first: Iterable[_Match], limit: int) -> list[int]:
    """Node ids, in the order given. A session gets more than its share only of the room that the others leave."""
    share = max(1, limit // SESSIONS_ON_A_PAGE)
    of_session: Counter[str | None] = Counter()
    is_within_share: dict[int, bool] = {}
    room = limit
    for _, node_id, session_id in best_first:
        if node_id not in is_within_share:  # Both indexes can have it.
            of_session[session_id] += 1
            is_within_share[node_id] = of_session[session_id] <= share
            room -= is_within_share[node_id]
        if not room:
            break
    fillers = set([node_id for node_id, is_within in is_within_share.items() if not is_within][:room])
    return [node_id for node_id, is_within in is_within_share.items() if is_within or node_id in fillers]


def _hit(db: sqlite3.Connection, node_id: int, pattern: re.Pattern[str], settings: Settings) -> ResultRow:
    query = "SELECT id, session_id, agent_id, uuid, kind, timestamp, text FROM nodes WHERE id = ?"
    node = dict(db.execute(query, [node_id]).fetchone())
    session = sessions.find(db, node["session_id"])
    text = node.pop("text")
    match = pattern.search(text)
    return node | {
        "title": session["title"] if session else None,
        "project": session["project"] if session else None,
        "snippet": snippet_around(text, match.start() if match else 0),
        "resume": resume_command(db, session, settings) if session else None,
    }


def snippet_around(text: str, index: int) -> str:
    start = max(0, index - SNIPPET // 3)
    before = "…" if start else ""
    after = "…" if start + SNIPPET < len(text) else ""
    return before + " ".join(text[start : start + SNIPPET].split()) + after
