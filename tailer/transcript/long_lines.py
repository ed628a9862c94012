"""Follow a long unfinished line without reading it again for each piece that arrives.

All that is kept of the line so far is what is still open in it: some braces, perhaps a quote, perhaps a backslash.
"""

import re

LONG_LINE = 64 * 1024
LINE_LIMIT = 64 * 2**20  # By default. A longer line is archived, and not parsed.
MOST_BRACES = 1024

_RECORD_START = b'{"parentUuid"'
_RECORD_BOUNDARY = re.compile(rb'\}\s*(?:\{"|\0)')


def still_open(line: bytes) -> bytes:
    """A few bytes that can stand in for `line` in any later call."""
    last_record = line[max(0, line.rfind(_RECORD_START)) :]  # One that was torn never closes.
    unescaped = last_record.replace(b"\\\\", b"").replace(b'\\"', b"")
    between_quotes = unescaped.split(b'"')
    outside_strings = b"".join(between_quotes[::2])
    depth = outside_strings.count(b"{") - outside_strings.count(b"}")
    quote = b'"' if len(between_quotes) % 2 == 0 else b""
    backslash = b"\\" if unescaped.endswith(b"\\") else b""
    return b"{" * min(depth, MOST_BRACES) + quote + backslash


def may_end_a_record(open_before: bytes, piece: bytes) -> bool:
    """Whether this piece is a reason to parse the line."""
    if b"\n" in piece or _RECORD_BOUNDARY.search(piece):
        return True
    return piece.rstrip().endswith(b"}") and not still_open(open_before + piece)
