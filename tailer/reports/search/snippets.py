"""Choose the part of a text that a hit shows, and the words to mark in it."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from tailer.reports.search.folding import FoldedText
from tailer.reports.search.terms import Span, Term

SNIPPET = 200  # Characters.
WIDEST_PASSAGE = 160  # The rest of a snippet is the text around the passage.


class _Occurrence(NamedTuple):
    start: int
    stop: int
    term_number: int


def best_snippet(text: str, terms: Sequence[Term]) -> str:
    start, stop = best_passage(text, terms) or (0, 0)
    return snippet_around(text, start, stop - start)


def best_passage(text: str, terms: Sequence[Term]) -> Span | None:
    """Return the first passage that has the most of the terms, if any. A longer term counts for more."""
    passage: deque[_Occurrence] = deque()
    times: Counter[int] = Counter()
    weight = best_weight = 0
    best = None
    for occurrence in _occurrences(text, terms):
        passage.append(occurrence)
        times[occurrence.term_number] += 1
        if times[occurrence.term_number] == 1:
            weight += len(terms[occurrence.term_number].text)
        while len(passage) > 1 and occurrence.stop - passage[0].start > WIDEST_PASSAGE:
            dropped = passage.popleft()
            times[dropped.term_number] -= 1
            if not times[dropped.term_number]:
                weight -= len(terms[dropped.term_number].text)
        if weight > best_weight:
            best_weight, best = weight, (passage[0].start, occurrence.stop)
    return best


def snippet_around(text: str, index: int, length: int = 0) -> str:
    """Return the text around the passage that has this index and length, as one short line."""
    lead = min(SNIPPET // 3, max(0, SNIPPET - length) // 2)
    start = max(0, index - lead)
    before = "…" if start else ""
    after = "…" if start + SNIPPET < len(text) else ""
    return before + " ".join(text[start : start + SNIPPET].split()) + after


def marks(text: str, terms: Sequence[Term]) -> list[Span]:
    """Return where the terms are in the text, in order. Those that overlap are joined."""
    joined: list[Span] = []
    for start, stop, _ in _occurrences(text, terms):
        if joined and start <= joined[-1][1]:
            start, earlier_stop = joined.pop()
            stop = max(stop, earlier_stop)
        joined.append((start, stop))
    return joined


def _occurrences(text: str, terms: Sequence[Term]) -> list[_Occurrence]:
    folded = FoldedText(text)
    return sorted(_Occurrence(*span, number) for number, term in enumerate(terms) for span in term.spans_in(folded))
