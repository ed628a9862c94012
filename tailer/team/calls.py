"""Gather items into calls of a size that the server takes. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tailer.archive.chunks import zstd
from tailer.team.items import Change

ENOUGH_ITEMS = 1000  # A call is sent once it has these, so that the server starts early.
MOST_ITEMS = 5000  # Half of what the server takes, as is the next.
MOST_BYTES = 4 * 2**20


class Call(NamedTuple):
    changes: list[bytes]
    packed_rows: bytes  # A first push may have all of history waiting in memory.

    def rows(self) -> list[bytes]:
        return zstd.decompress(self.packed_rows).splitlines()


def in_calls(groups: Iterable[Sequence[bytes]]) -> Iterator[Call]:
    """A group is split only if it fits in no call, so readers see an hour's old rows or its new."""
    items: list[bytes] = []
    size = 0
    for piece in _pieces(groups):
        piece_size = sum(map(len, piece))
        if len(items) >= ENOUGH_ITEMS or not _fits(len(items) + len(piece), size + piece_size):
            yield _call(items)
            items, size = [], 0
        items += piece
        size += piece_size
    if items:
        yield _call(items)


def _pieces(groups: Iterable[Sequence[bytes]]) -> Iterator[Sequence[bytes]]:
    for group in groups:
        if _fits(len(group), sum(map(len, group))):
            yield group
        else:
            yield from ([item] for item in group)


def _fits(count: int, size: int) -> bool:
    return count <= MOST_ITEMS and size <= MOST_BYTES


def _call(items: Sequence[bytes]) -> Call:
    changes = [item for item in items if isinstance(item, Change)]
    rows = [item for item in items if not isinstance(item, Change)]
    return Call(list(changes), zstd.compress(b"\n".join(rows), 1))
