"""Read on from a stored position, after checking that the file still bears it out."""

import os
import stat
from bisect import bisect_left
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple
from zlib import crc32

from tailer.sources.scan import stamp

WINDOW = 4096


class Position(NamedTuple):
    size: int = 0  # How many bytes have been archived.
    head: int = 0  # Checksums of the first and the last `WINDOW` of them.
    tail: int = 0


class Reading(NamedTuple):
    unparsed: bytes  # Archived before, but part of a line that was not finished then.
    fresh: bytes
    position: Position
    behind: int
    stamp: str
    modified: int


class Comparison(NamedTuple):
    is_same: bool  # The file begins with all the archived bytes.
    shared: Position  # The end of the last whole line that they have in common.


class Rewritten(Exception):
    """The file no longer begins with the bytes that were archived."""


def open_file(path: str) -> BinaryIO:
    # Without O_NONBLOCK, opening a FIFO waits for a writer.
    stream = open(path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        stream.close()
        raise OSError(0, "not a regular file")
    return stream


def read(path: str, position: Position, parsed: int, allowance: int) -> Reading:
    """Up to `allowance` bytes after `position`, and again those from `parsed` up to it."""
    size = position.size
    tail_start = max(0, size - WINDOW)
    start = min(parsed, tail_start)
    with open_file(path) as stream:
        status = os.fstat(stream.fileno())  # First, so that a write from here on leaves the stamp stale.
        fresh = os.pread(stream.fileno(), max(0, min(allowance, status.st_size - size)), size)
        # Read after the new bytes, so that a rewrite in between fails the checks below.
        known = os.pread(stream.fileno(), size - start, start)
        head = os.pread(stream.fileno(), min(size, WINDOW), 0)
    tail = known[tail_start - start :]
    if min(status.st_size, start + len(known)) < size:
        raise Rewritten(f"it is shorter than the {size:,} bytes already read")
    if crc32(head) != position.head:
        raise Rewritten("its first bytes changed")
    if crc32(tail) != position.tail:
        raise Rewritten(f"the bytes before offset {size:,} changed")
    after = _position(size + len(fresh), head + fresh[:WINDOW], tail + fresh[-WINDOW:])
    behind = status.st_size - after.size if fresh else 0
    return Reading(known[parsed - start :], fresh, after, behind, stamp(status), int(status.st_mtime))


def compare(path: str, archived: Iterable[bytes]) -> Comparison:
    shared, size, head, tail = Position(), 0, b"", b""
    with open_file(path) as stream:
        for chunk in archived:
            same = _common_prefix(chunk, stream.read(len(chunk)))
            head += same[: WINDOW - len(head)]
            if end := same.rfind(b"\n") + 1:
                shared = _position(size + end, head[: size + end], tail + same[max(0, end - WINDOW) : end])
            if len(same) < len(chunk):
                return Comparison(False, shared)
            size, tail = size + len(same), (tail + same[-WINDOW:])[-WINDOW:]
    return Comparison(True, shared)


def _position(size: int, head: bytes, tail: bytes) -> Position:
    return Position(size, crc32(head[:WINDOW]), crc32(tail[-WINDOW:]))


def _common_prefix(one: bytes, other: bytes) -> bytes:
    if one == other:
        return one
    return one[: bisect_left(range(len(one)), True, key=lambda last: one[: last + 1] != other[: last + 1])]
