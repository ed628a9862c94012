"""Parse the next bytes of a file. New bytes and archived bytes both take this path."""

import sys
from typing import cast

from tailer.derive.parse.parser import Parser
from tailer.derive.rows import ByteRange, Candidate, Row, Rows, Thread
from tailer.derive.rules.attributes import best_of_each_generation
from tailer.sources.layout import claude_folder_of, folder_holding, workflow_run
from tailer.store.archive.generations import Bookmark
from tailer.transcript.lines import Splitter
from tailer.transcript.long_lines import LONG_LINE, still_open

DOCUMENT_LIMIT = 2**20


def resume_from(bookmark: Bookmark) -> int:
    """Return the offset of the first byte that `parse` needs. A document, such as a sidecar, is parsed whole."""
    if bookmark.kind.has_lines:
        return bookmark.byte_offset
    if bookmark.kind.is_document and bookmark.position.size <= DOCUMENT_LIMIT:
        return 0
    return bookmark.position.size


def parse(bookmark: Bookmark, data: bytes, *, at_end: bool) -> tuple[Rows, Bookmark]:
    """Return the rows in `data` and the bookmark after them. `data` begins at `resume_from(bookmark)`."""
    thread = Thread(bookmark.session_id, bookmark.agent_id)
    parser = Parser(
        bookmark.generation_id,
        thread,
        is_thin=bookmark.is_thin,
        workflow_run_id=workflow_run(bookmark.path),
        account=claude_folder_of(bookmark.path),
        transcript_folder=folder_holding(bookmark.path),
    )
    if not bookmark.kind.has_lines:
        is_whole = resume_from(bookmark) == 0 and at_end and len(data) <= DOCUMENT_LIMIT
        if bookmark.kind.is_document and is_whole:
            parser.read_document(bookmark.kind, data)
        return Rows(ByteRange(bookmark.generation_id, 0, sys.maxsize), _rows_of(parser)), bookmark

    splitter = Splitter(bookmark.line_limit, bookmark.byte_offset, bookmark.skipping)
    parser.read_lines(bookmark.kind, splitter.feed(data, at_end=at_end))
    after = bookmark._replace(
        session_id=parser.thread.session_id,
        byte_offset=splitter.offset,
        skipping=splitter.skipping,
        still_open=still_open(splitter.pending) if len(splitter.pending) >= LONG_LINE else None,
    )
    return Rows(ByteRange(bookmark.generation_id, bookmark.byte_offset, after.byte_offset), _rows_of(parser)), after


def _rows_of(parser: Parser) -> dict[type[Row], list[Row]]:
    """Return the parser's rows, without the candidates that cannot win."""
    rows = parser.finish()
    return rows | {Candidate: [*best_of_each_generation(cast(list[Candidate], rows[Candidate]))]}
