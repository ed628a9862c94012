"""Describe a copy at its own end, in a frame that `zstd -d` skips. A file that has half arrived has no label. No I/O.

the archive's frames | magic number | length | the label, as JSON | its CRC-32 | its length
"""

import json
import struct
from typing import NamedTuple
from zlib import crc32

from tailer.sources.checkouts import Checkout
from tailer.store.archive.chunks import Chunk

FORMAT = 1  # Raise it only if an older tailer would misread a copy. That ignores new keys.
END = struct.Struct("<II")
LONGEST = 64 * 2**20  # Bytes.

_START = struct.Struct("<II")
_SKIPPABLE_FRAME = 0x184D2A5A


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


def packed(label: Label) -> bytes:
    text = json.dumps({"format": FORMAT, **label._asdict()}, separators=(",", ":")).encode()
    return _START.pack(_SKIPPABLE_FRAME, len(text) + END.size) + text + END.pack(crc32(text), len(text))


def length_of(end: bytes) -> int:
    """Return how many bytes the label takes, given the last `END.size` bytes of a file."""
    if len(end) < END.size or (length := END.unpack(end)[1]) > LONGEST:
        raise Unreadable(DAMAGED)
    return int(_START.size + length + END.size)


def unpacked(data: bytes, file_size: int) -> Label:
    text = data[_START.size : -END.size]
    if data != _START.pack(_SKIPPABLE_FRAME, len(text) + END.size) + text + END.pack(crc32(text), len(text)):
        raise Unreadable(DAMAGED)
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise Unreadable("was written by a newer tailer: upgrade to read it")
        label = Label._make(fields[name] for name in Label._fields)._replace(
            checkouts={folder: Checkout(*each) for folder, each in fields["checkouts"].items()},
            frames=list(map(Frame._make, fields["frames"])),
        )
    except (ValueError, LookupError, TypeError):
        raise Unreadable(DAMAGED) from None
    if sum(frame.packed_size for frame in label.frames) + len(data) != file_size:
        raise Unreadable(DAMAGED)
    return label
