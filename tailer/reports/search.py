"""Search the text of the nodes, and choose which matches to show."""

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
from tailer.reports.filters import Filters
from tailer.reports.resume import resume_command
from tailer.reports.statement import Statement, statement
from tailer.reports.terms import Term, pattern_of
from tailer.rules import unspaced
from tailer.transcript.content import SAID_KINDS

# Ranking costs a lookup for each match. So only this many of the latest are ranked, in the dialogue and outside it.
RANKED = 10_000
MOST_EXACT_PARTS = 100  # SQLite limits the depth of an expression.
SESSIONS_ON_A_PAGE = 3  # The hits come from at least this many sessions, if that many have a match.
SNIPPET = 200  # Characters.


class _Match(NamedTuple):
    """A matching node. Matches sort from the weakest to the strongest, and equal ones in the order they were read."""

    strength: float  # The best match in each index has 1.
    node_id: int
    session_id: str | None


def search(
    db: sqlite3.Connection,
    terms: Sequence[Term],
    filters: Filters,
    settings: Settings,
    *,
    limit: int,
    kinds: Sequence[str] = (),
) -> list[ResultRow]:
    """Return the nodes that contain every term. Dialogue comes before other nodes, and then better matches first."""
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


def matching(terms: Sequence[Term], filters: Filters, kinds: Sequence[str], limit: int) -> Statement:
    """Return a simpler query for the page's SQL link. It uses only one index, and has no limit for each session."""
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
    terms: Sequence[Term], filters: Filters, kinds: Sequence[str], text_column: str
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
    """Return the names of the indexes to search. None stands for a scan of all text."""
    indexed = [term for term in terms if term.is_indexed]
    if not indexed:
        return [None]
    return ["unspaced_fts"] if any(unspaced.occurs_in(term.text) for term in indexed) else ["nodes_fts", "unspaced_fts"]


def _matches(
    db: sqlite3.Connection, index: str | None, conditions: list[str], parameters: ResultRow, *, in_dialogue: bool
) -> Iterator[_Match]:
    """Yield the matches in one index, the best first. Nothing is read until the first is needed."""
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
    """Return the ids of the nodes to show, in the order given.

    Each session has a share of the limit. It gets more than that only if the other sessions leave room.
    """
    share = max(1, limit // SESSIONS_ON_A_PAGE)
    of_session: Counter[str | None] = Counter()
    is_within_share: dict[int, bool] = {}
    room = limit
    for _, node_id, session_id in best_first:
        if node_id not in is_within_share:  # A node can be in both indexes.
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
    """Return the text around this index as one short line."""
    start = max(0, index - SNIPPET // 3)
    before = "…" if start else ""
    after = "…" if start + SNIPPET < len(text) else ""
    return before + " ".join(text[start : start + SNIPPET].split()) + after
