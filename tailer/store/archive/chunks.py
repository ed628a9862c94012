"""Store every byte that was read, compressed. A generation stores only what it does not share with the previous one.

Claude Code writes the same checkpoint again and again. So a chunk that equals a stored one has no data of its own.
"""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.store import failures
from tailer.store.archive import generations

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

LEVEL = 2  # Level 8 saves a sixth of the archive, and makes a backfill about a fifth slower.
SMALL = 32 * 1024  # Single lines compress badly, so they are merged up to this size. Each merge writes it all again.
_SALVAGE_STEP = 4096  # Compressed bytes. An error loses what was decompressed in its step.
HOW_TO_REPAIR = "`tailer sync --recheck` repairs it if the transcript or the backup folder has those bytes"

# The chunk that has the data for a digest. Of several, the latest is the least likely to be damaged.
# The test of the length is written as in the index chunks_by_digest, which is not used otherwise.
_HOLDER = "chunks WHERE digest = {digest} AND (length(data) > 0) = 1 ORDER BY id DESC LIMIT 1"
_WITH_DATA = f"""
    SELECT size, digest,
        iif(length(data), data, coalesce((SELECT data FROM {_HOLDER.format(digest="own.digest")}), x''))
    FROM chunks AS own WHERE generation_id = ? AND start = ?
"""
_HAND_OVER = """
    UPDATE chunks SET data = old.data FROM chunks AS old
    WHERE old.id = ? AND length(old.data) AND chunks.id = (
        SELECT id FROM chunks WHERE digest = old.digest AND (length(data) > 0) = 0 LIMIT 1)
"""


class Chunk(NamedTuple):
    size: int
    digest: bytes
    data: bytes


class Part(NamedTuple):
    """A chunk at its offset in a file. Its end is no longer in the file if a later generation has replaced that."""

    start: int
    stop: int
    chunk: Chunk


class Holder(NamedTuple):
    """The chunk that has the data for all chunks with its digest."""

    id: int
    data: bytes


class DamagedArchive(TailerError):
    def __init__(self, path: str, byte_offset: int) -> None:
        self.what = f"the archive of {path} is damaged at byte {byte_offset:,}"
        super().__init__(f"{self.what}; {HOW_TO_REPAIR}")
        self.byte_offset = byte_offset


def pack(plain: bytes) -> Chunk:
    return Chunk(len(plain), sha256(plain).digest(), zstd.compress(plain, LEVEL))


def unpack(chunk: Chunk) -> bytes | None:
    """Return the plain bytes, or None if the chunk is damaged."""
    with suppress(zstd.ZstdError):
        plain = zstd.decompress(chunk.data)
        if (len(plain), sha256(plain).digest()) == (chunk.size, chunk.digest):
            return plain
    return None


def append(db: sqlite3.Connection, generation_id: int, start: int, chunk: Chunk, *, may_share: bool) -> None:
    if start and chunk.size < SMALL:
        last_start = _start_of_chunk_at(db, generation_id, start)
        if start - last_start < SMALL and (before := _load(db, generation_id, last_start)):
            start, chunk = last_start, pack(before + zstd.decompress(chunk.data))
    store(db, generation_id, start, chunk, may_share=may_share)


def can_share(db: sqlite3.Connection, chunk: Chunk) -> bool:
    """Return False if an equal chunk is on a damaged page. A transaction that has met one could not write any more."""
    try:
        holder_of(db, chunk.digest)
    except sqlite3.Error as error:
        if not failures.is_damage(error):
            raise
        return False
    return True


def holder_of(db: sqlite3.Connection, digest: bytes) -> Holder | None:
    row = db.execute(f"SELECT id, data FROM {_HOLDER.format(digest='?')}", [digest]).fetchone()
    return Holder(*row) if row else None


def overwrite(db: sqlite3.Connection, generation_id: int, offset: int, data: bytes) -> None:
    """Replace some of a generation's own bytes with the same number of others. A damaged chunk is left as it is."""
    query = "SELECT start FROM chunks WHERE generation_id = ? AND start >= ? AND start < ?"
    first = _start_of_chunk_at(db, generation_id, offset)
    for (start,) in db.execute(query, [generation_id, first, offset + len(data)]).fetchall():
        if before := _load(db, generation_id, start):
            kept = before[: max(0, offset - start)]
            changed = data[max(0, start - offset) : start + len(before) - offset]
            after = kept + changed + before[len(kept) + len(changed) :]
            if after != before:
                store(db, generation_id, start, pack(after))


def own_bytes(db: sqlite3.Connection, generation_id: int, start: int = 0, end: int = sys.maxsize) -> Iterator[bytes]:
    """Yield the bytes that a generation added, between two offsets. Raise `DamagedArchive` at a damaged chunk."""
    path, own_start, size = db.execute(
        "SELECT path, start, size FROM generations AS g JOIN catalog AS f ON f.id = g.file_id WHERE g.id = ?",
        [generation_id],
    ).fetchone()
    start, end = max(start, own_start), min(end, size)
    while start < end:
        chunk_start = _start_of_chunk_at(db, generation_id, start)
        plain = _load(db, generation_id, chunk_start) or b""
        wanted = plain[start - chunk_start : end - chunk_start]
        if not wanted:
            raise DamagedArchive(path, start)
        yield wanted
        start += len(wanted)


def content(db: sqlite3.Connection, generation_id: int, start: int = 0, stop: int = sys.maxsize) -> Iterator[bytes]:
    """Yield the file's bytes as they were in that generation, between two offsets."""
    for ancestor, end in _lineage(db, generation_id):
        yield from own_bytes(db, ancestor, start, min(end, stop))


def parts(db: sqlite3.Connection, generation_id: int, wanted: Sequence[range]) -> list[Part]:
    """Return the chunks that hold these ranges of the file, in order. Those that cannot be read are left out."""
    found: dict[int, Part] = {}
    for ancestor, end in _lineage(db, generation_id):
        own_start, own_stop = generations.own_start(db, ancestor), min(end, generations.size(db, ancestor))
        for byte_range in wanted:
            offset = max(byte_range.start, own_start)
            while offset < min(byte_range.stop, own_stop):
                start = _start_of_chunk_at(db, ancestor, offset)
                chunk = found[start].chunk if start in found else stored_at(db, ancestor, start)
                if not chunk or start + chunk.size <= offset:
                    break
                found[start] = Part(start, min(start + chunk.size, end), chunk)
                offset = start + chunk.size
    return sorted(found.values())


def packed(db: sqlite3.Connection, generation_id: int, *, check: bool) -> Iterator[Chunk]:
    """Yield a file's bytes as chunks, one after another. Without `check`, a damaged one may pass."""
    offset, size = 0, generations.size(db, generation_id)
    while offset < size:
        found = parts(db, generation_id, [range(offset, offset + 1)])
        stop = min(size, found[0].stop) if found else size
        is_whole = bool(found) and (found[0].start, found[0].chunk.size) == (offset, stop - offset)
        if is_whole and (not check or unpack(found[0].chunk)):
            yield found[0].chunk
        else:  # A later generation has replaced its end, or it has grown meanwhile. If it is damaged, this raises.
            yield pack(b"".join(content(db, generation_id, offset, stop)))
        offset = stop


def find_damage(db: sqlite3.Connection, generation_id: int) -> DamagedArchive | None:
    """Return the first damage in a generation's own bytes, if there is any."""
    try:
        for _ in own_bytes(db, generation_id):
            pass
    except DamagedArchive as damage:
        return damage
    return None


def readable(db: sqlite3.Connection, generation_id: int) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and the plain bytes of each of a generation's own chunks that is not damaged."""
    offset, size = generations.own_start(db, generation_id), generations.size(db, generation_id)
    while offset < size:
        if plain := _load(db, generation_id, offset):
            yield offset, plain
        offset = offset + len(plain) if plain else next_start(db, generation_id, offset) or size


def gaps(db: sqlite3.Connection, generation_id: int) -> list[range]:
    """Return the ranges of a generation's own bytes that cannot be read. Each is a damaged chunk, or lost ones."""
    found, offset = [], generations.own_start(db, generation_id)
    for start, plain in chain(readable(db, generation_id), [(generations.size(db, generation_id), b"")]):
        while offset < start:
            stop = min(start, next_start(db, generation_id, offset) or start)
            found.append(range(offset, stop))
            offset = stop
        offset += len(plain)
    return found


def salvaged(chunk: Chunk) -> bytes:
    """Return as much of a damaged chunk as can be decompressed. Some of those bytes may be wrong."""
    decompressor, plain = zstd.ZstdDecompressor(), bytearray()
    with suppress(zstd.ZstdError, EOFError):
        for start in range(0, len(chunk.data), _SALVAGE_STEP):
            plain += decompressor.decompress(chunk.data[start : start + _SALVAGE_STEP])
    return bytes(plain[: chunk.size])


def content_past_damage(db: sqlite3.Connection, generation_id: int) -> Iterator[bytes]:
    """Yield all that can be read of a file. A line break takes the place of what is lost."""
    for ancestor, end in _lineage(db, generation_id):
        offset = 0
        for gap in [gap for gap in gaps(db, ancestor) if gap.start < end]:
            yield from own_bytes(db, ancestor, offset, gap.start)
            stored = stored_at(db, ancestor, gap.start)
            rest = salvaged(stored)[: min(gap.stop, end) - gap.start] if stored else b""
            yield rest if len(rest) == len(gap) else rest + b"\n"
            offset = gap.stop
        yield from own_bytes(db, ancestor, offset, end)


def next_start(db: sqlite3.Connection, generation_id: int, offset: int) -> int | None:
    """Return the start of the first chunk that begins after this offset."""
    query = "SELECT min(start) FROM chunks WHERE generation_id = ? AND start > ?"
    start: int | None = db.execute(query, [generation_id, offset]).fetchone()[0]
    return start


def _lineage(db: sqlite3.Connection, generation_id: int) -> list[tuple[int, int]]:
    """Return the generations that hold this one's bytes, oldest first, each with the offset where its part ends."""
    lineage, end = [], sys.maxsize
    for ancestor, start in db.execute(
        """SELECT id, start FROM generations
           WHERE file_id = (SELECT file_id FROM generations WHERE id = :id) AND id <= :id ORDER BY id DESC""",
        {"id": generation_id},
    ):
        if start < end:
            lineage.append((ancestor, end))
            end = start
        if not start:  # A task can have thousands of generations, which share nothing.
            break
    return lineage[::-1]


def _start_of_chunk_at(db: sqlite3.Connection, generation_id: int, offset: int) -> int:
    query = "SELECT coalesce(max(start), :offset) FROM chunks WHERE generation_id = :generation AND start <= :offset"
    return int(db.execute(query, {"generation": generation_id, "offset": offset}).fetchone()[0])


def _load(db: sqlite3.Connection, generation_id: int, start: int) -> bytes | None:
    """Return a chunk's plain bytes, or None if it is missing, damaged, or on a damaged page."""
    chunk = stored_at(db, generation_id, start)
    return unpack(chunk) if chunk else None


def stored_at(db: sqlite3.Connection, generation_id: int, start: int) -> Chunk | None:
    try:
        row = db.execute(_WITH_DATA, [generation_id, start]).fetchone()
    except sqlite3.Error as error:
        if not failures.is_damage(error):
            raise
        return None
    return Chunk(*row) if row else None


def store(db: sqlite3.Connection, generation_id: int, start: int, chunk: Chunk, *, may_share: bool = True) -> None:
    delete(db, "generation_id = ? AND start = ?", [generation_id, start])
    holder = holder_of(db, chunk.digest) if may_share else None
    if holder and holder.data != chunk.data and not unpack(chunk._replace(data=holder.data)):
        # The holder is damaged. This repairs it for all that share it.
        db.execute("UPDATE chunks SET data = ? WHERE id = ?", [chunk.data, holder.id])
    db.execute(
        "INSERT INTO chunks (generation_id, start, size, digest, data) VALUES (?, ?, ?, ?, ?)",
        [generation_id, start, chunk.size, chunk.digest, b"" if holder else chunk.data],
    )


def delete(db: sqlite3.Connection, condition: str, parameters: Sequence[object] = ()) -> None:
    """Delete the chunks that meet an SQL condition. One of their repetitions, if there is any, takes over the data."""
    query = f"SELECT id FROM chunks WHERE {condition} ORDER BY length(data)"  # Repetitions first, to copy less.
    for (chunk_id,) in db.execute(query, parameters).fetchall():
        db.execute(_HAND_OVER, [chunk_id])
        db.execute("DELETE FROM chunks WHERE id = ?", [chunk_id])
