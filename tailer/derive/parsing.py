"""Parse the next bytes of a file. New bytes and archived bytes both take this path."""

import sys
from typing import cast

from tailer.derive.parse.parser import Parser
from tailer.derive.rows import ByteRange, Candidate, Row, Rows, Thread
from tailer.derive.rules.attributes import best_of_each_generation
from tailer.sources.layout import DOCUMENT_KINDS, LINE_KINDS, workflow_run
from tailer.store.archive.generations import Checkpoint
from tailer.transcript.lines import Splitter
from tailer.transcript.long_lines import LONG_LINE, still_open

DOCUMENT_LIMIT = 2**20


def resume_from(checkpoint: Checkpoint) -> int:
    """Return the offset of the first byte that `parse` needs. A document, such as a sidecar, is parsed whole."""
    if checkpoint.kind in LINE_KINDS:
        return checkpoint.byte_offset
    if checkpoint.kind in DOCUMENT_KINDS and checkpoint.position.size <= DOCUMENT_LIMIT:
        return 0
    return checkpoint.position.size


def parse(checkpoint: Checkpoint, data: bytes, *, at_end: bool) -> tuple[Rows, Checkpoint]:
    """Return the rows in `data` and the checkpoint after them. `data` begins at `resume_from(checkpoint)`."""
    thread = Thread(checkpoint.session_id, checkpoint.agent_id)
    run_id = workflow_run(checkpoint.path)
    parser = Parser(checkpoint.generation_id, thread, is_thin=checkpoint.is_thin, workflow_run_id=run_id)
    if checkpoint.kind not in LINE_KINDS:
        is_whole = resume_from(checkpoint) == 0 and at_end and len(data) <= DOCUMENT_LIMIT
        if checkpoint.kind in DOCUMENT_KINDS and is_whole:
            parser.read_document(checkpoint.kind, data)
        return Rows(ByteRange(checkpoint.generation_id, 0, sys.maxsize), _rows_of(parser)), checkpoint

    splitter = Splitter(checkpoint.line_limit, checkpoint.byte_offset, checkpoint.skipping)
    parser.read_lines(checkpoint.kind, splitter.feed(data, at_end=at_end))
    after = checkpoint._replace(
        session_id=parser.thread.session_id,
        byte_offset=splitter.offset,
        skipping=splitter.skipping,
        still_open=still_open(splitter.pending) if len(splitter.pending) >= LONG_LINE else None,
    )
    return Rows(ByteRange(checkpoint.generation_id, checkpoint.byte_offset, after.byte_offset), _rows_of(parser)), after


def _rows_of(parser: Parser) -> dict[type[Row], list[Row]]:
    """Return the parser's rows, without the candidates that cannot win."""
    rows = parser.finish()
    return rows | {Candidate: [*best_of_each_generation(cast(list[Candidate], rows[Candidate]))]}
