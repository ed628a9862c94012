"""The archive against the files on disk, which still hold what was redacted."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial

from tailer.archive import chunks, generations, redactions, scan
from tailer.sources import reader

PIECE = 2**20


def compare(db: sqlite3.Connection, generation_id: int, path: str) -> reader.Comparison:
    with reader.opened(path, redactions.mask(db)) as file:
        return reader.compare(file, chunks.content(db, generation_id), generations.size(db, generation_id))


def repair(db: sqlite3.Connection, generation_id: int, path: str) -> None:
    """Replace each of a generation's damaged chunks with the bytes on disk, where its digest proves them right."""
    size = generations.size(db, generation_id)
    with reader.opened(path, redactions.mask(db)) as file:
        chunks.repair(db, generation_id, lambda start, stop: file.between(start, stop, size))


def holding(paths: Iterable[str], texts: Collection[str]) -> Iterator[str]:
    """Those of the files that can be read, and hold any of the texts."""
    finder = scan.Finder(texts)
    for path in paths:
        with suppress(OSError), reader.open_file(path) as stream:
            pieces = iter(partial(stream.read, PIECE), b"")
            if any(finder.in_passages(scan.passages_over(pieces, finder.margin))):
                yield path
