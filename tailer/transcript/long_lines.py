"""Follow a long unfinished line without reading it again for each piece that arrives.

The only state is what is still open in the line: some braces, perhaps a quote, and perhaps a backslash.
"""

import re

LONG_LINE = 64 * 1024
LINE_LIMIT = 64 * 2**20  # The default. A longer line is archived, but not parsed.
MOST_BRACES = 1024

_RECORD_START = b'{"parentUuid"'
_RECORD_BOUNDARY = re.compile(rb'\}\s*(?:\{"|\0)')


def still_open(line: bytes) -> bytes:
    """Return a few bytes that can replace `line` in any later call."""
    last_record = line[max(0, line.rfind(_RECORD_START)) :]  # An earlier record that was cut off never closes.
    unescaped = last_record.replace(b"\\\\", b"").replace(b'\\"', b"")
    between_quotes = unescaped.split(b'"')
    outside_strings = b"".join(between_quotes[::2])
    depth = outside_strings.count(b"{") - outside_strings.count(b"}")
    quote = b'"' if len(between_quotes) % 2 == 0 else b""
    backslash = b"\\" if unescaped.endswith(b"\\") else b""
    return b"{" * min(depth, MOST_BRACES) + quote + backslash


def may_end_a_record(open_before: bytes, piece: bytes) -> bool:
    """Return whether this piece may complete a record, so that the line has to be parsed."""
    if b"\n" in piece or _RECORD_BOUNDARY.search(piece):
        return True
    return piece.rstrip().endswith(b"}") and not still_open(open_before + piece)
