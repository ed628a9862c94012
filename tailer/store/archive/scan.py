"""Search the archived bytes in overlapping windows, so that a match at the edge of a chunk is not missed."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from tailer.sources import escapes
from tailer.sources.escapes import Span
from tailer.store.archive import chunks, generations
from tailer.system import progress, workers

CONTEXT = 200  # Bytes on either side of an occurrence.
BATCH_BYTES = 2 * 2**20  # For a worker.
_SCANNING = "Scanning the archive"

T = TypeVar("T")

IfDamaged = Callable[[chunks.DamagedArchive], None]  # The scan continues after the damage, unless this raises.


class Window(NamedTuple):
    """Some bytes of a file: a core, with a margin on each side. Each byte is in the core of exactly one window."""

    offset: int  # The offset of `data` in the file.
    data: bytes
    core: Span


class _Job(NamedTuple):
    generation_id: int
    window: Window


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


def examine(
    db: sqlite3.Connection,
    generation_ids: Collection[int],
    look_at: Callable[[Window], T],
    margin: int,
    if_damaged: IfDamaged,
) -> Iterator[tuple[int, T]]:
    """Yield what `look_at` returns for each window, with its generation. It may be pickled, to run on other cores."""
    total = sum(generations.size(db, each) - generations.own_start(db, each) for each in generation_ids)
    jobs = (_Job(each, window) for each in generation_ids for window in windows(db, each, margin, if_damaged))
    perform = partial(_look_at_window, look_at)
    if total > workers.WORTH_A_WORKER:
        results = workers.in_parallel(perform, _in_batches(jobs))
    else:
        results = workers.one_by_one(perform, jobs)
    done = 0
    for (generation_id, window), result in results:
        progress.report(_SCANNING, done / (total or 1))
        done += window.core.stop - window.core.start
        yield generation_id, result
    progress.report(_SCANNING, 1)


def _look_at_window(look_at: Callable[[Window], T], job: _Job) -> T:
    return look_at(job.window)


def _in_batches(jobs: Iterable[_Job]) -> Iterator[list[_Job]]:
    batch, size = [], 0
    for job in jobs:
        batch.append(job)
        size += len(job.window.data)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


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

    def in_archive(
        self, db: sqlite3.Connection, generation_ids: Collection[int], if_damaged: IfDamaged
    ) -> Iterator[tuple[int, Occurrence]]:
        """Yield each occurrence with its generation, in order."""
        for generation_id, occurrences in examine(db, generation_ids, self.in_window, self.margin, if_damaged):
            for occurrence in occurrences:
                yield generation_id, occurrence

    def in_window(self, window: Window) -> list[Occurrence]:
        data, found = window.data, []
        for (start, stop), text in sorted(self._spans(window)):
            before, after = data[max(0, start - CONTEXT) : start], data[stop : stop + CONTEXT]
            found.append(Occurrence(text, window.offset + start, before, data[start:stop], after))
        return found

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
