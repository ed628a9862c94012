"""Recognize a redacted string without storing it, and replace it with a mask of the same length. No I/O."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple, Self

from tailer.sources import escapes
from tailer.sources.escapes import Normalized, Span

LONGEST_HINT = 3  # Bytes, and never more than a quarter of the string.

_SHORTEST = 8  # Bytes.
_NUMBER = re.compile(rb"[-0-9.]+")
_NINES = bytes.maketrans(b"012345678", b"999999999")
_KEPT_OR_ANY = re.compile(rb'(?P<kept>\\*+"|\0)|\\++|[^"\\\0]+')
_OPEN_ESCAPE = re.compile(rb"\\(?:ud[89ab][0-9a-f]{2}\\{1,8})?(?:u[0-9a-f]{0,3})?\Z", re.IGNORECASE)
_STARS = re.compile(rb'"?\*[*"]*')
_COMMENT_RULE = re.compile(rb"[^\w\"'=:]*\*{4}")  # A line such as `/********` or `# **** Title ****`.
_MORE_STARS = 8  # From a few escapes, and from Markdown around a key.
_LONGEST_OPEN_ESCAPE = 18
_ESCAPE_LETTERS = b"/bfnrtu"


class Redaction(NamedTuple):
    """All that is kept of a string. Hashing at every byte would be too slow, so the hint says where to try."""

    length: int  # After normalizing: see `escapes.py`.
    hint: bytes  # From its middle.
    salt: bytes
    digest: bytes

    @classmethod
    def of(cls, secret: bytes) -> Self:
        text, salt = escapes.normalize(secret), os.urandom(blake2b.SALT_SIZE)
        hint = text[len(text) // 2 :][: min(LONGEST_HINT, len(text) // 4)]
        return cls(len(text), hint, salt, _digest(text, salt))

    @property
    def is_too_short(self) -> bool:
        """No tailer has accepted such a string, which would mask other text by chance. So its list is damaged."""
        return self.length < _SHORTEST

    def spans_in(self, form: Normalized) -> Iterator[Span]:
        for middle in form.find_all(self.hint):
            start = middle - self.length // 2
            is_it = start >= 0 and _digest(form.text[start : start + self.length], self.salt) == self.digest
            if is_it and (span := form.span(start, self.length)):
                yield span

    def may_show_in(self, line: bytes) -> bool:
        """Return whether the line may have this string's mask. Escapes make a mask longer, and never shorter."""
        if _NUMBER.fullmatch(self.hint):
            nines = re.findall(rb"[-9.]{%d,}" % self.length, line)
            if any(b"9" in run for run in nines):
                return True
        runs = _STARS.findall(line)
        if _COMMENT_RULE.match(line):  # A key can also stand alone on its line.
            return any(0 <= len(run) - self.length <= _MORE_STARS for run in runs)
        return any(len(run) >= self.length for run in runs)


@dataclass(frozen=True, slots=True)
class Mask:
    """All the redactions, in order. Each applies to the result of the earlier ones, as it did in the archive."""

    redactions: tuple[Redaction, ...] = ()

    @property
    def reach(self) -> int:
        """The greatest distance at which one byte can affect whether another is masked."""
        return 2 * max((escapes.longest_spelling(each.length) for each in self.redactions), default=0)

    def over(self, data: bytes) -> bytes:
        forms = None
        for redaction in self.redactions:
            forms = forms or escapes.normalized_forms(data)
            if spans := [span for form in forms for span in redaction.spans_in(form)]:
                data, forms = _masked(data, spans), None
        return data

    def may_show_in(self, content: bytes) -> bool:
        """Return whether a file that was taken from the archive may have a mask in place of its own bytes."""
        if not self.redactions:
            return False
        lines = (line for line in content.replace(b"\0", b"").splitlines() if b"*" in line or b"9" in line)
        return any(redaction.may_show_in(line) for line in lines for redaction in self.redactions)


def may_be_masked(text: str) -> bool:
    """Return whether the text has a run of the characters that masks use."""
    return bool(re.search(r"\*{4}|[-9.]{8}", text))


def _digest(text: bytes, salt: bytes) -> bytes:
    return blake2b(text, salt=salt, digest_size=16).digest()


def _masked(data: bytes, spans: list[Span]) -> bytes:
    masked = bytearray(data)
    for start, stop in sorted(spans, reverse=True):  # Where two overlap, the one that begins first is applied last.
        escape = _OPEN_ESCAPE.search(data, max(0, start - _LONGEST_OPEN_ESCAPE), start)
        if escape and data[escape.start() + 1] in _ESCAPE_LETTERS:
            start = escape.start() + 2  # A slash is valid JSON whether or not that backslash escapes it.
            masked[start - 1 : stop] = b"/" + _stars(data[start:stop])
        elif _NUMBER.fullmatch(data, start, stop):  # It may be a JSON number, which has to stay a number.
            masked[start:stop] = data[start:stop].translate(_NINES)
        else:
            masked[start:stop] = _stars(data[start:stop])
    return bytes(masked)


def _stars(spelling: bytes) -> bytes:
    """Replace the bytes with stars. A quote stays, because it may end a JSON string."""
    return _KEPT_OR_ANY.sub(lambda part: part["kept"] or b"*" * len(part[0]), spelling)
