"""Compare the archive with the original files on disk, which still hold what was redacted."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from tailer.sources import reader
from tailer.sources.masking import Mask
from tailer.store.archive import chunks, generations, redactions, scan

PIECE = 2**20


def compare(db: sqlite3.Connection, generation_id: int, path: str, stop: int | None = None) -> reader.Comparison:
    """Compare a file with a generation, or with its bytes before `stop`."""
    size = generations.size(db, generation_id) if stop is None else stop
    with reader.opened(path, redactions.mask(db)) as file:
        return reader.compare(file, chunks.content(db, generation_id, stop=size), size)


def holding(paths: Iterable[str], texts: Collection[str]) -> Iterator[str]:
    """Yield the paths of the files that hold any of the texts. Unreadable files are skipped."""
    finder = scan.Finder(texts)
    for path in paths:
        with suppress(OSError):
            if any(map(finder.in_window, windows(path, finder.margin))):
                yield path


def windows(path: str, margin: int) -> Iterator[scan.Window]:
    with reader.opened(path, Mask()) as file:
        pieces = (file.read_at(PIECE, offset) for offset in range(0, file.size, PIECE))
        yield from scan.overlapping_windows(pieces, margin)
