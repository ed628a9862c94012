"""Find the whole records in a malformed line, in time linear in its length.

A cut can fall inside a string, so there is no telling which braces are text. But within a valid object
every structural brace follows an even number of quotes, counted from the object's start. So one pass
pairs braces on two stacks, one for each parity, and every valid object is among those pairs.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from tailer.transcript.entries import HistoryEntry, InvalidLine, from_line

MAX_NESTING = 1024  # orjson's limit.

_BRACE = re.compile(rb"(?P<before>[:\[,]\s*)?\{|(?P<close>\})(?=\s*(?P<after>[,}\]]))?")
_BLANK = re.compile(rb"(?:\s|\xef\xbb\xbf)*+")
# Only whole records have these. The message nested in `progress` has a type and a uuid, but none of them.
_RECORD_KEYS = frozenset({"sessionId", "parentUuid", "leafUuid", "snapshot"})


class Problem(NamedTuple):
    reason: str
    checksum: int  # It identifies the same bytes at another offset.


def parser_failure(error: Exception, checksum: int) -> Problem:
    """Turn a bug in the parser into a problem for one record. An exception would recur, and block every file."""
    return Problem(f"the parser failed on this record with {type(error).__name__}", checksum)


Item = tuple[int, HistoryEntry | Problem]  # With the offset of its first byte.


class _Span(NamedTuple):
    start: int
    end: int
    may_be_inner: bool  # On one side, its neighbour is punctuation that a nested value would have.


def recover(line: bytes, offset: int, *, finished: bool) -> tuple[list[Item], int]:
    """Return the records and problems in `line`, and how many of its bytes they cover.

    If the line is not `finished`, whatever more bytes could still complete is left for later.
    """
    items: list[Item] = []
    done, next_byte = 0, _skip_blanks(line, 0)
    for start, end, may_be_inner in _objects(line):
        if start < done or (may_be_inner and not finished and _skip_blanks(line, end) == len(line)):
            continue
        follows_problem = next_byte < start
        if follows_problem and line.find(b'"type"', start, end) < 0:
            continue
        try:
            entry = from_line(line[start:end].decode(errors="replace"))
        except InvalidLine:
            continue
        if may_be_inner and _RECORD_KEYS.isdisjoint(entry.raw):
            continue
        if (may_be_inner or follows_problem) and "type" not in entry.raw:
            continue
        if follows_problem:
            items.append((offset + done, _problem(line[done:start])))
            done = start
        items.append((offset + done, entry))
        if not _is_utf8(line[start:end]):
            items.append((offset + done, _problem(line[start:end], "not UTF-8: U+FFFD stands in")))
        done, next_byte = end, _skip_blanks(line, end)
    if finished and next_byte < len(line):
        items.append((offset + done, _problem(line[done:])))
    return items, len(line) if finished else done


def _objects(line: bytes) -> Iterator[_Span]:
    """Yield the brace pairs that could be records. Those of one parity never overlap, which bounds the parsing."""
    unescaped = line.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    stacks: list[deque[tuple[int, bool]]] = [deque(maxlen=MAX_NESTING), deque(maxlen=MAX_NESTING)]
    quotes = end = 0
    for brace in _BRACE.finditer(unescaped):
        quotes += unescaped.count(b'"', end, brace.end())
        end, stack = brace.end(), stacks[quotes % 2]
        if not brace["close"]:
            stack.append((end - 1, bool(brace["before"])))
        elif stack:
            start, introduced = stack.pop()
            continued = bool(brace["after"])
            if not (introduced and continued):
                stack.clear()  # Nothing around this pair can be valid JSON.
                yield _Span(start, end, introduced or continued)


def _problem(data: bytes, reason: str | None = None) -> Problem:
    return Problem(reason or _diagnose(data), crc32(data.strip()))


def _diagnose(data: bytes) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or re.search(rb'\{\0+"\0', data[:16]):
        return "encoded as UTF-16 or UTF-32, not UTF-8"
    if not data.strip(b"\0 \t\r\n"):
        return "NUL bytes"
    try:
        from_line(data)
    except InvalidLine as error:
        if "depth" in str(error):
            return f"nested more than {MAX_NESTING} deep"
        if data.startswith(b"{", _skip_blanks(data, 0)):
            return "cut-off or malformed record"
        return "not JSON" if _is_utf8(data) else "not UTF-8"
    return "not a record"


def _skip_blanks(line: bytes, start: int) -> int:
    blank = _BLANK.match(line, start)
    return blank.end() if blank else start


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
