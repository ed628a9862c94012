"""Read a generation's chunks like a file, with no database. An import hands them to the jobs in this form."""

import errno
import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from tailer.sources.masking import Mask
from tailer.sources.reader import MaskedFile
from tailer.store import failures
from tailer.store.archive import chunks, generations

_WINDOW = 8 * 2**20  # Plain bytes that are loaded at once, when a whole file is read.
_UNPACKED_CHUNKS = 4  # A reader goes back and forth between the first chunk and the current ones.


class DamagedBytes(OSError):
    pass


class PackedFile(NamedTuple):
    """Some chunks of a generation, still compressed. Reading a byte that they lack raises `DamagedBytes`."""

    parts: list[chunks.Part]  # In order.
    size: int
    modified: int

    @classmethod
    def load(cls, db: sqlite3.Connection, generation_id: int, wanted: Sequence[range]) -> Self:
        try:
            parts = chunks.parts(db, generation_id, wanted)
        except sqlite3.Error as error:
            if not failures.is_damage(error):
                raise
            parts = []
        return cls(parts, generations.size(db, generation_id), generations.modified(db, generation_id))

    def chunk_at(self, start: int, size: int) -> chunks.Chunk | None:
        """Return the chunk that holds exactly these bytes, if there is one."""
        exact = (part.chunk for part in self.parts if (part.start, part.stop) == (start, start + size))
        return next((chunk for chunk in exact if chunk.size == size), None)

    def opened(self, mask: Mask) -> MaskedFile:
        starts = [part.start for part in self.parts]

        @lru_cache(_UNPACKED_CHUNKS)
        def unpack(index: int) -> bytes:
            part = self.parts[index]
            return (chunks.unpack(part.chunk) or b"")[: part.stop - part.start]

        def read_at(length: int, offset: int) -> bytes:
            pieces, stop = [], min(offset + length, self.size)
            while offset < stop:
                index = bisect_right(starts, offset) - 1
                piece = unpack(index)[offset - starts[index] : stop - starts[index]] if index >= 0 else b""
                if not piece:
                    raise DamagedBytes(errno.EIO, f"damaged at byte {offset:,}")
                pieces.append(piece)
                offset += len(piece)
            return b"".join(pieces)

        return MaskedFile(read_at, mask, self.size, stat_signature="packed", modified=self.modified)


class OtherGeneration(NamedTuple):
    """A generation in another archive: another database, or the backup folder."""

    size: int
    modified: int
    load: Callable[[Sequence[range]], PackedFile]  # It gives the chunks that hold these bytes.

    def opened(self, mask: Mask) -> MaskedFile:
        """Return the file. It loads its chunks as they are read, so memory does not grow with its size."""

        @lru_cache(2)
        def window_at(start: int) -> MaskedFile:
            return self.load([range(start, start + _WINDOW)]).opened(Mask())

        def pieces(offset: int, stop: int) -> Iterator[bytes]:
            for start in range(offset - offset % _WINDOW, stop, _WINDOW):
                first = max(offset, start)
                yield window_at(start).read_at(min(stop, start + _WINDOW) - first, first)

        def read_at(length: int, offset: int) -> bytes:
            return b"".join(pieces(offset, min(offset + length, self.size)))

        return MaskedFile(read_at, mask, self.size, stat_signature="packed", modified=self.modified)
