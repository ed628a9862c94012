"""Split a stream of bytes into entries. The result is the same whether the bytes come whole or in pieces."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from zlib import crc32

from tailer.transcript.entries import HistoryEntry, InvalidLine, from_line
from tailer.transcript.long_lines import LINE_LIMIT
from tailer.transcript.recovery import Item, Problem, parser_failure, recover


@dataclass(slots=True)
class Splitter:
    """Splits bytes as they arrive. To resume, keep `offset` and `skipping`, and feed the bytes from that offset."""

    limit: int = LINE_LIMIT
    offset: int = 0
    skipping: bool = False  # Inside a line that is over the limit.
    pending: bytes = b""

    def feed(self, data: bytes, *, at_end: bool) -> Iterator[Item]:
        """Yield what `data` completes. `at_end` says that no more bytes have been written yet."""
        stream, self.pending = io.BytesIO(self.pending + data), b""
        for line in stream:
            finished = line[-1] == 10  # A newline.
            if self.skipping or len(line) - finished > self.limit:
                if not self.skipping:
                    reason = f"line longer than the limit of {self.limit:,} bytes"
                    yield self.offset, Problem(reason, crc32(memoryview(line)[: self.limit]))
                self.skipping = not finished
                self.offset += len(line)
            elif not finished and not at_end:
                self.pending = line
            else:
                items, used = _read_line(line, self.offset, finished=finished)
                yield from items
                self.offset += used
                self.pending = line[used:]


def _read_line(line: bytes, offset: int, *, finished: bool) -> tuple[list[Item], int]:
    """Return the line's records and problems, and how many of its bytes they cover."""
    try:
        entry = _whole_record(line) if finished else None
        return ([(offset, entry)], len(line)) if entry else recover(line, offset, finished=finished)
    except Exception as error:
        return ([(offset, parser_failure(error, crc32(line)))], len(line)) if finished else ([], 0)


def _whole_record(line: bytes) -> HistoryEntry | None:
    try:
        entry = from_line(line)
    except InvalidLine:
        return None
    return entry if type(entry.raw) is dict else None
