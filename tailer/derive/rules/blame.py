"""Decide which edit wrote each line of a file, from the lines that the edits show.

A line that occurs once in the file ties an edit to a place, and its neighbours follow as far as they agree.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tailer.transcript.edits import Edit

SHORTEST_MATCH = 16  # Characters in a run of lines. Anyone could have typed a shorter one.


class Passage(NamedTuple):
    """Some lines that followed each other after an edit."""

    lines: list[str]
    is_new: list[bool]  # The edit only quotes the others.
    has_whole_lines: bool = True  # A replacement can begin and end within a line.
    begins_the_file: bool = False  # The edit created it.
    replaced: Collection[str] = ()  # The lines that were there before, and are gone.


class Change(NamedTuple):
    """What one edit shows."""

    passages: Sequence[Passage]
    is_here: bool  # Otherwise it is in another worktree, and may never have been merged.
    is_rewound: bool  # The rewind may have undone it.
    original: str | None = None  # The whole file before it.


def writers(file: Sequence[str], changes: Sequence[Change]) -> list[int | None]:
    """Return, for each line, the index of the change that wrote it. The changes are in order of time."""
    lines = list(map(_plain, file))
    place_of = _places_of_unique(lines)
    found: list[int | None] = [None] * len(lines)
    seen: set[int] = set()
    replaced = {line for change in changes for passage in change.passages for line in passage.replaced}
    last_here = max((index for index, change in enumerate(changes) if change.is_here), default=None)
    for index, change in enumerate(changes):
        # What was here by then does not come from a later edit that may not be in the file.
        if index == last_here or (change.is_here and change.is_rewound):
            seen.update(place for _, place in _matches(_lines_of(change.original or ""), lines, place_of))
        is_surely_applied = change.is_here and not change.is_rewound
        for passage in change.passages:
            whole = passage.lines if passage.has_whole_lines else _with_whole_ends(passage.lines, place_of)
            places = dict(_matches(whole, lines, place_of))
            has_arrived = change.is_here or _seems_merged(passage, places, replaced)
            for own, place in places.items():
                if passage.is_new[own] and has_arrived and (is_surely_applied or place not in seen):
                    found[place] = index
            seen.update(places.values())
    return found


def _seems_merged(passage: Passage, matched: Collection[int], replaced: Collection[str]) -> bool:
    """Return whether the file has most of what is new. A few such lines may only be what the edit was copied from."""
    new = [(index, line) for index, line in enumerate(passage.lines) if passage.is_new[index]]
    found = sum(len(line) for index, line in new if index in matched)
    missing = sum(len(line) for index, line in new if index not in matched and line not in replaced)
    return passage.begins_the_file or found > missing


def passages_of(edit: Edit, patch: Sequence[str] | None) -> list[Passage]:
    """`patch` has the lines of a unified diff, if the result has one."""
    if patch:
        return passages_in(patch)
    if edit.written is not None:
        if edit.original is None:  # Any of its lines may have been there before.
            return []
        return [_between(edit.original, edit.written)._replace(begins_the_file=not edit.original)]
    return [_between(old, new)._replace(has_whole_lines=False) for old, new, _ in edit.replacements]


def passages_in(patch: Sequence[str]) -> list[Passage]:
    """A line that was only moved or indented is not new."""
    removed = Counter(_plain(line[1:]) for line in patch if line.startswith("-"))
    passages = [Passage([], [], replaced=removed)]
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
    done = 0
    for text, anchor in _places_of_unique(passage).items():
        if anchor >= done and text in place_of:
            shift = place_of[text] - anchor
            before = _count_agreeing(passage, file, shift, range(anchor - 1, done - 1, -1))
            done = anchor + _count_agreeing(passage, file, shift, range(anchor, len(passage)))
            run = range(anchor - before, done)
            if sum(len(passage[index]) for index in run) >= SHORTEST_MATCH:
                yield from ((index, index + shift) for index in run)


def _count_agreeing(passage: Sequence[str], file: Sequence[str], shift: int, indexes: range) -> int:
    """Return for how many of the indexes, from the first on, the file has the same line `shift` lines further."""
    for count, index in enumerate(indexes):
        if not 0 <= index + shift < len(file) or passage[index] != file[index + shift]:
            return count
    return len(indexes)


def _with_whole_ends(passage: list[str], place_of: dict[str, int]) -> list[str]:
    """Complete the first and the last line, if only one in the file has that part."""
    whole = passage.copy()
    for end in {0, len(passage) - 1} if passage else ():
        if len(passage[end]) >= 2 * SHORTEST_MATCH and passage[end] not in place_of:
            with_part = [line for line in place_of if passage[end] in line]
            whole[end] = with_part[0] if len(with_part) == 1 else passage[end]
    return whole


def _places_of_unique(lines: Sequence[str]) -> dict[str, int]:
    counts = Counter(lines)
    return {line: index for index, line in enumerate(lines) if line and counts[line] == 1}


def _between(old: str, new: str) -> Passage:
    before, lines = set(_lines_of(old)), _lines_of(new)
    return Passage(lines, [line not in before for line in lines], replaced=before.difference(lines))


def _lines_of(text: str) -> list[str]:
    return list(map(_plain, text.removesuffix("\n").split("\n"))) if text else []


def _plain(line: str) -> str:
    """A patch has spaces in place of tabs, and a formatter may have changed the indent since."""
    return " ".join(line.split())
