"""Search the text of the nodes, and return one page of hits: the exact ones, and then near ones.

`query` parses what was typed into `terms`. `exact` and `near` find the hits, both through `matches`, which has the SQL.
"""

import sqlite3
import sys
from collections.abc import Sequence
from itertools import islice
from typing import Literal, NamedTuple

from tailer.config import Settings
from tailer.reports import ResultRow, sessions
from tailer.reports.resume import resume_command
from tailer.reports.search import exact, near
from tailer.reports.search.empty import Hidden, hidden_hits
from tailer.reports.search.matches import Scope
from tailer.reports.search.query import Query
from tailer.reports.search.snippets import best_snippet, marks
from tailer.reports.search.terms import Span, Term

FEW = 10  # Near hits follow by themselves if there are fewer exact hits than this.


class Results(NamedTuple):
    hits: list[ResultRow]
    matches: int  # The exact hits of all pages.
    start: int  # How many hits come before this page.
    has_more: bool
    has_looked_near: bool
    corrections: dict[str, str]  # Each typo, with the word that the near hits have instead.
    hidden: list[Hidden]
    exact_terms: Sequence[Term]
    near_terms: Sequence[Term]

    def marks(self, hit: ResultRow, snippet: str) -> list[Span]:
        """Return what to mark in a hit's snippet, as it is laid out for showing."""
        return marks(snippet, self.exact_terms if hit["is_exact"] else self.near_terms)


def search(
    db: sqlite3.Connection,
    query: Query,
    scope: Scope,
    settings: Settings,
    *,
    limit: int,
    start: int = 0,
    with_near: Literal["never", "after_few", "always"] = "after_few",
    with_copies: bool = False,
) -> Results:
    """Return `limit` hits, after the first `start`. `with_copies` lists a hit again for each fork that copied it."""
    stop = min(start + limit, sys.maxsize - 1)
    exact_ids = exact.find(db, query, scope)
    in_order = exact.in_order(db, query, scope, exact_ids, page_size=limit, with_copies=with_copies)
    found = list(islice(in_order, stop + 1))  # One more shows if there is a next page.
    wants_near = with_near == "always" or (with_near == "after_few" and len(found) < FEW)
    looks_near = wants_near and len(found) <= stop and query.has_unquoted_words
    near_hits = near.find(db, query, scope, exact_ids) if looks_near else near.NearHits()
    found += islice(near_hits.matches, stop + 1 - len(found))

    exact_terms = list(dict.fromkeys(term for each in (*query.stricter(), query) for term in each.terms))
    hits = []
    for match in found[start:stop]:
        is_exact = match.node_id in exact_ids
        hit = _hit(db, match.node_id, exact_terms if is_exact else near_hits.terms, settings)
        hits.append(hit | {"is_exact": is_exact})
    hidden = [] if exact_ids else _hidden(db, query, scope, with_near=looks_near and not found, with_copies=with_copies)
    return Results(
        hits=hits,
        matches=exact.count(db, exact_ids, with_copies=with_copies),
        start=start,
        has_more=len(found) > stop,
        has_looked_near=looks_near,
        corrections={} if all(hit["is_exact"] for hit in hits) else dict(near_hits.corrections),
        hidden=hidden,
        exact_terms=exact_terms,
        near_terms=near_hits.terms,
    )


def _hidden(db: sqlite3.Connection, query: Query, scope: Scope, *, with_near: bool, with_copies: bool) -> list[Hidden]:
    """Return the exact hits that the filters hide, or else the near ones."""

    def count_exact(wider: Scope) -> int:
        return exact.count(db, exact.find(db, query, wider), with_copies=with_copies)

    def count_near(wider: Scope) -> int:
        return len(list(near.find(db, query, wider, exact_ids=set()).matches))

    hidden = hidden_hits(scope, count_exact, is_exact=True)
    return hidden_hits(scope, count_near, is_exact=False) if with_near and not hidden else hidden


def _hit(db: sqlite3.Connection, node_id: int, terms: Sequence[Term], settings: Settings) -> ResultRow:
    query = "SELECT id, session_id, agent_id, uuid, kind, timestamp, text FROM nodes WHERE id = ?"
    node = dict(db.execute(query, [node_id]).fetchone())
    session = sessions.find(db, node["session_id"])
    text = node.pop("text")
    return node | {
        "title": session["title"] if session else None,
        "project": session["project"] if session else None,
        "snippet": best_snippet(text, terms),
        "resume": resume_command(db, session, settings) if session else None,
    }
