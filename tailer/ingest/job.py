"""Read, parse and compress a file's next bytes. No database is involved, so any process can do it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from tailer.derive.parsing import parse, resume_from
from tailer.derive.rows import Rows
from tailer.sources import reader
from tailer.sources.masking import Mask
from tailer.store.archive import chunks
from tailer.store.archive.generations import Bookmark
from tailer.store.archive.packed import PackedFile
from tailer.transcript.long_lines import may_end_a_record, still_open


class Job(NamedTuple):
    bookmark: Bookmark
    budget: int  # How many new bytes to read, at most.
    mask: Mask
    packed: PackedFile | None = None  # In an import, the bytes come from here and not from the disk.


class Progress(NamedTuple):
    bookmark: Bookmark  # Where the next job begins.
    rows: Rows | None
    chunk: chunks.Chunk
    revised: bytes  # See `reader.Reading`.
    behind: int
    modified: int


Outcome = Progress | reader.Rewritten | OSError
Performed = Iterable[tuple[Job, Outcome]]


def perform(job: Job) -> Outcome:
    try:
        with _opened(job) as file:
            return _extend_long_line(job, file) or _read_and_parse(job, file)
    except (reader.Rewritten, OSError) as error:
        return error


def _opened(job: Job) -> AbstractContextManager[reader.MaskedFile]:
    if job.packed:
        return nullcontext(job.packed.opened(job.mask))
    return reader.opened(job.bookmark.path, job.mask)


def _read_and_parse(job: Job, file: reader.MaskedFile) -> Progress:
    before = job.bookmark
    if before.kind.is_edited and before.stat_signature not in (None, file.stat_signature):
        raise reader.Rewritten("it was edited")  # A ticked box in a long plan changes neither end, nor the length.
    reading = reader.read(file, before.position, resume_from(before), job.budget)
    rows, after = parse(before, reading.unparsed + reading.fresh, at_end=not reading.behind)
    return _progress(job, after, rows, reading)


def _extend_long_line(job: Job, file: reader.MaskedFile) -> Progress | None:
    """Archive the new bytes without parsing, if they only make a long unfinished line longer. Else return None."""
    before = job.bookmark
    if before.still_open is None:
        return None
    reading = reader.read(file, before.position, before.position.size, job.budget)
    is_over_limit = reading.position.size - before.byte_offset > before.line_limit
    if is_over_limit or may_end_a_record(before.still_open, reading.fresh):
        return None
    after = before._replace(still_open=still_open(before.still_open + reading.fresh))
    return _progress(job, after, None, reading)


def _progress(job: Job, parsed: Bookmark, rows: Rows | None, reading: reader.Reading) -> Progress:
    # A stat signature tells a rescan that the file was read to its end.
    signature = None if reading.behind else reading.stat_signature
    after = parsed._replace(position=reading.position, stat_signature=signature)
    return Progress(after, rows, _chunk(job, reading.fresh), reading.revised, reading.behind, reading.modified)


def _chunk(job: Job, fresh: bytes) -> chunks.Chunk:
    """Compress the new bytes. An import can often take the chunk that they came from, unless a mask may apply."""
    if not job.packed or job.mask.redactions:
        return chunks.pack(fresh)
    return job.packed.chunk_at(job.bookmark.position.size, len(fresh)) or chunks.pack(fresh)
