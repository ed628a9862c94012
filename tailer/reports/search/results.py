"""Return one page of hits: the exact ones, and then near ones."""

import sqlite3
import sys
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple, TypedDict

from tailer.config import Settings
from tailer.reports.search import exact, left_out, near
from tailer.reports.search.matches import KIND, LEAF_OF_SUMMARY, Scope
from tailer.reports.search.near import NearHits
from tailer.reports.search.query import Query
from tailer.reports.search.snippets import best_snippet, marks
from tailer.reports.search.terms import Span, Term
from tailer.reports.sessions import listing
from tailer.reports.sessions.resume import resume_command

FEW = 10  # Near hits follow by themselves if there are fewer exact hits than this.

_HIT = f"""
    SELECT
        place.id, session_id, agent_id, place.uuid, place.timestamp,
        (SELECT {KIND} FROM node_rows AS hit WHERE hit.id = node_rows.id) AS kind,
        (SELECT text FROM searchable WHERE id = node_rows.id) AS text
    FROM node_rows CROSS JOIN node_rows AS place ON place.id = coalesce({LEAF_OF_SUMMARY}, node_rows.id)
    CROSS JOIN threads ON threads.id = place.thread_id WHERE node_rows.id = ?
"""
_FIELD_OF_FILTER = {"since": "start_ms", "until": "stop_ms", "project": "projects", "session": "session_id"}


class Hidden(NamedTuple):
    """The hits that a search would have without some of its filters."""

    filters: list[str]  # Each is since, until, project, session or kind.
    hits: int
    is_exact: bool


class Hit(TypedDict):
    id: int  # The node's. For a summary, this and the next four are those of the node that it is about.
    session_id: str | None
    agent_id: str | None
    uuid: str | None
    timestamp: str | None
    kind: str
    title: str | None
    project: str | None
    snippet: str
    resume: str | None  # The command that resumes its session.
    is_exact: bool


class Results(NamedTuple):
    query: Query
    exact_terms: Sequence[Term]
    hits: list[Hit]
    matches: int  # The exact hits of all pages.
    start: int  # How many hits come before this page.
    has_more: bool
    near_hits: NearHits | None  # None if they were not looked for.
    hidden: list[Hidden]

    def marks(self, hit: Hit, snippet: str) -> list[Span]:
        """Return what to mark in a hit's snippet, as it is laid out for showing."""
        return marks(snippet, self.near_hits.terms if self.near_hits and not hit["is_exact"] else self.exact_terms)


def search(
    db: sqlite3.Connection,
    query: Query,
    scope: Scope,
    settings: Settings,
    *,
    limit: int,
    start: int = 0,
    with_near: Literal["never", "after_few", "always"] = "after_few",
    is_for_claude: bool = False,
) -> Results:
    """Return `limit` hits, after the first `start`. A hit that forks copied is listed once."""
    scope = scope._replace(left_out=left_out.node_ids(db, with_own_prompts=is_for_claude))
    stop = min(start + limit, sys.maxsize - 1)
    exact_ids = exact.find(db, query, scope)
    in_order = exact.in_order(db, query, scope, exact_ids, page_size=limit)
    found = list(islice(in_order, stop + 1))  # One more shows if there is a next page.

    near_hits = None
    is_near_wanted = with_near == "always" or (with_near == "after_few" and len(found) < FEW)
    if is_near_wanted and len(found) <= stop and query.has_unquoted_words:
        near_hits = near.find(db, query, scope, exact_ids)
        found += islice(near_hits.matches, stop + 1 - len(found))

    hidden = [] if exact_ids else _hidden_matches(db, query, scope)
    if near_hits and not (found or hidden):
        hidden = _hidden_near_hits(db, query, scope)

    exact_terms = query.terms_to_mark
    hits = []
    for match in found[start:stop]:
        is_exact = match.node_id in exact_ids
        terms = near_hits.terms if near_hits and not is_exact else exact_terms
        hits.append(_hit(db, match.node_id, terms, settings, is_exact=is_exact))
    return Results(
        query=query,
        exact_terms=exact_terms,
        hits=hits,
        matches=exact.count(db, exact_ids),
        start=start,
        has_more=len(found) > stop,
        near_hits=near_hits,
        hidden=hidden,
    )


def _hidden_matches(db: sqlite3.Connection, query: Query, scope: Scope) -> list[Hidden]:
    def count_in(wider: Scope) -> int:
        return exact.count(db, exact.find(db, query, wider))

    return _hidden_hits(scope, count_in, is_exact=True)


def _hidden_near_hits(db: sqlite3.Connection, query: Query, scope: Scope) -> list[Hidden]:
    def count_in(wider: Scope) -> int:
        return len(list(near.find(db, query, wider, exact_ids=set()).matches))

    return _hidden_hits(scope, count_in, is_exact=False)


def _hidden_hits(scope: Scope, count_in: Callable[[Scope], int], *, is_exact: bool) -> list[Hidden]:
    """Return each filter that alone hides all hits. If none does, but they do so together, return them as one."""
    names = [name for name, field in _FIELD_OF_FILTER.items() if getattr(scope.filters, field) is not None]
    names += ["kind"] if scope.kinds else []
    unfiltered = count_in(scope.widest) if names else 0
    if not unfiltered:
        return []
    each = [Hidden([name], count_in(_without(scope, name)), is_exact) for name in names] if len(names) > 1 else []
    return [hidden for hidden in each if hidden.hits] or [Hidden(names, unfiltered, is_exact)]


def _without(scope: Scope, name: str) -> Scope:
    if name == "kind":
        return scope._replace(kinds=())
    unset: dict[str, Any] = {_FIELD_OF_FILTER[name]: None}
    return scope._replace(filters=scope.filters._replace(**unset))


def _hit(db: sqlite3.Connection, node_id: int, terms: Sequence[Term], settings: Settings, *, is_exact: bool) -> Hit:
    node = db.execute(_HIT, [node_id]).fetchone()
    session = listing.find(db, node["session_id"])
    return {
        "id": node["id"],
        "session_id": node["session_id"],
        "agent_id": node["agent_id"],
        "uuid": node["uuid"],
        "kind": node["kind"],
        "timestamp": node["timestamp"],
        "title": session["title"] if session else None,
        "project": session["project"] if session else None,
        "snippet": best_snippet(node["text"], terms),
        "resume": resume_command(session["session_id"], settings) if session else None,
        "is_exact": is_exact,
    }
