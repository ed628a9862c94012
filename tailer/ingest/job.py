"""Read, parse and compress a file's next bytes. No database is involved, so any process can do it."""

from typing import NamedTuple

from tailer.archive import chunks
from tailer.archive.generations import Checkpoint
from tailer.parse.files import parse, resume_from
from tailer.parse.rows import Rows
from tailer.sources import reader
from tailer.transcript.long_lines import may_end_a_record, still_open
from tailer.transcript.masking import Mask


class Job(NamedTuple):
    checkpoint: Checkpoint
    budget: int  # How many new bytes to read, at most.
    mask: Mask


class Progress(NamedTuple):
    checkpoint: Checkpoint  # Where the next job begins.
    rows: Rows | None
    chunk: chunks.Chunk
    revised: bytes  # See `reader.Reading`.
    behind: int
    modified: int


Outcome = Progress | reader.Rewritten | OSError
Performed = list[tuple[Job, Outcome]]


def perform_all(jobs: list[Job]) -> Performed:
    return [(job, perform(job)) for job in jobs]


def perform(job: Job) -> Outcome:
    try:
        return _extend_long_line(job) or _read_and_parse(job)
    except (reader.Rewritten, OSError) as error:
        return error


def _read_and_parse(job: Job) -> Progress:
    before = job.checkpoint
    reading = reader.read(before.path, job.mask, before.position, resume_from(before), job.budget)
    rows, after = parse(before, reading.unparsed + reading.fresh, at_end=not reading.behind)
    return _progress(after, rows, reading)


def _extend_long_line(job: Job) -> Progress | None:
    """Archive the new bytes without parsing, if they only make a long unfinished line longer. Else return None."""
    before = job.checkpoint
    if before.still_open is None:
        return None
    reading = reader.read(before.path, job.mask, before.position, before.position.size, job.budget)
    is_over_limit = reading.position.size - before.byte_offset > before.line_limit
    if is_over_limit or may_end_a_record(before.still_open, reading.fresh):
        return None
    return _progress(before._replace(still_open=still_open(before.still_open + reading.fresh)), None, reading)


def _progress(parsed: Checkpoint, rows: Rows | None, reading: reader.Reading) -> Progress:
    # A stat signature tells a rescan that the file was read to its end.
    signature = None if reading.behind else reading.stat_signature
    after = parsed._replace(position=reading.position, stat_signature=signature)
    return Progress(after, rows, chunks.pack(reading.fresh), reading.revised, reading.behind, reading.modified)
