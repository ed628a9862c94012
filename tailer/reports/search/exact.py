"""Find the nodes that have every term of a query, and put them in order."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from tailer.derive import unspaced
from tailer.reports.search import matches
from tailer.reports.search.matches import DIALOGUE, NOT_DIALOGUE, Match, Scope
from tailer.reports.search.query import Group, Query
from tailer.reports.search.snippets import SNIPPET
from tailer.reports.statement import AnyRow, Statement, statement
from tailer.transcript.content import SAID_KINDS

SESSIONS_ON_A_PAGE = 3  # A page has hits from at least this many sessions, if that many have a match.
FIRST_BATCH = 100  # Texts that are checked together. Each further batch is four times as large.
MOST_CHECKS_IN_SQL = 100  # SQLite limits the depth of an expression.


def find(db: sqlite3.Connection, query: Query, scope: Scope) -> set[int]:
    """Return the ids of all nodes that match."""
    candidates = matches.matching_ids(db, query.expression, scope) if query.groups else set()
    if groups := query.groups_to_check:
        return matches.filter_by_text(db, candidates, partial(_has_all, groups))
    return candidates


def count(db: sqlite3.Connection, node_ids: set[int]) -> int:
    """Return the number of matches. Looking for copies among very many would take longer than the search itself."""
    if len(node_ids) > matches.RANKED:
        return len(node_ids)
    return len(matches.ids_by_original(db, node_ids))


def in_order(
    db: sqlite3.Connection, query: Query, scope: Scope, node_ids: set[int], *, page_size: int
) -> Iterator[Match]:
    """Yield the nodes that `find` returned, the best first.

    Those with the punctuation and accents as typed come before all others. Among them, the whole text as typed comes
    first, but not at the cost of other sessions' share of a page.
    """
    remaining = set(node_ids)
    checked = set(query.groups_to_check)

    def take(stricter: Query | None) -> Iterator[Match]:
        """Yield the remaining nodes that match a stricter query, dialogue first, and remove them from `remaining`."""
        if not stricter:
            return
        groups = [group for group in stricter.groups_to_check if group not in checked]
        for kinds in DIALOGUE, NOT_DIALOGUE:
            candidates = matches.best_first(db, stricter.expression, scope, kinds) if remaining else iter(())
            for match in _with_groups(db, (each for each in candidates if each.node_id in remaining), groups):
                if match.node_id in remaining:  # It can be in both indexes.
                    remaining.remove(match.node_id)
                    yield match

    for found in chain(take(query.as_one_phrase()), take(query.as_typed())), take(query):
        yield from _shared_among_sessions(matches.without_copies(db, found), page_size)


def as_sql(query: Query, scope: Scope, limit: int) -> Statement[AnyRow]:
    """Return a simpler query for the page's SQL link. It uses one index, keeps copies, and ranks more simply."""
    index = "unspaced_fts" if unspaced.occurs_in(query.expression) else "nodes_fts"
    conditions, parameters = scope.conditions("nodes"), scope.parameters() | {"query": query.expression}
    for group_number, group in enumerate(query.groups_to_check[:MOST_CHECKS_IN_SQL]):
        texts = {f"text{group_number}_{number}": term.text for number, term in enumerate(group[:MOST_CHECKS_IN_SQL])}
        conditions.append(f"({' OR '.join(f'instr(lower(nodes.text), lower(:{name}))' for name in texts)})")
        parameters |= texts
    return statement(
        ["id, session_id, agent_id, kind, timestamp", f"substr(nodes.text, 1, {SNIPPET}) AS opening"],
        f"{index}(:query) JOIN nodes ON id = {index}.rowid" if query.expression else "nodes",
        conditions,
        f"ORDER BY kind IN {SAID_KINDS} DESC, {'rank' if query.expression else 'timestamp DESC'}",
        f"LIMIT {limit:d}",
        parameters=parameters,
    )


def _with_groups(db: sqlite3.Connection, candidates: Iterator[Match], groups: Sequence[Group]) -> Iterator[Match]:
    """Yield the candidates whose text has the groups. Few are read if many of them do."""
    if not groups:
        yield from candidates
        return
    size = FIRST_BATCH
    while batch := list(islice(candidates, size)):
        passed = matches.filter_by_text(db, [match.node_id for match in batch], partial(_has_all, groups))
        yield from (match for match in batch if match.node_id in passed)
        size *= 4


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
