"""Find likely secrets in bytes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kingfisher_sdk import Rules, Scanner

from tailer.sources.escapes import unescaped, without_terminal_codes

CONTEXT = 400  # Bytes on either side of a secret.

_LINE_OF_A_BLOCK = re.compile(r"[A-Za-z0-9+/=]{16,}")

# Many of Kingfisher's rules need a space or a quote after the key, so other punctuation becomes a space. No key has
# these characters, except a full stop in its middle.
_PUNCTUATION = b",;!?&|*()<>[]{}" + bytes(range(128, 256))
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_AT_END_OF_WORD = re.compile(rb"[.:](?![A-Za-z0-9_/-])")
# `kimi-api-key` is anything that begins with `sk-`.
_GENERIC_KINDS = ("named-secret", "env-password", "bearer-token", "kimi-api-key")


class Candidate(NamedTuple):
    secret: str
    kind: str
    before: str  # The text around it, where it was detected.
    after: str

    @property
    def is_generic(self) -> bool:
        """Return whether the rule says little, so that any other rule which finds the secret is preferred."""
        return self.kind in _GENERIC_KINDS

    @property
    def strings(self) -> tuple[str, ...]:
        """Return the strings to mask, or none if the secret is already masked.

        A private key is masked line by line, because tools number and indent its lines.
        """
        if "\n" in self.secret or "\\n" in self.secret:
            return tuple(_LINE_OF_A_BLOCK.findall(self.secret.replace("\\n", "\n")))
        return () if "********" in self.secret else (self.secret,)


class Detector:
    """Wraps Kingfisher's scanner. Its validators, which would send a key to its provider, are never called."""

    def __init__(self) -> None:
        # A secret inside base64 is not in the archive literally, so it could not be redacted.
        self._scanner = Scanner(Rules([Path(__file__).with_name("rules.yml")]), base64=False)

    def candidates_in(self, data: bytes) -> Iterator[Candidate]:
        """Yield the likely secrets. Unescape twice, because escapes hide most keys and output is often JSON in JSON."""
        decoded = unescaped(data)
        plain = without_terminal_codes(unescaped(decoded)).translate(_TO_SPACES)
        for text in decoded, _AT_END_OF_WORD.sub(b" ", plain):
            for finding in self._scanner.scan(text):
                if finding.visible:
                    start, stop = finding.location["start_offset"], finding.location["end_offset"]
                    yield Candidate(
                        finding.secret,
                        kind=re.split("[./]", finding.rule_id)[-1],
                        before=text[max(0, start - CONTEXT) : start].decode(errors="replace"),
                        after=text[stop : stop + CONTEXT].decode(errors="replace"),
                    )
