"""Find near hits: for each session, the message that has the most of a query's rarer words."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from tailer.reports.search import exact, matches
from tailer.reports.search.matches import ALL_NODES, DIALOGUE, NOT_DIALOGUE, TITLES, Match, Scope
from tailer.reports.search.query import Group, Query, expression_of
from tailer.reports.search.terms import Term
from tailer.reports.search.words import STOP_WORDS, correction_of, forms_of, topic_words

MOST_WORDS = 12  # Of a longer query, only the longest words count. They tend to be the rarest.
MOST_CORRECTIONS = 3  # Each takes hundreds of lookups.
MOST_RANKED = 5_000  # Matches, for all words together. The rarest words come first.
UNRANKED_SCORE = 0.7  # A word that was too common to rank counts as a typical match would.

# A session is near if it has this share of the words' weight. It needs more if half of the words occur nowhere.
MIN_SHARE = 0.3
MIN_SHARE_IF_HALF_UNKNOWN = 0.4
MIN_RELATIVE_SCORE = 0.5  # A near hit has at least this share of the best one's score.


class NearHits(NamedTuple):
    matches: Iterable[Match] = ()  # The best first.
    terms: Sequence[Term] = ()  # What to mark in them.
    corrections: Sequence[tuple[str, str]] = ()  # Each typo, with the word that was looked for instead.


class _Word(NamedTuple):
    forms: Group
    node_ids: set[int]  # All nodes that have it, whatever the filters.
    frequency: int  # How many of those are dialogue or titles.


def find(db: sqlite3.Connection, query: Query, scope: Scope, exact_ids: set[int]) -> NearHits:
    """Return the near hits among the nodes that are no exact hits. What is in quotes has to be in each of them."""
    quoted = Query(tuple(group for group in query.groups if any(term.is_quoted for term in group)))
    dialogue = matches.ids_of(db, DIALOGUE) | matches.ids_of(db, TITLES)
    words, corrections = _look_up(db, [group for group in query.groups if group not in quoted.groups], scope, dialogue)
    words += [_word(db, group, scope, dialogue) for group in quoted.groups[:MOST_WORDS] if expression_of(group)]
    if not words:
        return NearHits()
    allowed = exact.find(db, quoted, scope) if quoted.groups else None

    def is_eligible(match: Match) -> bool:
        return match.node_id not in exact_ids and (allowed is None or match.node_id in allowed)

    found = list(filter(is_eligible, _in_near_sessions(db, words, scope, len(dialogue))))
    if not (found or exact_ids):  # Tool output is long and has many words by chance, so it needs all of them.
        every_word = Query(tuple(word.forms for word in words)).expression
        with_every_word = islice(matches.best_first(db, every_word, scope, NOT_DIALOGUE), MOST_RANKED)
        found = list(filter(is_eligible, with_every_word))
    if not found:
        return NearHits()
    good = [match for match in found if match.score >= MIN_RELATIVE_SCORE * found[0].score]
    terms = [term for word in words for term in word.forms]
    return NearHits(_first_of_each_session(matches.without_copies(db, good)), terms, corrections)


def _look_up(
    db: sqlite3.Connection, groups: Sequence[Group], scope: Scope, dialogue: set[int]
) -> tuple[list[_Word], list[tuple[str, str]]]:
    """Return the words of the groups, and the typos that were corrected."""
    words: dict[Group, _Word] = {}
    corrections = []
    tries = MOST_CORRECTIONS
    for spelling, forms in _forms_by_spelling(groups).items():
        word = _word(db, forms, scope, dialogue)
        if tries and not word.frequency:
            tries -= 1
            correction = correction_of(db, spelling)  # It comes from the words of all sessions.
            if correction and matches.matching_ids(db, expression_of((Term(correction),)), scope.widest):
                corrections.append((spelling, correction))
                if correction in STOP_WORDS:
                    continue
                word = _word(db, forms_of(correction), scope, dialogue)
        words[word.forms] = word
    return list(words.values()), corrections


def _forms_by_spelling(groups: Sequence[Group]) -> dict[str, Group]:
    """Return the terms to look for in place of each word. A prefix, and terms with `OR` between them, stay as typed."""
    as_typed: dict[str, Group] = {}
    spellings: list[str] = []
    for group in groups:
        if len(group) == 1 and not group[0].is_prefix:
            spellings += topic_words(group[0].text)
        elif expression := expression_of(group):
            as_typed[expression] = group
    distinct = list(dict.fromkeys([*as_typed, *spellings]))
    longest = sorted(distinct, key=len, reverse=True)[:MOST_WORDS]
    return {word: as_typed.get(word) or forms_of(word) for word in distinct if word in longest}


def _word(db: sqlite3.Connection, forms: Group, scope: Scope, dialogue: set[int]) -> _Word:
    node_ids = matches.matching_ids(db, expression_of(forms), scope.widest)
    return _Word(forms, node_ids, len(node_ids & dialogue))


def _in_near_sessions(db: sqlite3.Connection, words: Sequence[_Word], scope: Scope, nodes: int) -> list[Match]:
    """Return the nodes of the sessions that have enough of the words, the best first."""
    sums: dict[int, Match] = {}  # Each node with the sum of its scores.
    weight_of_session: defaultdict[str | None, float] = defaultdict(float)
    room = MOST_RANKED
    for word in sorted(words, key=attrgetter("frequency")):
        if word.frequency <= room or not sums:
            found = _ranked(db, word, scope)
            room -= len(found)
        else:  # It only adds to the nodes that have a rarer word.
            found = [match._replace(score=UNRANKED_SCORE) for match in sums.values() if match.node_id in word.node_ids]
        weight = _weight(word, nodes)
        for score, timestamp, node_id, session_id in found:
            earlier = sums[node_id].score if node_id in sums else 0
            sums[node_id] = Match(earlier + weight * score, timestamp, node_id, session_id)
        for session_id in {match.session_id for match in found}:
            weight_of_session[session_id] += weight

    unknown = sum(not word.frequency for word in words)
    min_share = MIN_SHARE_IF_HALF_UNKNOWN if len(words) > 2 and unknown >= len(words) / 2 else MIN_SHARE
    min_weight = min_share * sum(_weight(word, nodes) for word in words)
    return sorted((match for match in sums.values() if weight_of_session[match.session_id] >= min_weight), reverse=True)


def _ranked(db: sqlite3.Connection, word: _Word, scope: Scope) -> list[Match]:
    """Return the word's matches in the dialogue and the titles, or else in the kinds of nodes that were asked for."""
    found: dict[int, Match] = {}
    for kinds in [ALL_NODES] if scope.kinds else [DIALOGUE, TITLES]:
        for match in islice(matches.best_first(db, expression_of(word.forms), scope, kinds), MOST_RANKED):
            found.setdefault(match.node_id, match)
    return list(found.values())


def _weight(word: _Word, nodes: int) -> float:
    """Return the word's inverse document frequency. A word that occurs nowhere is as heavy as the rarest."""
    return math.log(1 + max(1, nodes) / max(1, word.frequency))


def _first_of_each_session(best_first: Iterable[Match]) -> Iterator[Match]:
    seen = set()
    for match in best_first:
        if match.session_id not in seen:
            seen.add(match.session_id)
            yield match
