"""Every byte that was read, compressed. A version stores only what it does not share with the last."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import BinaryIO, NamedTuple

from tailer.errors import TailerError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LEVEL = 2  # Level 3 saves 0.5% of the source's size, and takes half as long again.
SMALL = 256 * 1024  # A chunk under this size takes in the next bytes: lines compress badly alone.


class Chunk(NamedTuple):
    size: int
    digest: bytes
    data: bytes


class DamagedArchive(TailerError):
    pass


def pack(plain: bytes) -> Chunk:
    return Chunk(len(plain), sha256(plain).digest(), zstd.compress(plain, LEVEL))


def unpack(chunk: Chunk) -> bytes | None:
    """None if the chunk is damaged."""
    with suppress(zstd.ZstdError):
        plain = zstd.decompress(chunk.data)
        if (len(plain), sha256(plain).digest()) == (chunk.size, chunk.digest):
            return plain
    return None


def append(db: sqlite3.Connection, version_id: int, start: int, chunk: Chunk) -> None:
    if start and chunk.size < SMALL:
        last = db.execute(
            "SELECT start, size FROM chunks WHERE version_id = ? ORDER BY start DESC LIMIT 1", [version_id]
        ).fetchone()
        if last and last[1] < SMALL and (before := _load(db, version_id, last[0])):
            start, chunk = last[0], pack(before + zstd.decompress(chunk.data))
    _store(db, version_id, start, chunk)


def own_bytes(db: sqlite3.Connection, version_id: int, end: int | None = None) -> Iterator[bytes]:
    """What a version added, up to the offset `end`. Raises `DamagedArchive` rather than give a wrong byte."""
    path, start, size = db.execute(
        "SELECT path, start, size FROM versions AS v JOIN catalog AS f ON f.id = v.file_id WHERE v.id = ?", [version_id]
    ).fetchone()
    end = size if end is None else min(size, end)
    while start < end:
        plain = _load(db, version_id, start)
        if not plain:
            raise DamagedArchive(f"the archive of {path} is damaged at byte {start:,}")
        yield plain[: end - start]
        start += len(plain)


def content(db: sqlite3.Connection, version_id: int) -> Iterator[bytes]:
    """The whole file as it stood in that version."""
    for ancestor, end in _lineage(db, version_id):
        yield from own_bytes(db, ancestor, end)


def mend(db: sqlite3.Connection, version_id: int, original: BinaryIO) -> None:
    """Replace each damaged chunk with the bytes on disk, where its digest proves them right."""
    for ancestor, _ in _lineage(db, version_id):
        spans = db.execute("SELECT start, size, digest FROM chunks WHERE version_id = ?", [ancestor])
        for start, size, digest in spans.fetchall():
            original.seek(start)
            if not _load(db, ancestor, start) and (chunk := pack(original.read(size))).digest == digest:
                _store(db, ancestor, start, chunk)


def _lineage(db: sqlite3.Connection, version_id: int) -> list[tuple[int, int]]:
    """The versions that this one is made of, oldest first, each with the offset where its share ends."""
    lineage, end = [], sys.maxsize
    for ancestor, start in db.execute(
        """SELECT id, start FROM versions
           WHERE file_id = (SELECT file_id FROM versions WHERE id = :id) AND id <= :id ORDER BY id DESC""",
        {"id": version_id},
    ):
        if start < end:
            lineage.append((ancestor, end))
            end = start
    return lineage[::-1]


def _load(db: sqlite3.Connection, version_id: int, start: int) -> bytes | None:
    row = db.execute(
        "SELECT size, digest, data FROM chunks WHERE version_id = ? AND start = ?", [version_id, start]
    ).fetchone()
    return unpack(Chunk(*row)) if row else None


def _store(db: sqlite3.Connection, version_id: int, start: int, chunk: Chunk) -> None:
    db.execute(
        "INSERT OR REPLACE INTO chunks (version_id, start, size, digest, data) VALUES (?, ?, ?, ?, ?)",
        [version_id, start, *chunk],
    )
