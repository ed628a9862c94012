"""From a file's bytes to rows: the one path that new bytes and archived ones both take. No I/O."""

import sys

from tailer.archive.versions import Bookmark
from tailer.derive.parser import Parser
from tailer.derive.tables import Rows, Stretch, Thread
from tailer.sources.layout import DOCUMENT_KINDS
from tailer.transcript.lines import Splitter
from tailer.transcript.long_lines import LONG_LINE, still_open

DOCUMENT_LIMIT = 2**20


def resume_from(bookmark: Bookmark) -> int:
    """The offset of the first byte that `parse` needs. A document, such as a sidecar, is parsed whole."""
    if bookmark.kind == "transcript":
        return bookmark.byte_offset
    if bookmark.kind in DOCUMENT_KINDS and bookmark.position.size <= DOCUMENT_LIMIT:
        return 0
    return bookmark.position.size


def parse(bookmark: Bookmark, data: bytes, *, at_end: bool) -> tuple[Rows, Bookmark]:
    """The rows in `data`, which begins at `resume_from(bookmark)`, and the bookmark that follows them."""
    parser = Parser(bookmark.version_id, Thread(bookmark.session_id, bookmark.agent_id), is_thin=bookmark.is_thin)
    if bookmark.kind != "transcript":
        is_whole = resume_from(bookmark) == 0 and at_end and len(data) <= DOCUMENT_LIMIT
        if bookmark.kind in DOCUMENT_KINDS and is_whole:
            parser.read_document(bookmark.kind, data)
        return Rows(Stretch(bookmark.version_id, 0, sys.maxsize), parser.finish()), bookmark

    splitter = Splitter(bookmark.line_limit, bookmark.byte_offset, bookmark.skipping)
    parser.read_transcript(splitter.feed(data, at_end=at_end))
    after = bookmark._replace(
        session_id=parser.thread.session_id,
        byte_offset=splitter.offset,
        skipping=splitter.skipping,
        still_open=still_open(splitter.pending) if len(splitter.pending) >= LONG_LINE else None,
    )
    return Rows(Stretch(bookmark.version_id, bookmark.byte_offset, after.byte_offset), parser.finish()), after
