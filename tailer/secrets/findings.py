"""Find each distinct secret in the archive, with every session that holds it."""

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kingfisher_sdk import Rules, Scanner

from tailer.archive import generations, scan
from tailer.display.formatting import counted, masked
from tailer.reports import ResultRow
from tailer.reports.archive_search import files_containing
from tailer.reports.filters import Filters
from tailer.transcript.escapes import unescaped, without_terminal_codes

MARGIN = 32 * 1024  # Bytes: more than the longest private key.

_LINE_OF_A_BLOCK = re.compile(r"[A-Za-z0-9+/=]{16,}")

# Many of Kingfisher's rules need a space or a quote after the key, so other punctuation becomes a space. No key has
# these characters, except a full stop in its middle.
_PUNCTUATION = re.compile(rb"[,;!?&|*()<>\[\]{}\x80-\xff]|[.:](?![A-Za-z0-9_/-])")
_GENERIC_KINDS = ("named-secret", "bearer-token", "kimi-api-key")  # The last is anything that begins with `sk-`.


class Candidate(NamedTuple):
    secret: str
    kind: str

    @property
    def is_generic(self) -> bool:
        """Return whether the rule says little, so that any other rule which finds the secret is preferred."""
        return self.kind in _GENERIC_KINDS


class Detector:
    """Wraps Kingfisher's scanner. Its validators, which would send a key to its provider, are never called."""

    def __init__(self) -> None:
        # A secret inside base64 is not in the archive literally, so it could not be redacted.
        self._scanner = Scanner(Rules([Path(__file__).with_name("rules.yml")]), base64=False)

    def candidates_in(self, data: bytes) -> Iterator[Candidate]:
        """Yield the likely secrets. Unescape twice, because escapes hide most keys and output is often JSON in JSON."""
        decoded = unescaped(data)
        for text in decoded, _PUNCTUATION.sub(b" ", without_terminal_codes(unescaped(decoded))):
            for finding in self._scanner.scan(text):
                if finding.visible:
                    yield Candidate(finding.secret, re.split("[./]", finding.rule_id)[-1])


class Finding(NamedTuple):
    strings: list[str]  # What to redact.
    report: ResultRow  # What may be shown.


def find_secrets(db: sqlite3.Connection, if_damaged: scan.IfDamaged) -> list[Finding]:
    """Return the findings, latest first. A key that is detected once is searched for everywhere, as in `redact`."""
    by_strings: dict[tuple[str, ...], Candidate] = {}
    for candidate in sorted(set(_candidates(db, if_damaged)), key=lambda each: (each.is_generic, each.kind)):
        if strings := _strings_of(candidate.secret):
            by_strings.setdefault(strings, candidate)
    if not by_strings:
        return []
    distinctive = {_most_distinctive(strings): strings for strings in by_strings}
    files = files_containing(db, distinctive, Filters(), if_damaged=lambda _: None)
    matches = {text: sum(file["matches"] for file in files[text]) for text in distinctive}
    findings = [
        Finding(list(strings), _report(strings, by_strings[strings].kind, files[text]))
        for text, strings in distinctive.items()
        if matches[text] and not _is_only_ever_a_part(text, matches)
    ]
    return sorted(findings, key=lambda finding: finding.report["last_at"], reverse=True)


def _candidates(db: sqlite3.Connection, if_damaged: scan.IfDamaged) -> Iterator[Candidate]:
    detector = Detector()
    for generation_id in generations.all_ids(db):
        for window in scan.windows(db, generation_id, MARGIN, if_damaged):
            yield from detector.candidates_in(window.data)


def _strings_of(secret: str) -> tuple[str, ...]:
    """Return the strings to redact, or none if the secret is already masked.

    A private key is redacted line by line, because tools number and indent its lines.
    """
    if "\n" in secret or "\\n" in secret:
        return tuple(_LINE_OF_A_BLOCK.findall(secret.replace("\\n", "\n")))
    return () if "********" in secret else (secret,)


def _most_distinctive(strings: tuple[str, ...]) -> str:
    """Return the middle line, because private keys of one type can share their first lines."""
    return strings[len(strings) // 2]


def _is_only_ever_a_part(text: str, matches: dict[str, int]) -> bool:
    """Return whether the text occurs only inside another finding.

    Examples are the password in a connection string, and a key that the edge of a window cut short.
    """
    return any(text in other and text != other and matches[text] == count for other, count in matches.items())


def _report(strings: tuple[str, ...], kind: str, files: list[ResultRow]) -> ResultRow:
    return {
        "kind": kind,
        "masked": counted(len(strings), "line") if strings[1:] else masked(*strings),
        "matches": sum(file["matches"] for file in files),
        "sessions": list(dict.fromkeys(file["session_id"] for file in files if file["session_id"])),
        "files": [file["path"] for file in files],
        "first_at": min(file["first_at"] for file in files),
        "last_at": max(file["last_at"] for file in files),
    }
