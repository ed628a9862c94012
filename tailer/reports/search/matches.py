"""Ask the search indexes which nodes match, and how well."""

import heapq
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from tailer.reports.filters import Filters
from tailer.reports.statement import Parameters
from tailer.transcript.content import SAID_KINDS

RANKED = 10_000  # Ranking costs a lookup for each match, so it takes this many at a time, the latest first.
LONGEST_QUEUE = 20  # A queued message is delivered within this many prompts, if at all.
INDEXES = ("nodes_fts", "unspaced_fts")

KIND = "iif(kind = 'other' AND type = 'queue-operation', 'prompt', kind)"  # To a search, a queued prompt is a prompt.
# The node that the summary `node_rows.id` is about. Where forks have it too, this is the original.
LEAF_OF_SUMMARY = """(
    SELECT leaf_id FROM summary_leaves WHERE node_id = node_rows.id
    ORDER BY leaf_id IN (SELECT node_id FROM copies), leaf_id LIMIT 1)"""
_THREAD_OF_MATCH = f"""iif(type = 'summary',
    (SELECT thread_id FROM node_rows AS leaf WHERE leaf.id = {LEAF_OF_SUMMARY}), node_rows.thread_id)"""
_ORIGINALS = """
    SELECT r.id, coalesce(original_id, r.id), r.type = 'queue-operation'
    FROM json_each(?) CROSS JOIN node_rows AS r ON r.id = value LEFT JOIN copies ON node_id = r.id
"""
_NEXT_PROMPTS = f"""
    SELECT coalesce(original_id, prompt.id), coalesce(s.command, (SELECT text FROM searchable WHERE id = prompt.id))
    FROM node_rows AS queued CROSS JOIN turn_starts AS s
    CROSS JOIN node_rows AS prompt ON prompt.generation_id = s.generation_id AND prompt.byte_offset = s.byte_offset
    LEFT JOIN copies ON node_id = prompt.id
    WHERE queued.id = ? AND s.thread_id = queued.thread_id
        AND (s.generation_id, s.byte_offset) > (+queued.generation_id, +queued.byte_offset)
    ORDER BY s.generation_id, s.byte_offset LIMIT {LONGEST_QUEUE}
"""


class Scope(NamedTuple):
    """The nodes that a search looks at. No kinds means all kinds."""

    filters: Filters = Filters()
    kinds: Sequence[str] = ()
    left_out: frozenset[int] = frozenset()  # Ids of nodes.

    @property
    def widest(self) -> "Scope":
        """All that the reader may know of."""
        return Scope(Filters(among=self.filters.among), left_out=self.left_out)

    def conditions(self, table: str) -> list[str]:
        """Return the SQL conditions. `table` has the `session_id`. A title has no time, so its session's is used."""
        of_session = f"FROM sessions WHERE sessions.session_id = {table}.session_id"
        start, end = (f"coalesce(timestamp, (SELECT {time} {of_session}))" for time in ("started_at", "ended_at"))
        of_kinds = [f"{KIND} IN (SELECT value FROM json_each(:kinds))"] if self.kinds else []
        return self.filters.conditions(start, end) + of_kinds

    def parameters(self) -> Parameters:
        return self.filters.parameters() | {"kinds": json.dumps(self.kinds)}


class NodeKinds(NamedTuple):
    """Some kinds of nodes, and how SQLite should find them."""

    condition: str
    indexed_by: str = ""
    thread: str = _THREAD_OF_MATCH


DIALOGUE = NodeKinds(f"kind IN {SAID_KINDS}", "INDEXED BY node_rows_of_dialogue", thread="thread_id")
NOT_DIALOGUE = NodeKinds(f"kind NOT IN {SAID_KINDS}")
TITLES = NodeKinds(
    "kind = 'other' AND type IN ('ai-title', 'custom-title', 'summary')", "INDEXED BY node_rows_of_other_types"
)
ALL_NODES = NodeKinds("1")


class Match(NamedTuple):
    """A matching node. Matches sort from the worst to the best, and equal ones from the earliest to the latest."""

    score: float
    timestamp: str  # A node's id does not show its age, because a backfill reads the oldest files last.
    node_id: int
    session_id: str | None


def matching_ids(db: sqlite3.Connection, expression: str, scope: Scope) -> set[int]:
    """Return the ids of the nodes that match an FTS5 expression. All nodes with text match an empty one."""
    ids = set()
    for index in INDEXES if expression else [None]:
        source = _joined(index, scope, ALL_NODES) if scope.conditions("threads") else _found_in(index)
        query = f"SELECT json_group_array(found.id) FROM {source}"  # One value is read much faster than many rows.
        ids.update(json.loads(db.execute(query, scope.parameters() | {"query": expression}).fetchone()[0]))
    return ids - scope.left_out


def best_first(db: sqlite3.Connection, expression: str, scope: Scope, kinds: NodeKinds) -> Iterator[Match]:
    """Yield the matches by their BM25. The best in each index has the score 1. A node can be in both indexes."""
    indexes = INDEXES if expression else [None]
    return heapq.merge(*(_best_in(db, index, expression, scope, kinds) for index in indexes), reverse=True)


def ids_of(db: sqlite3.Connection, kinds: NodeKinds) -> set[int]:
    query = f"SELECT json_group_array(id) FROM node_rows {kinds.indexed_by} WHERE {kinds.condition}"
    return set(json.loads(db.execute(query).fetchone()[0]))


def filter_by_text(db: sqlite3.Connection, node_ids: Collection[int], check: Callable[[str], bool]) -> set[int]:
    """Return the nodes whose text passes the check. A long text that many nodes share is checked once."""
    passed = set()
    nodes_of_long_text = defaultdict(list)
    query = "SELECT r.id, r.long_text_id, r.text FROM json_each(?) CROSS JOIN node_rows AS r ON r.id = value"
    for node_id, long_text_id, text in db.execute(query, [json.dumps(sorted(node_ids))]):
        if long_text_id is not None:
            nodes_of_long_text[long_text_id].append(node_id)
        elif check(text):
            passed.add(node_id)
    for long_text_id, ids in nodes_of_long_text.items():
        if check(db.execute("SELECT text FROM long_texts WHERE id = ?", [long_text_id]).fetchone()[0]):
            passed.update(ids)
    return passed


def without_copies(db: sqlite3.Connection, ranked: Iterable[Match]) -> Iterator[Match]:
    """Leave out the matches that forks copied. A copy has the same score, so it is usually next to its original."""
    listed: set[int] = set()
    for _, with_one_score in groupby(ranked, attrgetter("score")):
        group = list(with_one_score)
        by_original = ids_by_original(db, [match.node_id for match in group])
        # A copy stands in for an original that the filters leave out.
        chosen = {each if each in ids else ids[0] for each, ids in by_original.items() if each not in listed}
        listed.update(by_original)
        yield from (match for match in group if match.node_id in chosen)


def ids_by_original(db: sqlite3.Connection, node_ids: Collection[int]) -> dict[int, list[int]]:
    """Group the nodes by the id of their record's original."""
    by_original = defaultdict(list)
    for node_id, original_id, is_queued in db.execute(_ORIGINALS, [json.dumps(sorted(node_ids))]):
        prompt_id = _delivered_as(db, node_id) if is_queued else None
        by_original[prompt_id or original_id].append(node_id)
    return by_original


def _delivered_as(db: sqlite3.Connection, queued_id: int) -> int | None:
    """Return the prompt that a queued message became. Claude Code can join several into one, each on its own lines."""
    (queued,) = db.execute("SELECT text FROM searchable WHERE id = ?", [queued_id]).fetchone()
    prompts = db.execute(_NEXT_PROMPTS, [queued_id])
    lines = f"\n{queued.strip()}\n"
    return next((node_id for node_id, text in prompts if text and lines in f"\n{text.strip()}\n"), None)


def _best_in(
    db: sqlite3.Connection, index: str | None, expression: str, scope: Scope, kinds: NodeKinds
) -> Iterator[Match]:
    """Yield the matches in one index, or in a scan of all text. Nothing is read until the first is needed."""
    source, parameters = _joined(index, scope, kinds), scope.parameters() | {"query": expression}
    latest_first = db.execute(f"SELECT found.id FROM {source} ORDER BY timestamp DESC, found.id DESC", parameters)
    # With `+`, FTS5 runs the search once, and not once for each id.
    in_batch = f"{'+' if index else ''}found.id IN (SELECT value FROM json_each(:batch))"
    ranked = f"SELECT score, coalesce(timestamp, ''), found.id, session_id FROM {source} AND {in_batch}"
    best = None  # The scores of two indexes are not on one scale.
    while batch := [node_id for (node_id,) in latest_first.fetchmany(RANKED)]:
        rows = db.execute(ranked, parameters | {"batch": json.dumps(batch)})
        for score, timestamp, node_id, session_id in sorted(map(tuple, rows), reverse=True):
            if node_id not in scope.left_out:
                best = best or score
                yield Match(score / best, timestamp, node_id, session_id)


def _found_in(index: str | None) -> str:
    if not index:
        return "(SELECT id, 1 AS score FROM searchable) AS found"
    return f"(SELECT rowid AS id, -rank AS score FROM {index}(:query)) AS found"  # A better match has a lower rank.


def _joined(index: str | None, scope: Scope, kinds: NodeKinds) -> str:
    return f"""
        {_found_in(index)}
        CROSS JOIN node_rows {kinds.indexed_by} ON node_rows.id = found.id
        CROSS JOIN threads ON threads.id = {kinds.thread}
        WHERE {" AND ".join([kinds.condition, *scope.conditions("threads")])}"""
