"""Search the archived bytes in overlapping windows, so that a match at the edge of a chunk is not missed."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from tailer.sources import escapes
from tailer.sources.escapes import Span
from tailer.store.archive import chunks, generations

CONTEXT = 200  # Bytes on either side of an occurrence.

IfDamaged = Callable[[chunks.DamagedArchive], None]  # The scan continues after the damage, unless this raises.


class Window(NamedTuple):
    """Some bytes of a file: a core, with a margin on each side. Each byte is in the core of exactly one window."""

    offset: int  # The offset of `data` in the file.
    data: bytes
    core: Span


class Occurrence(NamedTuple):
    text: str
    offset: int
    before: bytes
    spelling: bytes  # It may differ from the text in its backslashes: see `sources/escapes.py`.
    after: bytes


def windows(db: sqlite3.Connection, generation_id: int, margin: int, if_damaged: IfDamaged) -> Iterator[Window]:
    """Yield windows over a generation's own bytes. Those begin a line, so no string starts in an earlier generation."""
    start = generations.own_start(db, generation_id)
    return overlapping_windows(_pieces(db, generation_id, start, if_damaged), margin, start)


def overlapping_windows(pieces: Iterable[bytes], margin: int, offset: int = 0) -> Iterator[Window]:
    data, done = b"", 0
    for piece in pieces:
        if len(data) - done > margin:
            core = Span(done, len(data) - margin)
            yield Window(offset, data, core)
            dropped = max(0, core.stop - margin)
            offset, data, done = offset + dropped, data[dropped:], core.stop - dropped
        data += piece
    yield Window(offset, data, Span(done, len(data)))


class Finder:
    """Finds texts, however they are escaped."""

    def __init__(self, texts: Collection[str]) -> None:
        # JSON writes a line break as a backslash and a letter, and the letter remains after normalizing.
        self._normalized = {
            (text, escapes.normalize(spelling.encode()))
            for text in texts
            for spelling in (text, json.dumps(text, ensure_ascii=False)[1:-1])
        }
        self.margin = CONTEXT + max((escapes.longest_spelling(len(each)) for _, each in self._normalized), default=0)

    def in_generation(self, db: sqlite3.Connection, generation_id: int, if_damaged: IfDamaged) -> Iterator[Occurrence]:
        return self.in_windows(windows(db, generation_id, self.margin, if_damaged))

    def in_windows(self, windows: Iterable[Window]) -> Iterator[Occurrence]:
        for window in windows:
            data = window.data
            for (start, stop), text in sorted(self._spans(window)):
                before, after = data[max(0, start - CONTEXT) : start], data[stop : stop + CONTEXT]
                yield Occurrence(text, window.offset + start, before, data[start:stop], after)

    def _spans(self, window: Window) -> set[tuple[Span, str]]:
        found = set()
        for form in escapes.normalized_forms(window.data):
            for text, normalized in self._normalized:
                for index in form.find_all(normalized):
                    span = form.span(index, len(normalized))
                    if span and window.core.start <= span.start < window.core.stop:
                        found.add((span, text))
        return found


def _pieces(db: sqlite3.Connection, generation_id: int, start: int, if_damaged: IfDamaged) -> Iterator[bytes]:
    """Yield a generation's own bytes, with spaces instead of each damaged chunk."""
    while True:
        try:
            yield from chunks.own_bytes(db, generation_id, start)
            return
        except chunks.DamagedArchive as damage:
            if_damaged(damage)
            start = chunks.next_start(db, generation_id, damage.byte_offset) or generations.size(db, generation_id)
            yield b" " * (start - damage.byte_offset)
