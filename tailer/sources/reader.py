"""Continue reading from a stored position, after checking that the file still matches it.

Redacted strings are masked here, as the bytes come in. No later step sees them, not even a checksum.
"""

import errno
import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple
from zlib import crc32

from tailer.sources.masking import Mask
from tailer.sources.scan import is_real, stat_signature
from tailer.system import native

CHECKED = 4096  # How many bytes are checksummed at each end of what was read.


class Position(NamedTuple):
    size: int = 0  # How many bytes have been archived.
    head: int = 0  # Checksums of the first and the last `CHECKED` of them.
    tail: int = 0


class Reading(NamedTuple):
    unparsed: bytes  # Archived before, but part of a line that was not finished then.
    fresh: bytes
    revised: bytes  # Replaces the last archived bytes, if they are now known to begin a redacted string.
    position: Position
    behind: int
    stat_signature: str
    modified: int


class Comparison(NamedTuple):
    is_same: bool  # The file begins with all the archived bytes.
    shared: Position  # The end of the last whole line that they have in common.


class Rewritten(Exception):
    """The file no longer begins with the bytes that were archived."""


class MaskedFile(NamedTuple):
    """An open file, on disk or in another database's archive."""

    read_at: Callable[[int, int], bytes]  # Takes a length and an offset.
    mask: Mask
    size: int  # This and the next two are from before the first read, so any later write changes the stat signature.
    stat_signature: str
    modified: int

    def between(self, start: int, stop: int, size: int) -> bytes:
        """Return these bytes, masked as if the file ended at `size`. There are fewer if the file is shorter."""
        reach = self.mask.reach
        first, last = max(0, start - reach), min(stop + reach, size)
        return self.mask.over(self.read_at(max(0, last - first), first))[start - first : stop - first]


def open_file(path: str, buffering: int = -1) -> BinaryIO:
    stream = open(path, "rb", buffering, opener=native.open_to_read)  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        stream.close()
        raise OSError(0, "not a regular file")
    return stream


@contextmanager
def opened(path: str, mask: Mask) -> Iterator[MaskedFile]:
    """Open a file of the catalog, which has real paths. If a link has taken its place, the file counts as gone."""
    if not is_real(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    with open_file(path, buffering=0) as stream:  # A buffer would hide a rewrite between two reads.
        status = os.fstat(stream.fileno())
        read_at = partial(_read_at, stream)
        yield MaskedFile(read_at, mask, status.st_size, stat_signature(status), status.st_mtime_ns // 10**9)


def read(file: MaskedFile, position: Position, parsed: int, budget: int) -> Reading:
    """Read up to `budget` new bytes after `position`, and read again the bytes from `parsed` to `position`."""
    size = position.size
    tail_start = max(0, size - max(CHECKED, file.mask.reach))
    start = min(parsed, tail_start)
    stop = min(size + budget, file.size)
    new_head = file.between(0, CHECKED, stop)
    data = file.between(start, stop, stop)
    # Read these after the new bytes, so that a rewrite in between fails the checks below.
    tail = file.between(tail_start, size, size)
    head = file.between(0, CHECKED, size)
    if min(start + len(data), tail_start + len(tail)) < size:
        raise Rewritten(f"it is shorter than the {size:,} bytes already read")
    if crc32(head) != position.head:
        raise Rewritten("its first bytes changed")
    if crc32(tail[-CHECKED:]) != position.tail:
        raise Rewritten(f"the bytes before offset {size:,} changed")
    new_tail, fresh = data[tail_start - start : size - start], data[size - start :]
    after = _position(size + len(fresh), new_head, data)
    return Reading(
        unparsed=data[parsed - start : size - start],
        fresh=fresh,
        revised=new_tail[len(_common_prefix(new_tail, tail)) :],
        position=after,
        behind=file.size - after.size if fresh else 0,
        stat_signature=file.stat_signature,
        modified=file.modified,
    )


def ranges_to_read(mask: Mask, position: Position, parsed: int, budget: int) -> list[range]:
    """Return ranges that cover all the bytes which `read` asks for."""
    margin = CHECKED + 2 * mask.reach
    return [range(margin), range(parsed - margin, position.size + budget)]


def compare(file: MaskedFile, archived: Iterable[bytes], archived_size: int) -> Comparison:
    shared, size, head, tail = Position(), 0, b"", b""
    for chunk in archived:
        same = _common_prefix(chunk, file.between(size, size + len(chunk), archived_size))
        head += same[: CHECKED - len(head)]
        if end := same.rfind(b"\n") + 1:
            shared = _position(size + end, head[: size + end], tail + same[max(0, end - CHECKED) : end])
        if len(same) < len(chunk):
            return Comparison(False, shared)
        size, tail = size + len(same), (tail + same[-CHECKED:])[-CHECKED:]
    return Comparison(True, shared)


def position_after(archived: Iterable[bytes]) -> Position:
    size, head, tail = 0, b"", b""
    for chunk in archived:
        size, head, tail = size + len(chunk), head + chunk[: CHECKED - len(head)], (tail + chunk[-CHECKED:])[-CHECKED:]
    return _position(size, head, tail)


def _read_at(stream: BinaryIO, length: int, offset: int) -> bytes:
    stream.seek(offset)
    return stream.read(length)


def _position(size: int, head: bytes, tail: bytes) -> Position:
    return Position(size, crc32(head[:CHECKED]), crc32(tail[-CHECKED:]))


def _common_prefix(one: bytes, other: bytes) -> bytes:
    if one == other:
        return one
    return one[: bisect_left(range(len(one)), True, key=lambda last: one[: last + 1] != other[: last + 1])]
