"""Find text in bytes however it is escaped: by JSON, by JSON inside JSON, or by a shell. No I/O.

Whether a backslash begins an escape depends on all that came before it. So the text and the bytes are compared
*bare*, with every backslash left out. NULs are left out too, which finds ASCII text in UTF-16.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

_LEFT_OUT = b"\\\0"
_SURROGATE_PAIR = rb"(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\{1,8}u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})"
_UNICODE_ESCAPE = re.compile(rb"\\u(?:" + _SURROGATE_PAIR + rb"|(?P<unit>[0-9a-fA-F]{4}))")
_ANY_ESCAPE = re.compile(_UNICODE_ESCAPE.pattern + rb'|\\["\\/bfnrt]')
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


class Bare:
    """Bytes without their backslashes and NULs, and the way back."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.text = bare(data)

    def find_all(self, part: bytes) -> Iterator[int]:
        """Also those that overlap."""
        index = -1
        while (index := self.text.find(part, index + 1)) >= 0:
            yield index

    def span(self, index: int, length: int) -> Span | None:
        """Where that much of `text` lies in the bytes. None if it is spread too thin to be a spelling of anything."""
        span = Span(self._offset(index), self._offset(index + length - 1) + 1)
        return span if span.stop - span.start <= longest_spelling(length) else None

    def _offset(self, index: int) -> int:
        return index + bisect_right(self._gaps, index)

    @cached_property
    def _gaps(self) -> list[int]:
        """For each byte that was left out, the index in `text` where it stood."""
        return list(accumulate(map(len, self._data.replace(b"\0", b"\\").split(b"\\"))))


def bare(data: bytes) -> bytes:
    return data.translate(None, _LEFT_OUT)


def bare_forms(data: bytes) -> list[Bare]:
    """`\\u0041` may mean `A`, or be part of a Windows path. Bytes that have such a thing are read both ways."""
    # Backslashes fill each decoded escape to its length, so that offsets stay as they were.
    decoded, escapes = _UNICODE_ESCAPE.subn(lambda escape: _character(escape).rjust(len(escape[0]), b"\\"), data)
    return [Bare(data), Bare(decoded)] if escapes else [Bare(data)]


def longest_spelling(bare_length: int) -> int:
    """With a limit, a piece of a file and some bytes around it give the same answer as the whole file."""
    return 16 * bare_length + 64


def unescaped(data: bytes) -> bytes:
    """With one level of JSON's escapes undone. It need not be valid JSON."""
    return _ANY_ESCAPE.sub(lambda escape: _SHORT_ESCAPES.get(escape[0]) or _character(escape), data)


def levels(data: bytes) -> Iterator[bytes]:
    """As it is, and then unescaped again and again, until that changes nothing."""
    yield data
    while (plainer := unescaped(data)) != data:
        yield plainer
        data = plainer


def _character(escape: re.Match[bytes]) -> bytes:
    digits = escape["unit"] or escape["high"] + escape["low"]
    return bytes.fromhex(digits.decode()).decode("utf-16-be", errors="replace").encode()
