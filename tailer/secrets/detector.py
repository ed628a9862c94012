"""Kingfisher's scanner. Its validators, which would send a key to its provider, are never called."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kingfisher_sdk import Rules, Scanner

from tailer.transcript.escapes import unescaped

# Many of its rules want a space or a quote after the key. No key has these, but for a full stop within it.
_PUNCTUATION = re.compile(rb"[,;!?&|*()<>\[\]{}\x80-\xff]|[.:](?![A-Za-z0-9_/-])")
_VAGUE_KINDS = ("named-secret", "bearer-token", "kimi-api-key")  # The last is anything that begins with `sk-`.


class Candidate(NamedTuple):
    secret: str
    kind: str

    @property
    def is_vague(self) -> bool:
        """Another rule that finds it says more."""
        return self.kind in _VAGUE_KINDS


class Detector:
    def __init__(self) -> None:
        # What it finds inside base64 is not in the archive as such, and so could not be redacted.
        self._scanner = Scanner(Rules([Path(__file__).with_name("rules.yml")]), base64=False)

    def candidates_in(self, data: bytes) -> Iterator[Candidate]:
        """Escapes hide most keys from it, and a tool's output is often JSON within JSON."""
        decoded = unescaped(data)
        for text in decoded, _PUNCTUATION.sub(b" ", unescaped(decoded)):
            for finding in self._scanner.scan(text):
                if finding.visible:
                    yield Candidate(finding.secret, re.split("[./]", finding.rule_id)[-1])
