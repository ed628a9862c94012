"""Describe a copy at its own end, in a frame that `zstd -d` skips. A file that has half arrived has no label. No I/O.

the archive's frames | magic number | length | the label, as JSON | its CRC-32 | its length
"""

import json
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from zlib import crc32

from tailer.sources.checkouts import Checkout
from tailer.store.archive.chunks import Chunk

FORMAT = 1  # Raise it only if an older tailer would misread a copy. That ignores new keys.
END = struct.Struct("<II")  # The CRC-32 of the JSON, and its length.
LONGEST = 64 * 2**20  # Bytes.

_START = struct.Struct("<II")  # The magic number, and the length of the rest.
_SKIPPABLE_FRAME = 0x184D2A5A
_LARGEST_NUMBER = 9 * 10**18  # Just under what SQLite can store.
_LARGEST_FRAME = 2**30  # Bytes.


class Frame(NamedTuple):
    size: int
    packed_size: int
    digest: str  # SHA-256 of the plain bytes.

    @classmethod
    def of(cls, chunk: Chunk) -> "Frame":
        return cls(chunk.size, len(chunk.data), chunk.digest.hex())


class Label(NamedTuple):
    name: str  # This and the next five are as in the catalog.
    path: str
    session_id: str | None
    source: str | None
    modified: int
    mode: int | None
    generation_id: int  # In the database that wrote it. It only gives the order.
    checkouts: dict[str, Checkout]  # By folder.
    frames: list[Frame]

    @property
    def size(self) -> int:
        return sum(frame.size for frame in self.frames)


class Unreadable(Exception):
    """Its text ends a sentence that begins with the file's path."""


DAMAGED = "is damaged, or has not fully arrived"
NEWER = "was written by a newer tailer: upgrade to read it"


def packed(label: Label) -> bytes:
    return _framed(json.dumps({"format": FORMAT, **label._asdict()}, separators=(",", ":")).encode())


def _framed(text: bytes) -> bytes:
    return _START.pack(_SKIPPABLE_FRAME, len(text) + END.size) + text + END.pack(crc32(text), len(text))


def length_of(end: bytes) -> int:
    """Return how many bytes the label takes, given the last `END.size` bytes of a file."""
    if len(end) < END.size or (length := END.unpack(end)[1]) > LONGEST:
        raise Unreadable(DAMAGED)
    return int(_START.size + length + END.size)


def unpacked(data: bytes, file_size: int) -> Label:
    text = data[_START.size : -END.size]
    if data != _framed(text):
        raise Unreadable(DAMAGED)
    with parsing():
        fields = json.loads(text)
        check_format(fields)
        label = Label._make(fields[name] for name in Label._fields)._replace(
            checkouts={folder: Checkout(*each) for folder, each in fields["checkouts"].items()},
            frames=list(map(Frame._make, fields["frames"])),
        )
        _check(label)
    if sum(frame.packed_size for frame in label.frames) + len(data) != file_size:
        raise Unreadable(DAMAGED)
    return label


@contextmanager
def parsing() -> Iterator[None]:
    """Turn any surprise in a file's JSON into `Unreadable`. Another program may have written it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise Unreadable(DAMAGED) from None


def check_format(fields: dict[str, Any]) -> None:
    if fields["format"] > FORMAT:
        raise Unreadable(NEWER)


def check_values(texts: Iterable[str | None], numbers: Iterable[int]) -> None:
    """Raise unless SQLite can store them."""
    "".join(text for text in texts if text is not None).encode()
    if not all(type(number) is int and abs(number) < _LARGEST_NUMBER for number in numbers):
        raise Unreadable(DAMAGED)


def _check(label: Label) -> None:
    places: list[str | None] = []
    for folder, checkout in label.checkouts.items():
        places += [folder, checkout.top, checkout.main, checkout.repository, checkout.git_id]
    numbers = [label.modified, label.mode or 0, label.generation_id]
    check_values(texts=[label.session_id, label.source, *places], numbers=numbers)
    if b"\0" in os.fsencode(label.name) + os.fsencode(label.path):
        raise Unreadable(DAMAGED)
    for size, packed_size, digest in label.frames:
        check_values(texts=[], numbers=[size, packed_size])
        if not (0 <= size <= _LARGEST_FRAME and packed_size > 0 and bytes.fromhex(digest)):
            raise Unreadable(DAMAGED)
