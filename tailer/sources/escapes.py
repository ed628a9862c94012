"""Find text in bytes however it is escaped: by JSON, by JSON inside JSON, or by a shell. No I/O.

Whether a backslash begins an escape depends on all that came before it. So the text and the bytes are compared
*normalized*, with every backslash left out. NULs are left out too, which finds ASCII text in UTF-16.
So are colour codes: the nodes' text does not have them, so it joins a secret that `grep --color` has split.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from tailer.system import terminal_codes

_LEFT_OUT = b"\\\0"
_SURROGATE_PAIR = rb"[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[dD][c-fC-F][0-9a-fA-F]{2}"
_UNICODE_ESCAPE = re.compile(rb"\\u(?:" + _SURROGATE_PAIR + rb"|[0-9a-fA-F]{4})")
_ANY_ESCAPE = re.compile(rb'(\\(?:["\\/bfnrt]|u(?:' + _SURROGATE_PAIR + rb"|[0-9a-fA-F]{4})))")
_TERMINAL_CODE = re.compile(terminal_codes.CODE.pattern.encode(), re.VERBOSE)
_SHORT_ESCAPES = {
    rb"\"": b'"',
    rb"\\": b"\\",
    rb"\/": b"/",
    rb"\b": b"\b",
    rb"\f": b"\f",
    rb"\n": b"\n",
    rb"\r": b"\r",
    rb"\t": b"\t",
}


class Span(NamedTuple):
    start: int
    stop: int


class Normalized:
    """Bytes without their backslashes and NULs, which can be mapped back to the original offsets."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.text = normalize(data)

    def find_all(self, part: bytes) -> Iterator[int]:
        """Yield the index of each occurrence, including those that overlap."""
        index = -1
        while (index := self.text.find(part, index + 1)) >= 0:
            yield index

    def span(self, index: int, length: int) -> Span | None:
        """Return where this part of `text` is in the original bytes, or None if it is over `longest_spelling` there."""
        span = Span(self._offset(index), self._offset(index + length - 1) + 1)
        return span if span.stop - span.start <= longest_spelling(length) else None

    def _offset(self, index: int) -> int:
        return index + bisect_right(self._gaps, index)

    @cached_property
    def _gaps(self) -> list[int]:
        """For each byte that was left out, the index in `text` where it was."""
        return list(accumulate(map(len, self._data.replace(b"\0", b"\\").split(b"\\"))))


def normalize(data: bytes) -> bytes:
    """Return the bytes normalized."""
    return data.translate(None, _LEFT_OUT)


def normalized_forms(data: bytes) -> list[Normalized]:
    """Return the bytes normalized, both with and without decoding `\\u0041`. It may be `A` or a Windows path."""
    # Backslashes fill each decoded escape to its length, so that offsets stay as they were.
    decoded, escapes = _UNICODE_ESCAPE.subn(lambda escape: _character(escape).rjust(len(escape[0]), b"\\"), data)
    decoded, codes = _TERMINAL_CODE.subn(lambda code: b"\\" * len(code[0]), decoded)
    return [Normalized(data), Normalized(decoded)] if escapes or codes else [Normalized(data)]


def longest_spelling(normalized_length: int) -> int:
    """Return the most bytes that an escaped text may take. With this limit, windows match as the whole file does."""
    return 64 * normalized_length + 64  # Each character may have colour codes of its own.


def unescaped(data: bytes) -> bytes:
    """Undo one level of JSON's escapes. The data does not have to be valid JSON."""
    parts = _ANY_ESCAPE.split(data)  # This is twice as fast as `sub`, which would call a function for each escape.
    parts[1::2] = [_SHORT_ESCAPES.get(escape) or _UNICODE_ESCAPE.sub(_character, escape) for escape in parts[1::2]]
    return b"".join(parts)


def levels(data: bytes) -> Iterator[bytes]:
    """Yield the data, and then each further level of unescaping, until nothing changes. Codes are removed last."""
    yield data
    while (plainer := unescaped(data)) != data:
        yield plainer
        data = plainer
    yield without_terminal_codes(data)


def without_terminal_codes(data: bytes) -> bytes:
    return _TERMINAL_CODE.sub(b"", data)


def _character(escape: re.Match[bytes]) -> bytes:
    digits = escape[0].translate(None, b"\\u")
    return bytes.fromhex(digits.decode()).decode("utf-16-be", errors="replace").encode()
