"""Look through every archived byte, a passage at a time, so that it does not matter where the chunks were cut."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from tailer.archive import chunks, generations
from tailer.transcript import escapes
from tailer.transcript.escapes import Span

CONTEXT = 200  # Bytes on either side of an occurrence.

IfDamaged = Callable[[chunks.DamagedArchive], None]  # Unless it raises, the scan goes on after the damage.


class Passage(NamedTuple):
    """Some bytes of a file, between margins. Each byte is in the `core` of exactly one passage."""

    offset: int  # Of `data` in the file.
    data: bytes
    core: Span


class Occurrence(NamedTuple):
    text: str
    offset: int
    before: bytes
    spelling: bytes  # It may differ from the text in its backslashes: see `transcript/escapes.py`.
    after: bytes


def passages(db: sqlite3.Connection, generation_id: int, margin: int, if_damaged: IfDamaged) -> Iterator[Passage]:
    """Over a generation's own bytes. They begin a line, so no string reaches in from the generation before."""
    start = generations.own_start(db, generation_id)
    return passages_over(_pieces(db, generation_id, start, if_damaged), margin, start)


def passages_over(pieces: Iterable[bytes], margin: int, offset: int = 0) -> Iterator[Passage]:
    data, done = b"", 0
    for piece in pieces:
        if len(data) - done > margin:
            core = Span(done, len(data) - margin)
            yield Passage(offset, data, core)
            dropped = max(0, core.stop - margin)
            offset, data, done = offset + dropped, data[dropped:], core.stop - dropped
        data += piece
    yield Passage(offset, data, Span(done, len(data)))


class Finder:
    """Finds texts in any of their spellings."""

    def __init__(self, texts: Collection[str]) -> None:
        # JSON spells a line break as a backslash and a letter, of which the letter is left.
        self._bare = {
            (text, escapes.bare(spelling.encode()))
            for text in texts
            for spelling in (text, json.dumps(text, ensure_ascii=False)[1:-1])
        }
        self.margin = CONTEXT + max((escapes.longest_spelling(len(bare)) for _, bare in self._bare), default=0)

    def in_generation(self, db: sqlite3.Connection, generation_id: int, if_damaged: IfDamaged) -> Iterator[Occurrence]:
        return self.in_passages(passages(db, generation_id, self.margin, if_damaged))

    def in_passages(self, passages: Iterable[Passage]) -> Iterator[Occurrence]:
        for passage in passages:
            data = passage.data
            for (start, stop), text in sorted(self._spans(passage)):
                before, after = data[max(0, start - CONTEXT) : start], data[stop : stop + CONTEXT]
                yield Occurrence(text, passage.offset + start, before, data[start:stop], after)

    def _spans(self, passage: Passage) -> set[tuple[Span, str]]:
        found = set()
        for form in escapes.bare_forms(passage.data):
            for text, bare in self._bare:
                for index in form.find_all(bare):
                    span = form.span(index, len(bare))
                    if span and passage.core.start <= span.start < passage.core.stop:
                        found.add((span, text))
        return found


def _pieces(db: sqlite3.Connection, generation_id: int, start: int, if_damaged: IfDamaged) -> Iterator[bytes]:
    """Blanks stand in for a damaged chunk."""
    while True:
        try:
            yield from chunks.own_bytes(db, generation_id, start)
            return
        except chunks.DamagedArchive as damage:
            if_damaged(damage)
            start = chunks.next_start(db, generation_id, damage.byte_offset) or generations.size(db, generation_id)
            yield b" " * (start - damage.byte_offset)
