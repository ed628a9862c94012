"""Decide which edit wrote each line of a file, from the lines that the edits show.

A line that occurs once in the file ties an edit to a place, and its neighbours follow as far as they agree.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tailer.transcript.edits import Edit

SHORTEST_MATCH = 16  # Characters in a run of lines. Anyone could have typed a shorter one.


class Passage(NamedTuple):
    """Some lines that followed each other after an edit."""

    lines: list[str]
    is_new: list[bool]  # The edit only quotes the others.
    may_quote: bool = False  # It replaced a file of unknown content, so even its new lines may have been there.


def writers(file: Sequence[str], edits: Sequence[Sequence[Passage]]) -> list[int | None]:
    """Return, for each line, the index of the last edit that wrote it."""
    lines = list(map(_plain, file))
    place_of = _places_of_unique(lines)
    found: list[int | None] = [None] * len(lines)
    seen: set[int] = set()
    for index, passages in enumerate(edits):
        for passage in passages:
            for own, place in _matches(_with_whole_ends(passage.lines, place_of), lines, place_of):
                if passage.is_new[own] and not (passage.may_quote and place in seen):
                    found[place] = index
                seen.add(place)
    return found


def passages_of(edit: Edit, patch: Sequence[str] | None) -> list[Passage]:
    """`patch` has the lines of a unified diff, if the result has one."""
    if patch:
        return passages_in(patch)
    if edit.written is not None:
        lines = _lines_of(edit.written)
        return [Passage(lines, _not_among(lines, _lines_of(edit.original or "")), may_quote=edit.original is None)]
    changes = [(_lines_of(old), _lines_of(new)) for old, new, _ in edit.replacements]
    return [Passage(new, _not_among(new, old)) for old, new in changes]


def passages_in(patch: Sequence[str]) -> list[Passage]:
    """A line that was only moved or indented is not new."""
    removed = Counter(_plain(line[1:]) for line in patch if line.startswith("-"))
    passages = [Passage([], [])]
    for line in patch:
        sign, text = line[:1], _plain(line[1:])
        if sign == "@":
            passages.append(Passage([], []))
        elif sign in "+ ":
            passages[-1].lines.append(text)
            passages[-1].is_new.append(sign == "+" and not removed[text])
    return passages


def _matches(passage: Sequence[str], file: Sequence[str], place_of: dict[str, int]) -> Iterator[tuple[int, int]]:
    """Yield the index in the passage and in the file of each line that is the same line."""
    if passage == file:
        yield from ((index, index) for index in range(len(file)))
        return
    stop = 0
    for text, anchor in _places_of_unique(passage).items():
        if anchor >= stop and text in place_of:
            shift, start, done = place_of[text] - anchor, anchor, stop
            while start > max(done, -shift) and passage[start - 1] == file[start - 1 + shift]:
                start -= 1
            stop = anchor
            while stop < min(len(passage), len(file) - shift) and passage[stop] == file[stop + shift]:
                stop += 1
            if sum(map(len, passage[start:stop])) >= SHORTEST_MATCH:
                yield from ((index, index + shift) for index in range(start, stop))


def _with_whole_ends(passage: list[str], place_of: dict[str, int]) -> list[str]:
    """An edit can begin and end within a line. Complete such a line, if only one in the file has that part."""
    whole = passage.copy()
    for end in {0, len(passage) - 1} if passage else ():
        if len(passage[end]) >= 2 * SHORTEST_MATCH and passage[end] not in place_of:
            with_part = [line for line in place_of if passage[end] in line]
            whole[end] = with_part[0] if len(with_part) == 1 else passage[end]
    return whole


def _places_of_unique(lines: Sequence[str]) -> dict[str, int]:
    counts = Counter(lines)
    return {line: index for index, line in enumerate(lines) if line and counts[line] == 1}


def _not_among(lines: Sequence[str], earlier: Sequence[str]) -> list[bool]:
    known = set(earlier)
    return [line not in known for line in lines]


def _lines_of(text: str) -> list[str]:
    return list(map(_plain, text.removesuffix("\n").split("\n"))) if text else []


def _plain(line: str) -> str:
    """A patch has spaces in place of tabs, and a formatter may have changed the indent since."""
    return " ".join(line.split())
