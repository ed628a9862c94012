"""Find the nodes that have every term of a query, and put them in order."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from tailer.reports.search import matches
from tailer.reports.search.matches import DIALOGUE, NOT_DIALOGUE, Match, Scope
from tailer.reports.search.query import Group, Query
from tailer.reports.search.snippets import SNIPPET
from tailer.reports.statement import Statement, statement
from tailer.rules import unspaced
from tailer.transcript.content import SAID_KINDS

SESSIONS_ON_A_PAGE = 3  # A page has hits from at least this many sessions, if that many have a match.
MOST_CHECKS_IN_SQL = 100  # SQLite limits the depth of an expression.


def find(db: sqlite3.Connection, query: Query, scope: Scope) -> set[int]:
    """Return the ids of all nodes that match."""
    candidates = matches.matching_ids(db, query.expression, scope) if query.groups else set()
    if groups := query.groups_to_check:
        return matches.passing(db, candidates, partial(_has_all, groups))
    return candidates


def count(db: sqlite3.Connection, node_ids: set[int], *, with_copies: bool) -> int:
    """Return the number of matches. Looking for copies among very many would take longer than the search itself."""
    if with_copies or len(node_ids) > matches.RANKED:
        return len(node_ids)
    return len(node_ids) - len(matches.copies_among(db, node_ids))


def in_order(
    db: sqlite3.Connection, query: Query, scope: Scope, node_ids: set[int], *, page_size: int, with_copies: bool
) -> Iterator[Match]:
    """Yield the nodes that `find` returned: first those with the text as typed, and in each such set dialogue first."""
    remaining = set(node_ids)
    checked = set(query.groups_to_check)
    for each in *query.stricter(), query:
        groups = [group for group in each.groups_to_check if group not in checked]
        found = _take(db, each.expression, groups, scope, remaining)
        yield from _shared_among_sessions(found if with_copies else matches.without_copies(db, found), page_size)


def as_sql(query: Query, scope: Scope, limit: int) -> Statement:
    """Return a simpler query for the page's SQL link. It uses one index, keeps copies, and ranks more simply."""
    index = "unspaced_fts" if unspaced.occurs_in(query.expression) else "nodes_fts"
    conditions, parameters = scope.conditions(), scope.parameters() | {"query": query.expression}
    for group_number, group in enumerate(query.groups_to_check[:MOST_CHECKS_IN_SQL]):
        texts = {f"text{group_number}_{number}": term.text for number, term in enumerate(group[:MOST_CHECKS_IN_SQL])}
        conditions.append(f"({' OR '.join(f'instr(lower(nodes.text), lower(:{name}))' for name in texts)})")
        parameters |= texts
    return statement(
        ["id, session_id, agent_id, kind, timestamp", f"substr(nodes.text, 1, {SNIPPET}) AS opening"],
        f"{index}(:query) JOIN nodes ON id = {index}.rowid" if query.expression else "nodes",
        conditions,
        f"ORDER BY kind IN {SAID_KINDS} DESC, {'rank' if query.expression else 'id DESC'}",
        f"LIMIT {limit:d}",
        parameters=parameters,
    )


def _take(
    db: sqlite3.Connection, expression: str, groups: Sequence[Group], scope: Scope, remaining: set[int]
) -> Iterator[Match]:
    """Yield the remaining nodes that match the expression and have the groups. Remove each from `remaining`."""
    has_all = partial(_has_all, groups)
    for part in DIALOGUE, NOT_DIALOGUE:
        for match in matches.best_first(db, expression, scope, part) if remaining else ():
            if match.node_id in remaining and (not groups or matches.passing(db, [match.node_id], has_all)):
                remaining.remove(match.node_id)
                yield match


def _has_all(groups: Sequence[Group], text: str) -> bool:
    return all(any(term.occurs_in(text) for term in group) for group in groups)


def _shared_among_sessions(best_first: Iterable[Match], page_size: int) -> Iterator[Match]:
    """Yield the matches page by page. A session gets more than its share of a page only if the others leave room."""
    share = max(1, page_size // SESSIONS_ON_A_PAGE)
    unread = iter(best_first)
    waiting: list[Match] = []
    while True:
        seen, chosen = [], set()
        of_session: Counter[str | None] = Counter()
        earlier = iter(waiting)
        for match in chain(earlier, unread):
            seen.append(match)
            of_session[match.session_id] += 1
            if of_session[match.session_id] <= share:
                chosen.add(match)
            if len(chosen) == page_size:
                break
        if not seen:
            return
        over_their_share = [match for match in seen if match not in chosen]
        room = page_size - len(chosen)
        chosen.update(over_their_share[:room])
        yield from (match for match in seen if match in chosen)
        waiting = [*over_their_share[room:], *earlier]
